#include "base/depot.h"
#include "check.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 300 };

static const size_t MIB = 1 << 20;

static void empty_the_depot(void) {
    depot_sweep();
    depot_sweep();
    CHECK(depot_spare_bytes() == 0);
}

/* Fresh pages would be zeros. */
static void a_loop_of_mixed_sizes_gets_its_pages_back(void) {
    const size_t sizes[] = {40000, 3 * MIB + 1, 3 * MIB + 1, 900 * MIB, 100000};
    stoker_buffer *lent[sizeof sizes / sizeof *sizes];
    for (uint8_t round = 0; round < 3; round++) {
        for (size_t slot = 0; slot < sizeof sizes / sizeof *sizes; slot++) {
            const size_t size = sizes[slot] - round * (sizes[slot] / 5);
            lent[slot] = stoker_buffer_lend(size);
            uint8_t *const data = stoker_buffer_data(lent[slot]);
            CHECK(stoker_buffer_size(lent[slot]) == size && (uintptr_t)data % 64 == 0);
            CHECK(round == 0 || size < 1 << 15 || data[0] == round);
            data[0] = data[size - 1] = round + 1;
        }
        for (size_t slot = 0; slot < sizeof sizes / sizeof *sizes; slot++) {
            stoker_buffer_release(lent[slot]);
        }
    }
    empty_the_depot();
}

static void growing_sizes_do_not_pile_up(void) {
    for (size_t size = 64 * MIB; size <= 2048 * MIB; size += size / 8) {
        stoker_buffer_release(stoker_buffer_lend(size));
        CHECK(depot_spare_bytes() <= 2 * (2048 * MIB + 64 * MIB));
    }
    CHECK(!stoker_buffer_lend(SIZE_MAX));
    empty_the_depot();
}

static void *use_alone(void *mark) {
    for (size_t round = 0; round < ROUNDS; round++) {
        const size_t size = 30000 + round * 7919 % 100000;
        stoker_buffer *const buffer = stoker_buffer_lend(size);
        uint8_t *const data = memset(stoker_buffer_data(buffer), *(uint8_t *)mark, size);
        if (round % 50 == 0) {
            depot_sweep();
        }
        CHECK(data[0] == *(uint8_t *)mark && memcmp(data, data + 1, size - 1) == 0);
        stoker_buffer_release(buffer);
    }
    return NULL;
}

static void threads_never_share_a_buffer(void) {
    pthread_t threads[THREADS];
    uint8_t marks[THREADS] = {1, 2, 3, 4};
    for (int index = 0; index < THREADS; index++) {
        CHECK(pthread_create(&threads[index], NULL, use_alone, &marks[index]) == 0);
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
}

static void a_child_keeps_its_loans_and_no_spares(void) {
    stoker_buffer *const held = stoker_buffer_lend(MIB);
    stoker_buffer_data(held)[0] = 7;
    stoker_buffer_release(stoker_buffer_lend(MIB));
    const pid_t child = fork();
    if (child == 0) {
        const bool fresh = depot_spare_bytes() == 0 && stoker_buffer_lend(MIB);
        _exit(fresh && stoker_buffer_data(held)[0] == 7 ? 0 : 1);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    stoker_buffer_release(held);
}

int main(void) {
    a_loop_of_mixed_sizes_gets_its_pages_back();
    growing_sizes_do_not_pile_up();
    threads_never_share_a_buffer();
    a_child_keeps_its_loans_and_no_spares();
    return 0;
}
