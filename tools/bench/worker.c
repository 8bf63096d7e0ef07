#include "bench/worker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/require.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum {
    RETRIES_MAX = 200,
    TIMED_SEND_NS = 10 * NS_PER_MS,
    NAP_NS_MAX = 50 * NS_PER_MS, /* so that a stop is noticed */
    SPIN_NS_MAX = NS_PER_MS,
    STOP_PATIENCE_NS = 2 * NS_PER_SECOND
};

static bool is_open_loop(const struct worker *worker)
{
    return worker->phase->rate > 0;
}

static bool is_stopped(const struct worker *worker)
{
    return atomic_load_explicit(worker->stop, memory_order_relaxed);
}

static bool may_start(const struct worker *worker)
{
    return worker->now_ns < worker->deadline_ns && !is_stopped(worker);
}

static void send_if_queued(struct worker *worker, struct link *link)
{
    if (link->queued && !worker->failed)
        worker->failed = !link->methods->send(link, &worker->failure);
    link->queued = false;
}

static void start_on_link(struct link *link, struct transaction *transaction)
{
    transaction->outcome = OUTCOME_DONE;
    transaction->progress = (struct transaction_progress){0};
    link->methods->start(link, transaction);
    link->queued = true;
}

static void start_next(struct worker *worker, struct requester *requester, uint64_t due_ns)
{
    struct transaction *transaction = requester_define(requester);
    transaction->due_ns = due_ns;
    start_on_link(requester->link, transaction);
    worker->in_flight++;
}

/* ---- The closed loop: a requester starts its next round when the last has ended ---- */

static void start_round(struct worker *worker, struct requester *requester)
{
    while (requester->in_flight < worker->phase->parallel && requester_has_work(requester))
        start_next(worker, requester, worker->now_ns);
    if (worker->options->sending == LOAD_SEND_FORCED)
        send_if_queued(worker, requester->link);
}

static void start_idle_requesters(struct worker *worker)
{
    for (uint32_t i = 0; i < worker->requester_count; i++)
        if (worker->requesters[i]->in_flight == 0)
            start_round(worker, worker->requesters[i]);
}

/* ---- The open loop: all the load's requesters take turns, at evenly spaced moments ---- */

static struct requester *requester_of_turn(const struct worker *worker, uint64_t turn)
{
    return worker->requesters[turn % worker->requester_count];
}

static uint64_t due_ns_of_turn(const struct worker *worker, uint64_t turn)
{
    uint64_t moment = turn / worker->requester_count * worker->options->requesters +
                      requester_of_turn(worker, turn)->number;
    return worker->first_due_ns + (uint64_t)((double)moment * worker->gap_ns);
}

static void plan_turns(struct worker *worker)
{
    const struct phase *phase = worker->phase;
    worker->gap_ns = (double)NS_PER_SECOND * phase->weight / phase->rate;
    uint64_t moments = (uint64_t)ceil(phase->seconds * phase->rate / phase->weight - 1e-6);
    for (uint32_t i = 0; i < worker->requester_count; i++) {
        const struct requester *requester = worker->requesters[i];
        if (phase->seconds == 0)
            worker->turns =
                MAX(worker->turns, (uint64_t)worker->requester_count *
                                       howmany((uint64_t)requester->sweep_length, phase->operations));
        else if (moments > requester->number)
            worker->turns += howmany(moments - requester->number, worker->options->requesters);
    }
}

/* When the next turn can be taken. A full requester holds it back, but its latency still counts from when it
 * was due. */
static uint64_t next_turn_ns(const struct worker *worker)
{
    if (worker->turn == worker->turns ||
        requester_of_turn(worker, worker->turn)->in_flight == worker->phase->parallel)
        return CLOCK_NEVER;
    return due_ns_of_turn(worker, worker->turn);
}

static void take_due_turns(struct worker *worker)
{
    for (uint64_t due_ns; (due_ns = next_turn_ns(worker)) <= worker->now_ns; worker->turn++) {
        struct requester *requester = requester_of_turn(worker, worker->turn);
        if (requester_has_work(requester))
            start_next(worker, requester, due_ns);
    }
}

