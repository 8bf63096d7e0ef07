/* Times the commands that a block runs, for SLOWLOG and commandstats. That block's own.
 *
 * Reading the clock takes a tenth as long as a GET. So in a long run of requests it is read only after those
 * that can be slow: they bring or return much, or have shown progress in a long loop. The quick ones are
 * timed in one run of many, and count that many times. */
#pragma once

#include "signals/pipeline.h"
#include "signals/request.h"

struct task;

/* A request that brings or returns this much is heavy. */
enum { HEAVY_BYTES = 16 * KIB };

struct stopwatch {
    struct pipeline *pipeline;
    struct tally *tally;
    struct worker *worker;
    uint64_t read_ns;
    uint64_t due_steps; /* the worker's, from which on a request is timed; 0 for each */
    unsigned weight;    /* how many times a quick request of this run counts; 0 if those are not timed */
    unsigned long_runs;
};

/* Before a run of that many requests. */
void stopwatch_start(struct stopwatch *stopwatch, struct worker *worker, size_t count);

static inline bool stopwatch_is_due(const struct stopwatch *stopwatch)
{
    return counter_get(&stopwatch->worker->counters.steps) >= stopwatch->due_steps;
}

/* The time since the last reading. It ends the block's turn if that is overdue. */
uint64_t stopwatch_read(struct stopwatch *stopwatch);

/* These read it, and count that time for the request. One that is not heavy is there because it was due. */
void stopwatch_count_key_request(struct stopwatch *stopwatch, const struct request *request, bool is_heavy);
void stopwatch_count_task(struct stopwatch *stopwatch, const struct task *task, bool is_heavy);

/* For a command that was timed in another way. */
void stopwatch_count(struct stopwatch *stopwatch, const struct slow_command *command, uint64_t ns);
struct slow_command stopwatch_describe_task(const struct task *task);
