#include "harness.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIST_FAMILY(name) &name##_family,
static const kernel_family *const families[] = {TESTED_FAMILIES(LIST_FAMILY)};

typedef struct options {
    bool time;
    uint64_t seed; /* of the first round; each later one takes the next */
    uint64_t rounds;
    const char *only; /* a part of a name */
} options;

/* Says how to repeat the current round. It is written ahead, as a signal handler cannot format. */
static char failure[256];

static void report_fault(int number) {
    static const char fault[] = "touched a guard page\n";
    if (number == SIGSEGV) {
        (void)!write(STDOUT_FILENO, fault, sizeof fault - 1);
    }
    (void)!write(STDOUT_FILENO, failure, strlen(failure));
    _exit(EXIT_FAILURE);
}

static bool level_is_tested(simd_level level) {
#ifdef EMULATED_AVX512
    /* What the emulated level does not implement comes from AVX2. */
    return level == SIMD_C || (level == SIMD_AVX512 && simd_available(SIMD_AVX2));
#else
    return simd_available(level);
#endif
}

static bool check_level(const kernel_check *check, simd_level level, const options *chosen) {
    kernels plain;
    kernels table;
    kernels_init(&plain, SIMD_C);
    kernels_init(&table, level);
    bool matches = true;
    for (uint64_t round = 0; matches && round < chosen->rounds; round++) {
        const uint64_t seed = chosen->seed + round;
        (void)snprintf(failure, sizeof failure,
                       "FAILED at %s; to repeat: --only %s --seed %" PRIu64 " --rounds 1\n",
                       simd_name(level), check->name, seed);
        trial expected = {.random = {seed, 0}};
        trial got = expected;
        check->run(&plain, &expected);
        check->run(&table, &got);
        matches = trial_matches(&got, &expected);
        trial_release(&expected);
        trial_release(&got);
    }
    if (matches) {
        printf("%-7s %s\n", simd_name(level), check->name);
    } else {
        printf("%s", failure);
    }
    return matches;
}

static bool check_all(const options *chosen) {
    size_t passed = 0;
    size_t failed = 0;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        for (size_t index = 0; index < families[family]->check_count; index++) {
            const kernel_check *const check = &families[family]->checks[index];
            for (simd_level level = SIMD_C + 1; level < SIMD_LEVEL_COUNT; level++) {
                if (level_is_tested(level) && strstr(check->name, chosen->only)) {
                    *(check_level(check, level, chosen) ? &passed : &failed) += 1;
                }
            }
        }
    }
    printf("%zu passed, %zu failed\n", passed, failed);
    return passed > 0 && failed == 0;
}

static void time_row(const kernel_timing *timing) {
    printf("%-52s", timing->name);
    for (simd_level level = SIMD_C; level < SIMD_LEVEL_COUNT; level++) {
        if (level_is_tested(level)) {
            kernels table;
            kernels_init(&table, level);
            trial memory = {0};
            timer clock = {0};
            timing->run(&table, &memory, &clock, timing->arguments);
            trial_release(&memory);
            printf("%10.1f", (double)clock.best_ns / 1000);
        }
    }
    printf("\n");
}

static void time_all(const options *chosen) {
    printf("%-52s", "microseconds of thread time, at best");
    for (simd_level level = SIMD_C; level < SIMD_LEVEL_COUNT; level++) {
        if (level_is_tested(level)) {
            printf("%10s", simd_name(level));
        }
    }
    printf("\n");
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        for (size_t index = 0; index < families[family]->timing_count; index++) {
            if (strstr(families[family]->timings[index].name, chosen->only)) {
                time_row(&families[family]->timings[index]);
            }
        }
    }
}

static bool parse(char **words, options *chosen) {
    for (; *words; words++) {
        if (strcmp(*words, "--time") == 0) {
            chosen->time = true;
        } else if (words[1] && strcmp(*words, "--seed") == 0) {
            chosen->seed = strtoull(*++words, NULL, 10);
        } else if (words[1] && strcmp(*words, "--rounds") == 0) {
            chosen->rounds = strtoull(*++words, NULL, 10);
        } else if (words[1] && strcmp(*words, "--only") == 0) {
            chosen->only = *++words;
        } else {
            return false;
        }
    }
    return chosen->rounds > 0;
}

int main(int count, char **words) {
    options chosen = {.seed = 1, .rounds = 1000, .only = ""};
    if (count < 1 || !parse(words + 1, &chosen)) {
        (void)fprintf(stderr, "options: [--time] [--only NAME] [--seed N] [--rounds N]\n");
        return EXIT_FAILURE;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (chosen.time) {
        time_all(&chosen);
        return EXIT_SUCCESS;
    }
    const struct sigaction on_fault = {.sa_handler = report_fault};
    sigaction(SIGSEGV, &on_fault, NULL);
    sigaction(SIGABRT, &on_fault, NULL); /* a failed CHECK */
    return check_all(&chosen) ? EXIT_SUCCESS : EXIT_FAILURE;
}
