#include "blocks/tc/scans.h"

#include <stdlib.h>

#include "base/memory.h"
#include "blocks/tc/scan.h"
#include "blocks/tc/transactions.h"

/* A filter that rejects nearly all could keep a request unanswered for long, so after this it gets what there
 * is. */
#define BATCH_WAIT_NS (20 * NS_PER_MS)
#define SETTLING_POLL_NS (100 * NS_PER_US)

/* A key operation queues in its ldm behind the slices there, so only this many scans run at a time. */
enum { RUNNING_MAX = 16 };

void scans_init(struct scans *scans)
{
    *scans = (struct scans){0};
    TAILQ_INIT(&scans->idle);
    TAILQ_INIT(&scans->waiting);
}

/* The connection is still there: it outlives its unanswered requests, and its idle scans end before it does.
 */
static void destroy(struct tc *tc, struct scan *scan)
{
    scan_table_remove(&scan->connection->routing.scans, tc->pipeline, scan->number);
    atomic_fetch_sub(&tc->pipeline->admission.open_scans, 1);
    scan_destroy(tc, scan);
}

static struct scan_queue *queue_of(struct scans *scans, const struct scan *scan)
{
    return scan->is_asked ? &scans->waiting : &scans->idle;
}

static void end_operation(struct tc *tc, struct transaction *transaction, const struct request *request,
                          int status)
{
    bool fails = status != BATON_SCAN_CLOSED && request_fails_transaction(request, status, false);
    if (transaction)
        transactions_end_operation(tc, transaction, fails ? status : BATON_OK);
}

static void refuse(struct tc *tc, struct transaction *transaction, const struct request *request, int status)
{
    outbox_refuse(&tc->outbox, request, status);
    end_operation(tc, transaction, request, status);
}

static void reply(struct tc *tc, struct scan *scan)
{
    if (scan->transaction && !transactions_is_running(scan->transaction))
        scan->status = BATON_TRANSACTION_ABORTED;
    scan_reply(tc, scan);
    end_operation(tc, scan->transaction, &scan->request, scan->status);
    scan->transaction = NULL;
}

/* One that runs ends when its sources are back. */
static void close_scan(struct tc *tc, struct scan *scan)
{
    scan->status = BATON_SCAN_CLOSED;
    if (scan->sources_away > 0)
        return;
    TAILQ_REMOVE(queue_of(&tc->scans, scan), scan, in_queue);
    if (scan->is_asked)
        reply(tc, scan);
    destroy(tc, scan);
}

static void answer(struct tc *tc, struct scan *scan)
{
    reply(tc, scan);
    if (scan_has_ended(scan)) {
        destroy(tc, scan);
        return;
    }
    scan->is_asked = false;
    scan->since_ns = tc->block.worker->now_ns;
    TAILQ_INSERT_TAIL(&tc->scans.idle, scan, in_queue);
    block_set_timer(&tc->block, tc_idle_limit_ns(tc, scan->since_ns));
}

static void start_slices(struct tc *tc, struct scan *scan)
{
    tc->scans.running_count++;
    scan_ask_for_slices(tc, scan);
}

static void run(struct tc *tc, struct scan *scan)
{
    if (scan_fill_batch(tc, scan))
        answer(tc, scan);
    else
        start_slices(tc, scan);
}

static bool is_settling(const struct tc *tc)
{
    return tc->block.worker->crew->is_settling;
}

static bool may_run_another(const struct tc *tc)
{
    return tc->scans.running_count < RUNNING_MAX && !is_settling(tc);
}

/* No signal tells of a settling that ends with no reshape, so the timer looks. */
static void run_waiting(struct tc *tc)
{
    for (struct scan *scan; may_run_another(tc) && (scan = TAILQ_FIRST(&tc->scans.waiting));) {
        TAILQ_REMOVE(&tc->scans.waiting, scan, in_queue);
        run(tc, scan);
    }
    if (is_settling(tc) && !TAILQ_EMPTY(&tc->scans.waiting))
        block_set_timer(&tc->block, tc->block.worker->now_ns + SETTLING_POLL_NS);
}

static void ask(struct tc *tc, struct scan *scan, struct transaction *transaction,
                const struct request *request)
{
    scan->transaction = transaction;
    scan->request = *request;
    scan->is_asked = true;
    scan->since_ns = tc->block.worker->now_ns;
    if (may_run_another(tc) && TAILQ_EMPTY(&tc->scans.waiting)) {
        run(tc, scan);
        return;
    }
    outbox_detach(&tc->outbox, &scan->request);
    TAILQ_INSERT_TAIL(&tc->scans.waiting, scan, in_queue);
    run_waiting(tc);
}

void scans_on_filled(struct tc *tc, const struct scan_signal *signal)
{
    struct scan *scan = signal->source->scan;
    if (--scan->sources_away > 0)
        return;
    tc->scans.running_count--;
    if (scan_fill_batch(tc, scan) || tc->block.worker->now_ns - scan->since_ns > BATCH_WAIT_NS) {
        answer(tc, scan);
    } else if (is_settling(tc)) {
        outbox_detach(&tc->outbox, &scan->request);
        TAILQ_INSERT_HEAD(&tc->scans.waiting, scan, in_queue);
    } else {
        outbox_detach(&tc->outbox, &scan->request);
        start_slices(tc, scan);
    }
    run_waiting(tc);
    worker_check_quota(tc->block.worker);
}

