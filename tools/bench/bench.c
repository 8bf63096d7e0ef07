/* baton bench: one load, from its flags to its exit status.
 *
 * load.c takes a workload through its phases, and runner.c runs each phase on a few system threads, the
 * workers. A requester is one of the threads that -t counts: it makes up transactions. A link is a connection
 * that sends them in one protocol, and checks the replies. One worker drives several of both. */
#include "base/process.h"
#include "bench/bench_report.h"
#include "bench/load.h"
#include "bench/load_flags.h"
#include "common/interruption.h"
#include "common/print.h"
#include "common/shards.h"
#include "common/target.h"
#include "common/terminal.h"
#include "subcommands.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

struct bench {
    struct bench_report report;
    struct progress progress;
    struct interruption interruption;
};

static void on_progress(void *context, const char *name, double done, double ops_per_sec)
{
    struct bench *bench = context;
    char detail[48];
    snprintf(detail, sizeof detail, "%s ops/s", quantity_count(ops_per_sec).text);
    progress_draw(&bench->progress, name, done, detail);
}

static void on_phase_end(void *context, const struct phase_result *result)
{
    struct bench *bench = context;
    progress_clear(&bench->progress);
    bench_report_add(&bench->report, result);
    if (process_was_paused())
        cli_notice("%s: bench was stopped and continued, and that pause is in its figures", result->name);
    if (result->errors)
        cli_notice("%s: %" PRIu64 " error%s, %" PRIu64 " with a wrong value; the first was at %s",
                   result->name, result->errors, print_plural(result->errors), result->wrong_values,
                   result->first_error);
    for (size_t i = 0; i < TATP_KINDS; i++)
        if (result->tatp.kinds[i].is_far_from_expected)
            cli_notice("%s: %.1f%% of %s succeeded, which is far from the expected %.1f%%", result->name,
                       result->tatp.kinds[i].success_share * 100, TATP_RULES[i].name,
                       TATP_RULES[i].expected_success * 100);
}

/* Interrupts are blocked and asked for, so that the load can remove its rows. A further SIGINT or SIGTERM
 * ends the process; the others may come twice for one cause. */
static bool was_interrupted(void *context)
{
    struct bench *bench = context;
    if (!bench->interruption.signal && interruption_has_come(&bench->interruption)) {
        sigset_t insistent;
        sigemptyset(&insistent);
        sigaddset(&insistent, SIGINT);
        sigaddset(&insistent, SIGTERM);
        pthread_sigmask(SIG_UNBLOCK, &insistent, NULL);
    }
    return bench->interruption.signal;
}

static int run(const struct load_options *options, const baton_options *target, bool as_json)
{
    struct bench bench = {0};
    const struct load_hooks hooks = {.after_phase = on_phase_end,
                                     .progress = on_progress,
                                     .cancelled = was_interrupted,
                                     .context = &bench};
    struct failure failure;
    struct load *load = load_open(options, target, &hooks, &failure);
    if (!load)
        return cli_fail(EXIT_FAILED, "%s", failure.message);

    shards_note_one_node(load_shards(load), "this load goes to");
    interruption_hold(&bench.interruption);
    process_was_paused();
    bench_report_begin(&bench.report, options, as_json);
    bool succeeded = load_run(load, &failure);
    load_close(load);
    progress_clear(&bench.progress);
    bench_report_end(&bench.report, succeeded ? NULL : failure.message);
    if (!succeeded)
        cli_fail(EXIT_FAILED, "%s", failure.message);
    if (bench.report.wrong_values)
        return EXIT_NEGATIVE;
    return succeeded && bench.report.errors == 0 ? EXIT_OK : EXIT_FAILED;
}

int bench_main(int argc, char **argv)
{
    struct target target = TARGET_DEFAULT;
    struct load_options options;
    load_options_init(&options);
    struct load_flags *load_flags = load_flags_new(&options);
    const struct flag flags[] = {TARGET_FLAGS(&target), {.more = load_flags_list(load_flags)}, {0}};
    const struct usage usage = {
        .command = "bench",
        .synopsis = "",
        .description =
            "Puts load on a node, or with --protocol resp on any Redis server, and reports throughput and\n"
            "latency. It checks every value that it reads, touches only rows of its own, and removes them at "
            "its\n"
            "end. Exit status 1 means that a value was wrong or missing; 3, any other error.\n"
            "\n" LOAD_WORKLOADS_HELP,
        .examples = "baton bench -t 4 -con 4 -p 250 -o 1000 --seconds 3\n"
                    "baton bench --workload mixed --keys 1000000 --read-share 50 --distribution zipf\n"
                    "baton bench --workload mixed --rate 20000 --seconds 10 --warmup 1\n"
                    "baton bench --protocol resp --port 6379 --workload mixed -t 8 -con 8 -p 128\n"
                    "baton bench --workload transfer --keys 100 --json\n"
                    "baton bench --workload tatp --keys 100000 -t 4 -con 4\n"
                    "baton bench --protocol resp --workload counters -t 8 -con 8 -p 16\n",
        .flags = flags};
    cli_parse(&usage, argc, argv);

    struct failure failure;
    struct password password;
    bool is_valid = load_flags_resolve(load_flags, &options, &failure) &&
                    target_read_password(&target, &password, &failure);
    free(load_flags);
    if (!is_valid)
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    options.timeout_seconds = target.timeout_seconds;
    target.for_tables = !options.on_kv;
    baton_options access = target_options(&target, &password);
    return run(&options, &access, target.json);
}
