/* Runs seeds of the simulation, each in a process of its own. docs/internals/testing.md says what it checks.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"
#include "world/leaks.h"

#if defined(__SANITIZE_THREAD__)
enum { DEFAULT_SEEDS = 50 };
#elif defined(BATON_SANITIZED)
enum { DEFAULT_SEEDS = 300 };
#else
enum { DEFAULT_SEEDS = 1500 };
#endif
enum { SEEDS_TO_REACH_ALL = 300, SEEDS_TO_REACH_ALL_OF_SHARDS = 1500, SEEDS_FOR_AN_UNCHECKED_ONE = 100 };
enum { REPLAY_EVERY = 25, FAILURES_MAX = 20, SEED_CPU_SECONDS_MAX = 120, EXIT_WRONG_CALL = 2 };

static const char USAGE[] = "Usage: simulate                      runs the usual seeds\n"
                            "       simulate FIRST COUNT [STEP]   runs those seeds\n"
                            "       simulate SEED                 replays one, and tells all that happens\n";

static const char *const TALLY_TEXTS[] = {
#define TALLY_TEXT(name, text) text,
    TALLIES(TALLY_TEXT)
#undef TALLY_TEXT
};

/* The child writes it. */
static struct run_report *report;

/* `heap_shift` moves the node's memory, which nothing that it does may depend on. */
static bool passes(uint64_t seed, size_t heap_shift)
{
    *report = (struct run_report){0};
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){SEED_CPU_SECONDS_MAX, SEED_CPU_SECONDS_MAX});
        for (size_t size = 1; size <= heap_shift; size += size / 4 + 1)
            *(void *volatile *)&(void *){NULL} = malloc(size);
        run_seed(seed, false, report);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("simulate");
        exit(EXIT_FAILURE);
    }
    if (WIFSIGNALED(status))
        fprintf(stderr, "FAILED: %s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

static bool repeats(uint64_t seed)
{
    uint64_t fingerprint = report->fingerprint;
    if (passes(seed, 4 * KIB) && report->fingerprint == fingerprint)
        return true;
    fprintf(stderr, "FAILED: the same seed gave another run\n");
    return false;
}

/* False if the seeds never reached some case, so that their passing says nothing of it. */
static bool print_tallies(const uint64_t *totals, uint64_t seed_count)
{
    bool has_all = true;
    for (int i = 0; i < TALLY_COUNT; i++) {
        printf("%12" PRIu64 "  %s\n", totals[i], TALLY_TEXTS[i]);
        has_all &= totals[i] > 0 ||
                   seed_count < (i < TALLY_SHARD_FLIPS ? SEEDS_TO_REACH_ALL : SEEDS_TO_REACH_ALL_OF_SHARDS);
    }
    return has_all;
}

static bool run_seeds(const char *program, uint64_t first, uint64_t count, uint64_t step)
{
    uint64_t totals[TALLY_COUNT] = {0}, failures = 0, unchecked = 0, seed = first;
    for (; seed < first + count * step && failures < FAILURES_MAX; seed += step) {
        if (!passes(seed, 0) || (seed % REPLAY_EVERY == 0 && !repeats(seed))) {
            fprintf(stderr, "Seed %" PRIu64 " failed. Replay it with: %s %" PRIu64 "\n", seed, program, seed);
            failures++;
        }
        unchecked += report->has_unchecked_history;
        for (int i = 0; i < TALLY_COUNT; i++)
            totals[i] += report->tallies[i];
    }
    bool has_gaps = !print_tallies(totals, count) && step == 1;
    bool checks_too_little = count >= SEEDS_TO_REACH_ALL && unchecked > count / SEEDS_FOR_AN_UNCHECKED_ONE;
    printf("%12" PRIu64 "  seeds with a history too tangled to check%s\n", unchecked,
           checks_too_little ? ", which is too many" : "");
    printf("simulation: %" PRIu64 " of %" PRIu64 " seeds failed%s\n", failures, (seed - first) / step,
           has_gaps ? ", and some cases were never reached" : "");
    return failures == 0 && !has_gaps && !checks_too_little;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
    uint64_t first = 1, count = DEFAULT_SEEDS, step = 1;
    if (argc > 4 || (argc > 1 && !parse_number(argv[1], &first)) ||
        (argc > 2 && !parse_number(argv[2], &count)) ||
        (argc > 3 && (!parse_number(argv[3], &step) || !step))) {
        fputs(USAGE, stderr);
        return EXIT_WRONG_CALL;
    }
    report = mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED) {
        perror("simulate");
        return EXIT_FAILURE;
    }
    leaks_calibrate();
    if (argc != 2)
        return run_seeds(argv[0], first, count, step) ? EXIT_SUCCESS : EXIT_FAILURE;
    /* In this process, for a debugger. It leaves the crashed nodes' memory behind, hence _exit(). */
    run_seed(first, true, report);
    fprintf(stderr, "Seed %" PRIu64 " passed.\n", first);
    _exit(EXIT_SUCCESS);
}
