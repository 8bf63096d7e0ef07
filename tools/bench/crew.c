#include "bench/crew.h"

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

struct member {
    struct worker worker;
    pthread_t thread;
    sem_t *ended;
};

/* One phase while it runs. */
struct shift {
    struct crew *crew;
    const struct phase *phase;
    struct member *members;
    unsigned count;
    unsigned started;
    uint64_t started_ns;
    atomic_bool stop;
    sem_t ended;
};

bool crew_open(struct crew *crew, const struct load_options *options, const struct rows *rows,
               const baton_options *target, struct failure *failure)
{
    uint32_t connections = options->connections;
    require(connections > 0);
    *crew = (struct crew){.options = options,
                          .links = memory_need(connections * sizeof *crew->links),
                          .requesters = memory_need_aligned(options->requesters * sizeof *crew->requesters)};
    for (uint32_t i = 0; i < connections; i++) {
        crew->links[i] = options->protocol == LOAD_RESP ? resp_link_open(options, rows, target, failure)
                                                        : native_link_open(options, rows, target, failure);
        if (!crew->links[i])
            return false;
    }
    for (uint32_t i = 0; i < options->requesters; i++)
        requester_init(&crew->requesters[i], i, options, crew->links[i % connections]);
    return true;
}

void crew_close(struct crew *crew)
{
    /* A link may still point at its requesters' transactions, so it goes first. */
    for (uint32_t i = 0; i < crew->options->connections && crew->links[i]; i++)
        crew->links[i]->methods->close(crew->links[i]);
    for (uint32_t i = 0; i < crew->options->requesters; i++)
        requester_free(&crew->requesters[i]);
    free(crew->links);
    free(crew->requesters);
}

struct counter_totals crew_take_counter_totals(struct crew *crew)
{
    struct counter_totals totals = {0};
    for (uint32_t i = 0; i < crew->options->connections; i++) {
        totals.increments += crew->links[i]->counters.increments;
        totals.sum += crew->links[i]->counters.sum;
        crew->links[i]->counters = (struct counter_totals){0};
    }
    return totals;
}

/* Link i goes to worker i % count, with all of its requesters. */
static void share_out(struct shift *shift)
{
    const struct load_options *options = shift->crew->options;
    require(options->connections > 0);
    for (unsigned i = 0; i < shift->count; i++) {
        struct worker *worker = &shift->members[i].worker;
        worker->options = options;
        worker->phase = shift->phase;
        worker->links = memory_need(options->connections * sizeof *worker->links);
        worker->requesters = memory_need(options->requesters * sizeof *worker->requesters);
        worker->pinned = CPU_COUNT(&options->cpus) > 0;
        worker->stop = &shift->stop;
        if (options->workload == LOAD_TATP && shift->phase->order == PHASE_RANDOM)
            worker->tally.tatp = memory_need(sizeof *worker->tally.tatp);
        shift->members[i].ended = &shift->ended;

        for (uint32_t link = i; link < options->connections; link += shift->count)
            worker->links[worker->link_count++] = shift->crew->links[link];
        for (uint32_t requester = 0; requester < options->requesters; requester++)
            if (requester % options->connections % shift->count == i)
                worker->requesters[worker->requester_count++] = &shift->crew->requesters[requester];
    }
}

static void *run_member(void *argument)
{
    struct member *member = argument;
    worker_run(&member->worker);
    sem_post(member->ended);
    return NULL;
}

static bool start_threads(struct shift *shift, struct failure *failure)
{
    shift->started_ns = clock_monotonic_ns();
    for (int cpu = -1; shift->started < shift->count; shift->started++) {
        struct member *member = &shift->members[shift->started];
        member->worker.first_due_ns = shift->started_ns + THREAD_START_NS;

        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (member->worker.pinned) {
            cpu = cpu_list_next(&shift->crew->options->cpus, cpu + 1);
            cpu_set_t own = cpu_list_of(cpu);
            pthread_attr_setaffinity_np(&attributes, sizeof own, &own);
        }
        int error = pthread_create(&member->thread, &attributes, run_member, member);
        pthread_attr_destroy(&attributes);
        if (error) {
            atomic_store(&shift->stop, true);
            return failure_set(failure, "can't start a thread of the load: %s", strerror(error));
        }
    }
    return true;
}

