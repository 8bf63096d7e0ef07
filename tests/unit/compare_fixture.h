/* Comparisons on pretended machines, with made-up trials, for the tests of `baton compare`. */
#pragma once

#include "base/memory.h"
#include "compare/lineup.h"
#include "compare/record.h"

#include "unit_test.h"

#define WORDS(...) ((struct words){(char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__}))})

static inline struct comparison comparison_on(unsigned cpus, struct words layouts)
{
    struct comparison comparison = {.request = {.layouts = layouts, .repeats = 3},
                                    .machine = {.memory_bytes = 8 * GIB},
                                    .command_line = strdup("baton compare")};
    machine_pretend(&comparison.machine, cpus);
    load_options_init(&comparison.request.load);
    comparison.request.load.requesters = comparison.request.load.connections = 4;
    return comparison;
}

static inline void plan(struct comparison *comparison)
{
    struct failure failure;
    if (!lineup_plan(comparison, &failure))
        fail_msg("%s", failure.message);
}

/* After `seconds`, thread i has worked (i + 1) / 8 of them and spun 1/8. Its blocks share the work equally,
 * and ran batches of 50. */
static inline json_t *made_up_stats(const struct run *run, double seconds)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < run_thread_count(run); i++) {
        const struct thread_plan *thread = &run->config.layout.threads[i];
        double busy_ns = seconds * 1e9 * (double)(i % 7 + 1) / 8;
        json_t *blocks = json_array();
        for (enum block_type type = 0; type < BLOCK_IO; type++)
            if (thread_plan_runs(thread, type))
                json_array_append_new(blocks,
                                      json_pack("{s:s, s:f, s:f, s:f}", "type", block_type_name(type),
                                                "busy_ns", busy_ns / __builtin_popcount(thread->blocks),
                                                "signals", seconds * 1e6, "batches", seconds * 2e4));
        json_array_append_new(
            threads, json_pack("{s:s, s:f, s:f, s:f, s:f, s:f, s:n, s:o}", "name", thread->name, "busy_ns",
                               busy_ns, "spin_ns", seconds * 1e9 / 8, "syscalls", seconds * 1000, "signals",
                               seconds * 1e6, "flushes", seconds * 1e4, "cycles", "blocks", blocks));
    }
    return json_pack("{s:o}", "threads", threads);
}

/* A read phase of one second. */
static inline void add_trial(struct run *run, double ops_per_sec, double p99_us)
{
    struct phase_result result = {.name = "read",
                                  .seconds = 1,
                                  .ops = (uint64_t)ops_per_sec,
                                  .ops_per_sec = ops_per_sec,
                                  .p50_us = p99_us / 2,
                                  .p99_us = p99_us};
    json_t *before = made_up_stats(run, 5);
    json_t *after = made_up_stats(run, 6);
    record_phase(run, &result);
    record_measured_phase(run, &result, before, after);
    json_decref(before);
    json_decref(after);
}

static inline void add_trials(struct run *run, double low, double median, double high)
{
    add_trial(run, high, 100);
    add_trial(run, low, 100);
    add_trial(run, median, 100);
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in: %s", part, text);
}
