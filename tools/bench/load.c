#include "bench/load.h"

#include "base/memory.h"
#include "bench/native_tables.h"
#include "bench/runner.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_SECONDS = 5,
    /* Filling and an open loop keep this much in flight, on all requesters together, whatever -p says. */
    WIDE_WINDOW_OPERATIONS = 4096,
    WIDE_WINDOW_BYTES = 8 << 20,
    COUNTERS_IN_A_READ = 100,
    ROWS_OF_A_SUBSCRIBER = 10 /* in TATP, on average */
};

struct load {
    struct load_options options;
    struct load_hooks hooks;
    struct rows rows;
    struct runner runner;
    bool owns_rows;      /* there are rows that this run inserted, and has yet to delete */
    bool updates_failed; /* so a reread may find either version */
    uint32_t tables_owned;
};

struct load *load_open(const struct load_options *options, const baton_options *target,
                       const struct load_hooks *hooks, struct failure *failure)
{
    struct load *load = memory_need(sizeof *load);
    load->options = *options;
    load->hooks = *hooks;
    rows_init(&load->rows, options);
    if (runner_open(&load->runner, &load->options, &load->rows, target, failure))
        return load;
    load_close(load);
    return NULL;
}

void load_close(struct load *load)
{
    if (!load)
        return;
    runner_close(&load->runner);
    rows_free(&load->rows);
    free(load);
}

const json_t *load_shards(const struct load *load)
{
    return load->runner.links[0]->shards;
}

const char *load_measured_phase(const struct load_options *options)
{
    if (options->workload != LOAD_FLEXASYNCH)
        return LOAD_WORKLOAD_NAMES[options->workload];
    return options->step == LOAD_STEP_UPDATE ? "update" : "read";
}

/* ---- The phases ---- */

static uint32_t wide_window(const struct load_options *options)
{
    uint64_t row_bytes = (uint64_t)options->value_bytes * MAX(options->fields, 1);
    return (uint32_t)MAX(MIN(WIDE_WINDOW_OPERATIONS, WIDE_WINDOW_BYTES / row_bytes) / options->requesters, 1);
}

static struct phase phase_of(const struct load_options *options, const char *name, enum transaction_kind kind,
                             double rate, double seconds)
{
    /* Longer transactions hold locks or scans, and thousands of those at once would be another load. */
    bool widens = rate > 0 && options->operations == 1 &&
                  (options->workload <= LOAD_MIXED || options->workload == LOAD_LOOKUP);
    return (struct phase){.name = name,
                          .kind = kind,
                          .parallel =
                              widens ? MAX(options->parallel, wide_window(options)) : options->parallel,
                          .operations = options->operations,
                          .weight = options->operations,
                          .seconds = seconds,
                          .rate = rate};
}

/* flexasynch's insert or delete. They go through the rows once, so with --seconds, a low rate would make them
 * outlast the run; then they are not paced. */
static struct phase one_pass_of(const struct load_options *options, const char *name,
                                enum transaction_kind kind)
{
    return phase_of(options, name, kind, options->seconds > 0 ? 0 : options->rate, 0);
}

static struct phase housekeeping_of(const struct load_options *options, const char *name,
                                    enum transaction_kind kind)
{
    uint32_t rows = options->workload == LOAD_TATP ? ROWS_OF_A_SUBSCRIBER : 1;
    return (struct phase){.name = name,
                          .kind = kind,
                          .stops_at_error = true,
                          .parallel = howmany(wide_window(options), rows),
                          .operations = 1,
                          .weight = 1};
}

static struct phase measured_phase_of(const struct load_options *options, double rate, double seconds)
{
    enum transaction_kind kind = options->step == LOAD_STEP_UPDATE ? TRANSACTION_UPDATE : TRANSACTION_READ;
    struct phase phase = phase_of(options, load_measured_phase(options), kind, rate, seconds);
    if (options->workload != LOAD_FLEXASYNCH) {
        phase.order = PHASE_RANDOM;
        phase.seconds = seconds > 0 ? seconds : DEFAULT_SECONDS;
        phase.weight = options->workload == LOAD_SCAN ? options->scan_rows : options->operations;
    }
    return phase;
}

/* ---- Running them ---- */

static bool run_reported(struct load *load, const struct phase *phase, struct phase_result *result,
                         struct failure *failure)
{
    const struct load_hooks *hooks = &load->hooks;
    if (hooks->before_phase)
        hooks->before_phase(hooks->context, phase->name);
    bool succeeded = runner_run(&load->runner, phase, hooks, result, failure);
    if (hooks->after_phase && (succeeded || result->ops || result->errors))
        hooks->after_phase(hooks->context, result);
    return succeeded;
}