/* Returns an enum baton_status. */
static int open_scan(struct tc *tc, const struct request *request, struct scan **opened)
{
    struct scan_table *table = &request->connection->routing.scans;
    if (table->count >= SCANS_FOR_A_CONNECTION_MAX ||
        atomic_load(&tc->pipeline->admission.open_scans) >= SCANS_MAX)
        return BATON_TOO_MANY_SCANS;
    int status = scan_create(tc, request, opened);
    if (status != BATON_OK)
        return status;
    struct scan *scan = *opened;
    scan->connection = request->connection;
    scan->number = scan_table_add(table, tc->pipeline, scan);
    if (scan->number == 0) {
        scan_destroy(tc, scan);
        return BATON_BUFFERS_FULL;
    }
    atomic_fetch_add(&tc->pipeline->admission.open_scans, 1);
    return BATON_OK;
}

static void on_open(struct tc *tc, struct transaction *transaction, const struct request *request)
{
    struct scan *scan;
    int status = open_scan(tc, request, &scan);
    if (status == BATON_OK)
        ask(tc, scan, transaction, request);
    else
        refuse(tc, transaction, request, status);
}

void scans_on_request(struct tc *tc, struct transaction *transaction, const struct request *request)
{
    uint32_t number = 0;
    /* A transaction whose commit was asked for has held it back until now. Nothing would close the scan. */
    if (request->connection->routing.has_gone) {
        refuse(tc, transaction, request, BATON_SCAN_CLOSED);
        return;
    }
    if (request->opcode == BATON_WIRE_SCAN_OPEN) {
        on_open(tc, transaction, request);
        return;
    }
    if (request->value_length != sizeof number) {
        refuse(tc, transaction, request, BATON_BAD_REQUEST);
        return;
    }
    memcpy(&number, request_value(request).data, sizeof number);
    struct scan *scan = scan_table_find(&request->connection->routing.scans, number);
    if (request->opcode == BATON_WIRE_SCAN_CLOSE) {
        if (scan)
            close_scan(tc, scan);
        outbox_reply(&tc->outbox, request, BATON_OK, bytes_of(NULL, 0), 0);
    } else if (!scan || scan->is_asked) {
        refuse(tc, transaction, request, scan ? BATON_BAD_REQUEST : BATON_SCAN_TIMEOUT);
    } else {
        TAILQ_REMOVE(&tc->scans.idle, scan, in_queue);
        ask(tc, scan, transaction, request);
    }
}

void scans_on_client_gone(struct tc *tc, struct connection *connection)
{
    const struct scan_table *table = &connection->routing.scans;
    connection->routing.has_gone = true;
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->slots[i].scan)
            close_scan(tc, table->slots[i].scan);
}

/* The rest is left to the timer, so that it is no part of the pause. */
void scans_adopt(struct connection *connection)
{
    struct tc *tc = tc_of(connection->tc);
    const struct scan_table *table = &connection->routing.scans;
    for (uint32_t i = 0; i < table->capacity; i++) {
        struct scan *scan = table->slots[i].scan;
        if (!scan)
            continue;
        require(scan->sources_away == 0);
        TAILQ_INSERT_TAIL(queue_of(&tc->scans, scan), scan, in_queue);
        tc->scans.is_unsorted = true;
        block_set_timer(&tc->block, 0);
    }
}

static int longest_first(const void *a, const void *b)
{
    uint64_t left_ns = (*(struct scan *const *)a)->since_ns, right_ns = (*(struct scan *const *)b)->since_ns;
    return (left_ns > right_ns) - (left_ns < right_ns);
}

static void sort_queue(struct scan_queue *queue)
{
    size_t count = 0;
    struct scan *scan;
    TAILQ_FOREACH (scan, queue, in_queue)
        count++;
    if (count < 2)
        return;
    struct scan **scans = memory_need(count * sizeof(struct scan *)), **next = scans;
    TAILQ_FOREACH (scan, queue, in_queue)
        *next++ = scan;
    qsort(scans, count, sizeof(struct scan *), longest_first);
    TAILQ_INIT(queue);
    for (size_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(queue, scans[i], in_queue);
    free(scans);
}

static void close_those_idle_for_too_long(struct tc *tc)
{
    for (struct scan *scan = TAILQ_FIRST(&tc->scans.idle), *next; scan; scan = next) {
        next = TAILQ_NEXT(scan, in_queue);
        if (tc_idle_limit_ns(tc, scan->since_ns) > tc->block.worker->now_ns) {
            block_set_timer(&tc->block, tc_idle_limit_ns(tc, scan->since_ns));
            return;
        }
        close_scan(tc, scan);
    }
}

void scans_on_timer(struct tc *tc)
{
    if (tc->scans.is_unsorted) {
        sort_queue(&tc->scans.idle);
        sort_queue(&tc->scans.waiting);
        tc->scans.is_unsorted = false;
    }
    close_those_idle_for_too_long(tc);
    run_waiting(tc);
}
