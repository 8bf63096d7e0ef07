#include "signals/stopwatch.h"

#include "signals/task.h"

/* So few cost little beside what it took to bring them here. */
enum { ALWAYS_TIMED_COUNT_MAX = 4 };
/* A prime, so that it does not fall in step with a load's rhythm. */
enum { TIMED_RUN_PERIOD = 127 };
enum { STEPS_OF_A_LONG_LOOP = 16 };
/* A heavy request's time includes the quick ones since the last reading, which is too rough below this. */
enum { ROUGH_THRESHOLD_US_MIN = 1000 };

static uint64_t steps_of(const struct stopwatch *stopwatch)
{
    return counter_get(&stopwatch->worker->counters.steps);
}

uint64_t stopwatch_read(struct stopwatch *stopwatch)
{
    uint64_t before_ns = stopwatch->read_ns;
    stopwatch->read_ns = worker_read_clock(stopwatch->worker);
    stopwatch->due_steps = stopwatch->weight ? 0 : steps_of(stopwatch) + STEPS_OF_A_LONG_LOOP;
    worker_check_quota_at(stopwatch->worker, stopwatch->read_ns);
    return stopwatch->read_ns - before_ns;
}

void stopwatch_start(struct stopwatch *stopwatch, struct worker *worker, size_t count)
{
    stopwatch->worker = worker;
    if (count <= ALWAYS_TIMED_COUNT_MAX ||
        stopwatch->pipeline->settings->slow_log_threshold_us < ROUGH_THRESHOLD_US_MIN)
        stopwatch->weight = 1;
    else
        stopwatch->weight = stopwatch->long_runs++ % TIMED_RUN_PERIOD == 0 ? TIMED_RUN_PERIOD : 0;
    stopwatch->read_ns = worker_read_clock(worker);
    stopwatch->due_steps = stopwatch->weight ? 0 : steps_of(stopwatch) + STEPS_OF_A_LONG_LOOP;
}

static void count(struct stopwatch *stopwatch, const struct slow_command *command, uint64_t ns, bool is_heavy)
{
    /* A thread that lost its CPU in a sampled run must not count that many times over. */
    bool counts_once = is_heavy || !stopwatch->weight || ns > TIME_QUOTA_NS;
    if (command->connection->is_ordered)
        counter_add(&tally_of_command(stopwatch->tally, command->command)->ns,
                    counts_once ? ns : ns * stopwatch->weight);
    if (unlikely(pipeline_counts_as_slow(stopwatch->pipeline, ns)))
        slow_log_add(stopwatch->pipeline, command, ns);
}

void stopwatch_count(struct stopwatch *stopwatch, const struct slow_command *command, uint64_t ns)
{
    count(stopwatch, command, ns, true);
}

/* A typed table's key is not text, and a native value is no list of arguments. */
NOT_INLINED void stopwatch_count_key_request(struct stopwatch *stopwatch, const struct request *request,
                                             bool is_heavy)
{
    struct bytes key = request_key(request);
    struct slow_command command = {
        request->connection, request_command(request), table_is_database(request->table) ? &key : NULL,
        request->dialect == DIALECT_NATIVE ? bytes_of(NULL, 0) : request_value(request)};
    count(stopwatch, &command, stopwatch_read(stopwatch), is_heavy);
}

struct slow_command stopwatch_describe_task(const struct task *task)
{
    const struct listed_command *first = task->list.commands;
    bool has_arguments = !task->list.is_exec && task->list.command_count && first->command;
    return (struct slow_command){task->request.connection, task->command,
                                 .arguments = has_arguments ? first->arguments : bytes_of(NULL, 0)};
}

NOT_INLINED void stopwatch_count_task(struct stopwatch *stopwatch, const struct task *task, bool is_heavy)
{
    struct slow_command command = stopwatch_describe_task(task);
    count(stopwatch, &command, task->ran_ns + stopwatch_read(stopwatch), is_heavy || task->ran_ns);
}