static bool had_no_error(const struct phase_result *result, struct failure *failure)
{
    return result->errors == 0 || failure_set(failure, "%s failed at %s", result->name, result->first_error);
}

static bool run_unreported(struct load *load, const struct phase *phase, struct failure *failure)
{
    struct phase_result result;
    return runner_run(&load->runner, phase, &load->hooks, &result, failure) && had_no_error(&result, failure);
}

/* It is reported only if it had errors, which must not go unseen. */
static bool run_warm_up_or_cool_down(struct load *load, struct phase phase, const char *name, double seconds,
                                     struct failure *failure)
{
    if (seconds == 0)
        return true;
    phase.name = name;
    phase.seconds = seconds;
    struct phase_result result;
    bool succeeded = runner_run(&load->runner, &phase, &load->hooks, &result, failure);
    if (result.errors && load->hooks.after_phase)
        load->hooks.after_phase(load->hooks.context, &result);
    return succeeded;
}

static bool run_timed(struct load *load, const struct phase *phase, struct phase_result *result,
                      struct failure *failure)
{
    return run_warm_up_or_cool_down(load, *phase, "warm-up", load->options.warm_up_seconds, failure) &&
           run_reported(load, phase, result, failure) &&
           run_warm_up_or_cool_down(load, *phase, "cool-down", load->options.cool_down_seconds, failure);
}

/* Like a warm-up, it is reported only if it had errors. */
static bool report_check(struct load *load, const struct phase_result *check, struct failure *failure)
{
    if (check->errors && load->hooks.after_phase)
        load->hooks.after_phase(load->hooks.context, check);
    return had_no_error(check, failure);
}

static bool add_up_counters(struct load *load, struct phase_result *check, struct counter_totals *totals,
                            struct failure *failure)
{
    struct phase phase = housekeeping_of(&load->options, "check", TRANSACTION_SUM);
    phase.operations = phase.weight = COUNTERS_IN_A_READ;
    phase.parallel = howmany(phase.parallel, COUNTERS_IN_A_READ);
    phase.uncancellable = true;
    bool succeeded = runner_run(&load->runner, &phase, &load->hooks, check, failure);
    *totals = runner_take_counter_totals(&load->runner);
    return succeeded && report_check(load, check, failure);
}

/* An interrupted phase still waits for all of its replies, so the sum must be right then too. */
static bool run_between_sums(struct load *load, const struct phase *phase, struct phase_result *result,
                             struct failure *failure)
{
    struct phase_result check;
    struct counter_totals before;
    struct counter_totals after;
    if (!add_up_counters(load, &check, &before, failure))
        return false;
    bool succeeded = run_timed(load, phase, result, failure);
    if (load->runner.broken || !add_up_counters(load, &check, &after, failure))
        return false;
    if (after.sum - before.sum != after.increments) {
        check.errors = check.wrong_values = 1;
        snprintf(check.first_error, sizeof check.first_error,
                 "the sum of %s: it grew by %" PRId64 ", but %" PRId64 " INCRs were answered",
                 load->rows.prefix, after.sum - before.sum, after.increments);
    }
    return report_check(load, &check, failure) && succeeded;
}

static bool create_tables(struct load *load, struct failure *failure)
{
    for (; !load->options.on_kv && load->tables_owned < load->options.tables; load->tables_owned++)
        if (!native_tables_create(load->runner.links[0], load->tables_owned, failure))
            return false;
    return true;
}

static bool drop_tables(struct load *load, struct failure *failure)
{
    for (; load->tables_owned > 0; load->tables_owned--)
        if (!native_tables_drop(load->runner.links[0], load->tables_owned - 1, failure))
            return false;
    return true;
}

static bool open_tables(struct load *load, struct failure *failure)
{
    for (uint32_t i = 0; !load->options.on_kv && i < load->options.connections; i++)
        if (!native_tables_open(load->runner.links[i], failure))
            return false;
    return true;
}

static bool insert_rows(struct load *load, struct failure *failure)
{
    load->owns_rows = true;
    if (load->options.workload != LOAD_FLEXASYNCH) {
        struct phase fill = housekeeping_of(&load->options, "fill", TRANSACTION_INSERT);
        return run_unreported(load, &fill, failure);
    }
    struct phase_result result;
    struct phase insert = one_pass_of(&load->options, "insert", TRANSACTION_INSERT);
    insert.stops_at_error = true;
    return run_reported(load, &insert, &result, failure) && had_no_error(&result, failure);
}