/* What was never sent has waited at least until now. Leaving it out would flatter an overloaded server. */
static void count_unsent(struct worker *worker)
{
    enum { SAMPLES = 4096 };
    uint64_t step = (worker->turns - worker->turn) / SAMPLES + 1;
    for (uint64_t turn = worker->turn; turn < worker->turns; turn += step) {
        uint64_t times = MIN(step, worker->turns - turn);
        histogram_add(&worker->tally.latencies_ns,
                      worker->now_ns - MIN(due_ns_of_turn(worker, turn), worker->now_ns), times);
        worker->tally.unsent += times * worker->phase->weight;
    }
}

/* ---- Outcomes ---- */

static void count_error(struct worker *worker, const struct link *link, enum outcome outcome)
{
    struct tally *tally = &worker->tally;
    bool first_wrong_value = outcome == OUTCOME_WRONG && tally->wrong_values++ == 0;
    if (tally->errors++ == 0 || first_wrong_value)
        memcpy(tally->first_error, link->reasons[outcome], PHASE_ERROR_BYTES);
    if (worker->phase->stops_at_error || link->was_redirected)
        atomic_store_explicit(worker->stop, true, memory_order_relaxed);
}

static bool has_retries_left(const struct worker *worker, const struct transaction *transaction)
{
    double age_seconds = (double)(worker->now_ns - transaction->due_ns) / NS_PER_SECOND;
    return transaction->retries < RETRIES_MAX && age_seconds < worker->options->timeout_seconds;
}

/* Later phases count on every write of a sweep, so a sweep's retries go on past the phase's end. */
static bool wants_retries(const struct worker *worker)
{
    return worker->phase->order == PHASE_RANDOM ? may_start(worker) : !is_stopped(worker);
}

static void count_tatp(struct worker *worker, const struct transaction *transaction)
{
    struct tatp_tally *tally = worker->tally.tatp;
    tally->successes[transaction->tatp.kind] += transaction->progress.tatp.has_succeeded;
    histogram_add(&tally->latencies_ns[transaction->tatp.kind], worker->now_ns - transaction->due_ns, 1);
}

static void on_finished(struct worker *worker, struct link *link, struct transaction *transaction)
{
    struct tally *tally = &worker->tally;
    if (likely(transaction->outcome == OUTCOME_DONE)) {
        tally->transactions++;
        tally->ops += transaction->kind < TRANSACTION_TRANSFER ? transaction->count : worker->phase->weight;
        if (transaction->kind == TRANSACTION_TATP)
            count_tatp(worker, transaction);
    } else if (transaction->outcome != OUTCOME_RETRY || !has_retries_left(worker, transaction)) {
        count_error(worker, link, transaction->outcome);
        if (transaction->kind == TRANSACTION_INSERT)
            requester_disown(transaction->requester, transaction);
    } else {
        tally->retries++;
        transaction->retries++;
        if (wants_retries(worker)) {
            start_on_link(link, transaction);
            return;
        }
    }
    histogram_add(&tally->latencies_ns, worker->now_ns - transaction->due_ns, 1);

    struct requester *requester = transaction->requester;
    requester_recycle(requester, transaction);
    worker->in_flight--;
    if (requester->in_flight == 0 && !is_open_loop(worker) && worker->options->sending != LOAD_SEND_TIMED &&
        may_start(worker))
        start_round(worker, requester);
}

/* It sends at once, so that the server has work while the other links are served. */
static void serve(struct worker *worker, struct link *link)
{
    if (!link->methods->receive(link, &worker->failure)) {
        worker->failed = true;
        return;
    }
    worker->heard_ns = worker->now_ns = clock_monotonic_ns();
    for (struct transaction *transaction; (transaction = STAILQ_FIRST(&link->finished));) {
        STAILQ_REMOVE_HEAD(&link->finished, queue);
        on_finished(worker, link, transaction);
    }
    send_if_queued(worker, link);
}

/* ---- The loop ---- */

static void start_what_is_due(struct worker *worker)
{
    if (!may_start(worker) || worker->now_ns < worker->next_send_ns)
        return;
    if (worker->options->sending == LOAD_SEND_TIMED)
        worker->next_send_ns = worker->now_ns + TIMED_SEND_NS;
    if (worker->in_flight == 0)
        worker->heard_ns = worker->now_ns;

    if (is_open_loop(worker))
        take_due_turns(worker);
    else
        start_idle_requesters(worker);
    for (uint32_t i = 0; i < worker->link_count; i++)
        send_if_queued(worker, worker->links[i]);
}

