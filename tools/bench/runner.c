#include "bench/runner.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/require.h"
#include "bench/native_link.h"
#include "bench/resp_link.h"
#include "bench/worker.h"
#include "common/shards.h"
#include "machine/cpu_list.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum { WATCH_INTERVAL_NS = 100 * NS_PER_MS, THREAD_START_NS = 2 * NS_PER_MS };

struct worker_thread {
    struct worker worker;
    pthread_t id;
    sem_t *ended;
};

/* One phase while it runs. */
struct phase_run {
    struct runner *runner;
    const struct phase *phase;
    struct worker_thread *threads;
    unsigned count;
    unsigned started;
    uint64_t started_ns;
    atomic_bool stop;
    sem_t ended;
};

bool runner_open(struct runner *runner, const struct load_options *options, const struct rows *rows,
                 const baton_options *target, struct failure *failure)
{
    uint32_t connections = options->connections;
    require(connections > 0);
    *runner =
        (struct runner){.options = options,
                        .links = memory_need(connections * sizeof *runner->links),
                        .requesters = memory_need_aligned(options->requesters * sizeof *runner->requesters)};
    for (uint32_t i = 0; i < connections; i++) {
        runner->links[i] = options->protocol == LOAD_RESP ? resp_link_open(options, rows, target, failure)
                                                          : native_link_open(options, rows, target, failure);
        if (!runner->links[i])
            return false;
    }
    for (uint32_t i = 0; i < options->requesters; i++)
        requester_init(&runner->requesters[i], i, options, runner->links[i % connections]);
    return true;
}

void runner_close(struct runner *runner)
{
    /* A link may still point at its requesters' transactions, so it goes first. */
    for (uint32_t i = 0; i < runner->options->connections && runner->links[i]; i++)
        runner->links[i]->methods->close(runner->links[i]);
    for (uint32_t i = 0; i < runner->options->requesters; i++)
        requester_free(&runner->requesters[i]);
    free(runner->links);
    free(runner->requesters);
}

struct counter_totals runner_take_counter_totals(struct runner *runner)
{
    struct counter_totals totals = {0};
    for (uint32_t i = 0; i < runner->options->connections; i++) {
        totals.increments += runner->links[i]->counters.increments;
        totals.sum += runner->links[i]->counters.sum;
        runner->links[i]->counters = (struct counter_totals){0};
    }
    return totals;
}

/* Link i goes to worker i % count, with all of its requesters. */
static void assign_links(struct phase_run *run)
{
    const struct load_options *options = run->runner->options;
    require(options->connections > 0);
    for (unsigned i = 0; i < run->count; i++) {
        struct worker *worker = &run->threads[i].worker;
        worker->options = options;
        worker->phase = run->phase;
        worker->links = memory_need(options->connections * sizeof *worker->links);
        worker->requesters = memory_need(options->requesters * sizeof *worker->requesters);
        worker->pinned = CPU_COUNT(&options->cpus) > 0;
        worker->stop = &run->stop;
        if (options->workload == LOAD_TATP && run->phase->order == PHASE_RANDOM)
            worker->tally.tatp = memory_need(sizeof *worker->tally.tatp);
        run->threads[i].ended = &run->ended;

        for (uint32_t link = i; link < options->connections; link += run->count)
            worker->links[worker->link_count++] = run->runner->links[link];
        for (uint32_t requester = 0; requester < options->requesters; requester++)
            if (requester % options->connections % run->count == i)
                worker->requesters[worker->requester_count++] = &run->runner->requesters[requester];
    }
}

static void *run_thread(void *argument)
{
    struct worker_thread *thread = argument;
    worker_run(&thread->worker);
    sem_post(thread->ended);
    return NULL;
}

static bool start_threads(struct phase_run *run, struct failure *failure)
{
    run->started_ns = clock_monotonic_ns();
    for (int cpu = -1; run->started < run->count; run->started++) {
        struct worker_thread *thread = &run->threads[run->started];
        thread->worker.first_due_ns = run->started_ns + THREAD_START_NS;

        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (thread->worker.pinned) {
            cpu = cpu_list_next(&run->runner->options->cpus, cpu + 1);
            cpu_set_t own = cpu_list_of(cpu);
            pthread_attr_setaffinity_np(&attributes, sizeof own, &own);
        }
        int error = pthread_create(&thread->id, &attributes, run_thread, thread);
        pthread_attr_destroy(&attributes);
        if (error) {
            atomic_store(&run->stop, true);
            return failure_set(failure, "can't start a thread of the load: %s", strerror(error));
        }
    }
    return true;
}

static void show_progress(const struct phase_run *run, const struct load_hooks *hooks)
{
    double ops = 0;
    for (unsigned i = 0; i < run->started; i++)
        ops += (double)atomic_load_explicit(&run->threads[i].worker.ops_so_far, memory_order_relaxed);
    double seconds = (double)(clock_monotonic_ns() - run->started_ns) / NS_PER_SECOND;
    double done = run->phase->seconds > 0 ? seconds / run->phase->seconds : ops / run->runner->options->keys;
    hooks->progress(hooks->context, run->phase->name, MIN(done, 1), ops / seconds);
}

static bool is_cancelled(const struct phase *phase, const struct load_hooks *hooks)
{
    return !phase->uncancellable && hooks->cancelled && hooks->cancelled(hooks->context);
}