static void show_progress(const struct shift *shift, const struct load_hooks *hooks)
{
    double ops = 0;
    for (unsigned i = 0; i < shift->started; i++)
        ops += (double)atomic_load_explicit(&shift->members[i].worker.ops_so_far, memory_order_relaxed);
    double seconds = (double)(clock_monotonic_ns() - shift->started_ns) / NS_PER_SECOND;
    double done =
        shift->phase->seconds > 0 ? seconds / shift->phase->seconds : ops / shift->crew->options->keys;
    hooks->progress(hooks->context, shift->phase->name, MIN(done, 1), ops / seconds);
}

static bool is_cancelled(const struct phase *phase, const struct load_hooks *hooks)
{
    return !phase->uncancellable && hooks->cancelled && hooks->cancelled(hooks->context);
}

static void watch_until_ended(struct shift *shift, const struct load_hooks *hooks)
{
    for (unsigned ended = 0; ended < shift->started;) {
        struct timespec until = clock_timespec(clock_monotonic_ns() + WATCH_INTERVAL_NS);
        if (sem_clockwait(&shift->ended, CLOCK_MONOTONIC, &until) == 0)
            ended++;
        else if (hooks->progress)
            show_progress(shift, hooks);
        if (is_cancelled(shift->phase, hooks))
            atomic_store(&shift->stop, true);
    }
    for (unsigned i = 0; i < shift->started; i++)
        pthread_join(shift->members[i].thread, NULL);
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

static void summarize(struct shift *shift, struct phase_result *result)
{
    struct tally *sum = &shift->members[0].worker.tally;
    uint64_t busiest_ns = sum->busy_ns;
    for (unsigned i = 1; i < shift->started; i++) {
        busiest_ns = MAX(busiest_ns, shift->members[i].worker.tally.busy_ns);
        add_tally(sum, &shift->members[i].worker.tally);
    }

    /* An open loop's last turn stands for a whole gap, even if its reply comes sooner. */
    double rate = shift->phase->rate;
    double seconds = (double)MAX(sum->ended_ns - sum->started_ns, 1) / NS_PER_SECOND;
    if (rate > 0)
        seconds = MAX(seconds, (double)sum->ops / rate);

    *result = (struct phase_result){.name = shift->phase->name,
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
        result->tatp = tatp_result_of(sum->tatp, shift->crew->options, seconds);
}

/* With keys refused, the figures would be those of another load. */
static bool was_let_in(struct crew *crew, const struct phase_result *result, struct failure *failure)
{
    bool is_turned_away = false;
    for (uint32_t i = 0; i < crew->options->connections; i++) {
        is_turned_away |= crew->links[i]->is_turned_away;
        crew->links[i]->is_turned_away = false;
    }
    return !is_turned_away ||
           failure_set(failure,
                       "%s failed at %s. The cluster is sharded, and a load in RESP works only on a primary "
                       "that has all slots, with one key to a command or transaction. " SHARDS_LOAD_ADVICE,
                       result->name, result->first_error);
}

bool crew_run(struct crew *crew, const struct phase *phase, const struct load_hooks *hooks,
              struct phase_result *result, struct failure *failure)
{
    *result = (struct phase_result){.name = phase->name};
    if (crew->broken)
        return failure_set(failure, "the connection to the server is lost");
    if (is_cancelled(phase, hooks))
        return failure_set(failure, "interrupted");
    for (uint32_t i = 0; i < crew->options->requesters; i++)
        if (!requester_begin_phase(&crew->requesters[i], phase))
            return failure_set(failure, "no memory for so many operations in flight; lower -t, -p or -c");

    struct shift shift = {.crew = crew, .phase = phase, .count = load_options_thread_count(crew->options)};
    shift.members = memory_need_aligned(shift.count * sizeof *shift.members);
    sem_init(&shift.ended, 0, 0);
    share_out(&shift);
    bool succeeded = start_threads(&shift, failure);
    watch_until_ended(&shift, hooks);
    summarize(&shift, result);

    for (unsigned i = 0; i < shift.count; i++) {
        struct worker *worker = &shift.members[i].worker;
        if (worker->failed && !crew->broken)
            *failure = worker->failure;
        crew->broken |= worker->failed;
        free(worker->tally.tatp);
        free(worker->links);
        free(worker->requesters);
    }
    sem_destroy(&shift.ended);
    free(shift.members);
    if (!succeeded || crew->broken || !was_let_in(crew, result, failure))
        return false;
    return !is_cancelled(phase, hooks) || failure_set(failure, "interrupted");
}