static bool has_more_to_start(const struct worker *worker)
{
    if (!may_start(worker))
        return false;
    if (is_open_loop(worker))
        return worker->turn < worker->turns ||
               (double)worker->now_ns < (double)worker->first_due_ns + worker->phase->seconds * NS_PER_SECOND;
    for (uint32_t i = 0; i < worker->requester_count; i++)
        if (requester_has_work(worker->requesters[i]))
            return true;
    return false;
}

static uint64_t nap_ns(const struct worker *worker)
{
    uint64_t wake_ns = CLOCK_NEVER;
    if (!may_start(worker))
        return NAP_NS_MAX;
    if (worker->next_send_ns > worker->now_ns)
        wake_ns = worker->next_send_ns;
    else if (is_open_loop(worker) && worker->turn < worker->turns)
        wake_ns = next_turn_ns(worker);
    else if (is_open_loop(worker) && worker->in_flight == 0)
        wake_ns = worker->first_due_ns + (uint64_t)(worker->phase->seconds * NS_PER_SECOND);
    return MIN(wake_ns - MIN(wake_ns, worker->now_ns), NAP_NS_MAX);
}

static void wait_and_serve(struct worker *worker)
{
    for (uint32_t i = 0; i < worker->link_count; i++)
        worker->events[i] = worker->links[i]->methods->awaited_events(worker->links[i]);

    /* A timer wakes a thread tens of microseconds late, which an open loop would charge to the server. So on
     * a CPU of its own, it spins for the last stretch. */
    uint64_t before_ns = worker->now_ns = clock_monotonic_ns();
    uint64_t wait_ns = nap_ns(worker);
    bool spins = false;
    if (worker->pinned && is_open_loop(worker)) {
        spins = wait_ns <= SPIN_NS_MAX;
        wait_ns -= MIN(wait_ns, SPIN_NS_MAX);
    }
    struct timespec timeout = clock_timespec(wait_ns);
    int ready = ppoll(worker->events, worker->link_count, &timeout, NULL);
    if (ready < 0 && errno != EINTR)
        worker->failed = !failure_set(&worker->failure, "can't wait for replies: %s", strerror(errno));
    if (ready <= 0)
        worker->now_ns = clock_monotonic_ns();
    if (ready == 0 && spins)
        worker->spin_ns += worker->now_ns - before_ns;

    for (uint32_t i = 0; ready > 0 && i < worker->link_count && !worker->failed; i++)
        if (worker->events[i].revents)
            serve(worker, worker->links[i]);
}

static void check_patience(struct worker *worker)
{
    double patience_ns =
        is_stopped(worker) ? STOP_PATIENCE_NS : worker->options->timeout_seconds * NS_PER_SECOND;
    if (worker->in_flight && !worker->failed && (double)(worker->now_ns - worker->heard_ns) > patience_ns)
        worker->failed = !failure_set(&worker->failure, "the server has not answered for %g s",
                                      patience_ns / NS_PER_SECOND);
}

static void begin(struct worker *worker)
{
    worker->events = memory_need(worker->link_count * sizeof *worker->events);
    worker->heard_ns = worker->now_ns = clock_monotonic_ns();
    worker->tally.started_ns = worker->now_ns;
    double seconds = worker->phase->seconds;
    if (is_open_loop(worker)) {
        prctl(PR_SET_TIMERSLACK, 1);
        plan_turns(worker);
        worker->tally.started_ns = worker->first_due_ns;
        seconds += MAX(seconds / 10, 0.05); /* for the last turns, and a backlog that is nearly worked off */
    }
    worker->deadline_ns = worker->phase->seconds > 0
                              ? worker->tally.started_ns + (uint64_t)(seconds * NS_PER_SECOND)
                              : CLOCK_NEVER;
}

void worker_run(struct worker *worker)
{
    uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    begin(worker);
    for (;;) {
        start_what_is_due(worker);
        if (worker->failed || (worker->in_flight == 0 && !has_more_to_start(worker)))
            break;
        wait_and_serve(worker);
        check_patience(worker);
        atomic_store_explicit(&worker->ops_so_far, worker->tally.ops, memory_order_relaxed);
    }
    if (worker->failed)
        atomic_store_explicit(worker->stop, true, memory_order_relaxed);
    else if (is_open_loop(worker) && !is_stopped(worker))
        count_unsent(worker);

    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    worker->tally.busy_ns = cpu_ns - MIN(worker->spin_ns, cpu_ns);
    worker->tally.ended_ns = MAX(worker->now_ns, worker->tally.started_ns + 1);
    free(worker->events);
}