static void watch_until_ended(struct phase_run *run, const struct load_hooks *hooks)
{
    for (unsigned ended = 0; ended < run->started;) {
        struct timespec until = clock_timespec(clock_monotonic_ns() + WATCH_INTERVAL_NS);
        if (sem_clockwait(&run->ended, CLOCK_MONOTONIC, &until) == 0)
            ended++;
        else if (hooks->progress)
            show_progress(run, hooks);
        if (is_cancelled(run->phase, hooks))
            atomic_store(&run->stop, true);
    }
    for (unsigned i = 0; i < run->started; i++)
        pthread_join(run->threads[i].id, NULL);
}

static void add_tally(struct tally *sum, const struct tally *part)
{
    if (sum->errors == 0 || (part->wrong_values && !sum->wrong_values))
        memcpy(sum->first_error, part->first_error, PHASE_ERROR_BYTES);
    sum->ops += part->ops;
    sum->transactions += part->transactions;
    sum->errors += part->errors;
    sum->wrong_values += part->wrong_values;
    sum->retries += part->retries;
    sum->unsent += part->unsent;
    sum->busy_ns += part->busy_ns;
    sum->started_ns = MIN(sum->started_ns, part->started_ns);
    sum->ended_ns = MAX(sum->ended_ns, part->ended_ns);
    histogram_merge(&sum->latencies_ns, &part->latencies_ns);
    if (sum->tatp)
        tatp_tally_merge(sum->tatp, part->tatp);
}

static double percentile_us(const struct tally *tally, double percent)
{
    return (double)histogram_percentile(&tally->latencies_ns, percent) / NS_PER_US;
}

static void summarize(struct phase_run *run, struct phase_result *result)
{
    struct tally *sum = &run->threads[0].worker.tally;
    uint64_t busiest_ns = sum->busy_ns;
    for (unsigned i = 1; i < run->started; i++) {
        busiest_ns = MAX(busiest_ns, run->threads[i].worker.tally.busy_ns);
        add_tally(sum, &run->threads[i].worker.tally);
    }

    /* An open loop's last turn stands for a whole gap, even if its reply comes sooner. */
    double rate = run->phase->rate;
    double seconds = (double)MAX(sum->ended_ns - sum->started_ns, 1) / NS_PER_SECOND;
    if (rate > 0)
        seconds = MAX(seconds, (double)sum->ops / rate);

    *result = (struct phase_result){.name = run->phase->name,
                                    .seconds = seconds,
                                    .ops = sum->ops,
                                    .transactions = sum->transactions,
                                    .ops_per_sec = (double)sum->ops / seconds,
                                    .errors = sum->errors,
                                    .wrong_values = sum->wrong_values,
                                    .retries = sum->retries,
                                    .p50_us = percentile_us(sum, 50),
                                    .p90_us = percentile_us(sum, 90),
                                    .p99_us = percentile_us(sum, 99),
                                    .p999_us = percentile_us(sum, 99.9),
                                    .max_us = percentile_us(sum, 100),
                                    .offered_ops_per_sec = rate,
                                    .unsent = sum->unsent,
                                    .client_busy = MIN((double)busiest_ns / NS_PER_SECOND / seconds, 1),
                                    .client_ns_per_op = (double)sum->busy_ns / (double)MAX(sum->ops, 1)};
    memcpy(result->first_error, sum->first_error, PHASE_ERROR_BYTES);
    if (sum->tatp)
        result->tatp = tatp_result_of(sum->tatp, run->runner->options, seconds);
}

/* If a cluster's node has sent some keys elsewhere, the figures would be those of another load. */
static bool check_no_redirection(struct runner *runner, const struct phase_result *result,
                                 struct failure *failure)
{
    bool was_redirected = false;
    for (uint32_t i = 0; i < runner->options->connections; i++) {
        was_redirected |= runner->links[i]->was_redirected;
        runner->links[i]->was_redirected = false;
    }
    return !was_redirected ||
           failure_set(failure,
                       "%s failed at %s. The cluster is sharded, and a load in RESP works only on a primary "
                       "that has all slots, with one key to a command or transaction. " SHARDS_LOAD_ADVICE,
                       result->name, result->first_error);
}

bool runner_run(struct runner *runner, const struct phase *phase, const struct load_hooks *hooks,
                struct phase_result *result, struct failure *failure)
{
    *result = (struct phase_result){.name = phase->name};
    if (runner->broken)
        return failure_set(failure, "the connection to the server is lost");
    if (is_cancelled(phase, hooks))
        return failure_set(failure, "interrupted");
    for (uint32_t i = 0; i < runner->options->requesters; i++)
        if (!requester_begin_phase(&runner->requesters[i], phase))
            return failure_set(failure, "no memory for so many operations in flight; lower -t, -p or -c");

    struct phase_run run = {
        .runner = runner, .phase = phase, .count = load_options_thread_count(runner->options)};
    run.threads = memory_need_aligned(run.count * sizeof *run.threads);
    sem_init(&run.ended, 0, 0);
    assign_links(&run);
    bool succeeded = start_threads(&run, failure);
    watch_until_ended(&run, hooks);
    summarize(&run, result);

    for (unsigned i = 0; i < run.count; i++) {
        struct worker *worker = &run.threads[i].worker;
        if (worker->failed && !runner->broken)
            *failure = worker->failure;
        runner->broken |= worker->failed;
        free(worker->tally.tatp);
        free(worker->links);
        free(worker->requesters);
    }
    sem_destroy(&run.ended);
    free(run.threads);
    if (!succeeded || runner->broken || !check_no_redirection(runner, result, failure))
        return false;
    return !is_cancelled(phase, hooks) || failure_set(failure, "interrupted");
}
