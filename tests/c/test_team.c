#include "base/status.h"
#include "base/team.h"
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { PARTS = 300, THREADS = 4, CALLERS = 3, ROUNDS = 200, FIRST_BAD = 41 };

typedef struct tally {
    int visits[PARTS];
    atomic_bool seated[THREADS];
} tally;

static stoker_status count(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)error;
    tally *const self = context;
    CHECK(seat < THREADS && !atomic_exchange(&self->seated[seat], true));
    self->visits[part]++;
    atomic_store(&self->seated[seat], false);
    return STOKER_OK;
}

static void *run_each_part_once(void *unused) {
    for (size_t round = 0; round < ROUNDS; round++) {
        tally counted = {0};
        stoker_error error;
        CHECK(team_run(round % (THREADS + 1), round, count, &counted, &error) == STOKER_OK);
        for (size_t part = 0; part < PARTS; part++) {
            CHECK(counted.visits[part] == (part < round));
        }
    }
    return unused;
}

/* Ends only if all the threads are in it at once. */
static stoker_status meet(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)part;
    (void)seat;
    (void)error;
    atomic_int *const present = context;
    atomic_fetch_add(present, 1);
    while (atomic_load(present) < THREADS) {
        sched_yield();
    }
    return STOKER_OK;
}

static stoker_status fail_late(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)context;
    (void)seat;
    return part < FIRST_BAD ? STOKER_OK : FAIL(error, STOKER_STORAGE, "part %zu", part);
}

int main(void) {
    pthread_t callers[CALLERS];
    for (int index = 0; index < CALLERS; index++) {
        CHECK(pthread_create(&callers[index], NULL, run_each_part_once, NULL) == 0);
    }
    stoker_error error;
    for (int round = 0; round < ROUNDS; round++) {
        atomic_int present = 0;
        CHECK(team_run(THREADS, THREADS, meet, &present, &error) == STOKER_OK);
        CHECK(team_run(THREADS, PARTS, fail_late, NULL, &error) == STOKER_STORAGE);
        CHECK(strcmp(error.message, "part 41") == 0);
    }
    for (int index = 0; index < CALLERS; index++) {
        pthread_join(callers[index], NULL);
    }
    return 0;
}