static bool delete_rows(struct load *load, struct failure *failure)
{
    if (load->options.workload != LOAD_FLEXASYNCH) {
        struct phase purge = housekeeping_of(&load->options, "clean-up", TRANSACTION_PURGE);
        return run_unreported(load, &purge, failure);
    }
    struct phase_result result;
    struct phase delete = one_pass_of(&load->options, "delete", TRANSACTION_DELETE);
    bool succeeded = run_reported(load, &delete, &result, failure);
    if (succeeded && result.errors == 0)
        load->owns_rows = false;
    return succeeded;
}

static bool repeat_phase(struct load *load, const char *name, enum transaction_kind kind,
                         struct failure *failure)
{
    const struct load_options *options = &load->options;
    struct phase phase = phase_of(options, name, kind, options->rate, options->seconds);
    phase.any_version = options->step != LOAD_STEP_ALL || load->updates_failed;
    struct phase_result result;
    uint32_t extra_passes = kind == TRANSACTION_READ ? options->extra_reads : 0;
    for (uint32_t pass = 0; pass <= extra_passes; pass++)
        if (!run_timed(load, &phase, &result, failure))
            return false;
    if (kind == TRANSACTION_UPDATE)
        load->updates_failed = result.errors > 0;
    return true;
}

bool load_prepare(struct load *load, struct failure *failure)
{
    bool creates = !load->options.existing_table && !load->options.existing_rows;
    return (!creates || create_tables(load, failure)) && open_tables(load, failure) &&
           (load->options.existing_rows || insert_rows(load, failure));
}

bool load_measure(struct load *load, double rate, double seconds, struct phase_result *result,
                  struct failure *failure)
{
    struct phase phase = measured_phase_of(&load->options, rate, seconds);
    if (load->options.workload == LOAD_COUNTERS)
        return run_between_sums(load, &phase, result, failure);
    return run_timed(load, &phase, result, failure);
}

static bool clean_up(struct load *load, struct failure *failure)
{
    if (load->runner.broken && (load->tables_owned || load->owns_rows))
        return failure_set(failure, "the server is out of reach");
    if (load->tables_owned)
        return drop_tables(load, failure);

    struct phase purge = housekeeping_of(&load->options, "clean-up", TRANSACTION_PURGE);
    purge.order = PHASE_SWEEP_INSERTED;
    purge.uncancellable = true;
    return !load->owns_rows || run_unreported(load, &purge, failure);
}

static bool run_phases_after_insert(struct load *load, struct failure *failure)
{
    return repeat_phase(load, "read", TRANSACTION_READ, failure) &&
           repeat_phase(load, "update", TRANSACTION_UPDATE, failure) &&
           repeat_phase(load, "reread", TRANSACTION_READ, failure) && delete_rows(load, failure);
}

static bool run_workload(struct load *load, struct failure *failure)
{
    const struct load_options *options = &load->options;
    if (!load_prepare(load, failure))
        return false;
    for (uint64_t loop = 0; options->loops == 0 || loop < options->loops; loop++) {
        struct phase_result result;
        bool succeeded =
            options->workload != LOAD_FLEXASYNCH
                ? load_measure(load, options->rate, options->seconds, &result, failure)
                : (loop == 0 || insert_rows(load, failure)) && run_phases_after_insert(load, failure);
        if (!succeeded)
            return false;
    }
    return true;
}

static bool run_step(struct load *load, struct failure *failure)
{
    const struct load_options *options = &load->options;
    switch (options->step) {
    case LOAD_STEP_CREATE_TABLE:
        return create_tables(load, failure);
    case LOAD_STEP_DROP_TABLE:
        load->tables_owned = options->on_kv ? 0 : options->tables;
        return drop_tables(load, failure);
    case LOAD_STEP_INSERT:
        return open_tables(load, failure) && insert_rows(load, failure);
    case LOAD_STEP_READ:
        return open_tables(load, failure) && repeat_phase(load, "read", TRANSACTION_READ, failure);
    case LOAD_STEP_UPDATE:
        return open_tables(load, failure) && repeat_phase(load, "update", TRANSACTION_UPDATE, failure);
    default:
        return open_tables(load, failure) && delete_rows(load, failure);
    }
}

bool load_finish(struct load *load, bool succeeded, struct failure *failure)
{
    struct failure cause;
    if (clean_up(load, &cause))
        return succeeded;
    struct failure first = succeeded ? cause : *failure;
    return failure_set(failure, "%s; %s named %s* may be left behind", first.message,
                       load->options.on_kv ? "keys" : "tables", load->rows.prefix);
}

bool load_run(struct load *load, struct failure *failure)
{
    if (load->options.step != LOAD_STEP_ALL)
        return run_step(load, failure);
    return load_finish(load, run_workload(load, failure), failure);
}
