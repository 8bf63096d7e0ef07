#include "blocks/tc/scans.h"

#include "blocks/tc/scan.h"
#include "blocks/tc/tc.h"

/* A filter that rejects nearly all could keep a request unanswered for long, so after this it gets what there
 * is. */
#define BATCH_WAIT_NS (20 * NS_PER_MS)

/* A key operation queues in its ldm behind the slices there, so only this many scans run at a time. */
enum { RUNNING_MAX = 16 };

void scans_init(struct scans *scans)
{
    *scans = (struct scans){0};
    TAILQ_INIT(&scans->idle);
    TAILQ_INIT(&scans->waiting);
}

static struct scan *find(const struct tc *tc, struct connection *connection, uint32_t number)
{
    struct scan_name name;
    memcpy(&name, &(struct scan_name){connection, number}, sizeof name); /* it is hashed as bytes */
    struct scan *scan;
    HASH_FIND(hh, tc->scans.by_name, &name, sizeof name, scan);
    return scan;
}

static void enroll(struct tc *tc, struct scan *scan, struct connection *connection)
{
    struct connection_routing *routing = &connection->routing;
    do
        routing->last_scan_number++;
    while (routing->last_scan_number == 0 || find(tc, connection, routing->last_scan_number));
    scan->name = (struct scan_name){connection, routing->last_scan_number};
    HASH_ADD(hh, tc->scans.by_name, name, sizeof scan->name, scan);
    LIST_INSERT_HEAD(&routing->scans, scan, in_connection);
    routing->scan_count++;
    atomic_fetch_add(&tc->pipeline->admission.open_scans, 1);
}

/* The connection is still there: it outlives its unanswered requests, and its idle scans end before it does.
 */
static void destroy(struct tc *tc, struct scan *scan)
{
    HASH_DEL(tc->scans.by_name, scan);
    LIST_REMOVE(scan, in_connection);
    scan->name.connection->routing.scan_count--;
    atomic_fetch_sub(&tc->pipeline->admission.open_scans, 1);
    scan_destroy(tc, scan);
}

/* One that is asked ends when its turn comes, or its sources are back. */
static void close_scan(struct tc *tc, struct scan *scan)
{
    if (scan->is_asked) {
        scan->status = BATON_SCAN_CLOSED;
    } else {
        TAILQ_REMOVE(&tc->scans.idle, scan, in_line);
        destroy(tc, scan);
    }
}

static uint64_t idle_limit_ns(const struct tc *tc, const struct scan *scan)
{
    uint32_t timeout_ms = tc->pipeline->settings->inactive_timeout_ms;
    return timeout_ms ? scan->since_ns + timeout_ms * NS_PER_MS : CLOCK_NEVER;
}

static void answer(struct tc *tc, struct scan *scan)
{
    scan_reply(tc, scan);
    if (scan_has_ended(scan)) {
        destroy(tc, scan);
        return;
    }
    scan->is_asked = false;
    scan->since_ns = tc->block.worker->now_ns;
    TAILQ_INSERT_TAIL(&tc->scans.idle, scan, in_line);
    block_set_timer(&tc->block, idle_limit_ns(tc, scan));
}

static void run(struct tc *tc, struct scan *scan)
{
    if (scan_fill_batch(tc, scan)) {
        answer(tc, scan);
    } else {
        tc->scans.running_count++;
        scan_ask_for_slices(tc, scan);
    }
}

static void run_waiting(struct tc *tc)
{
    for (struct scan *scan;
         tc->scans.running_count < RUNNING_MAX && (scan = TAILQ_FIRST(&tc->scans.waiting));) {
        TAILQ_REMOVE(&tc->scans.waiting, scan, in_line);
        run(tc, scan);
    }
}

static void ask(struct tc *tc, struct scan *scan, const struct request *request)
{
    scan->request = *request;
    scan->is_asked = true;
    scan->since_ns = tc->block.worker->now_ns;
    if (tc->scans.running_count < RUNNING_MAX) {
        run(tc, scan);
    } else {
        outbox_detach(&tc->outbox, &scan->request);
        TAILQ_INSERT_TAIL(&tc->scans.waiting, scan, in_line);
    }
}

void scans_on_filled(struct tc *tc, const struct scan_signal *signal)
{
    struct scan *scan = signal->source->scan;
    if (--scan->sources_away > 0)
        return;
    if (scan_fill_batch(tc, scan) || tc->block.worker->now_ns - scan->since_ns > BATCH_WAIT_NS) {
        tc->scans.running_count--;
        answer(tc, scan);
        run_waiting(tc);
    } else {
        outbox_detach(&tc->outbox, &scan->request);
        scan_ask_for_slices(tc, scan);
    }
    worker_check_quota(tc->block.worker);
}

static void on_open(struct tc *tc, const struct request *request)
{
    struct scan *scan = NULL;
    bool has_room = request->connection->routing.scan_count < SCANS_FOR_A_CONNECTION_MAX &&
                    atomic_load(&tc->pipeline->admission.open_scans) < SCANS_MAX;
    int status = has_room ? scan_create(tc, request, &scan) : BATON_TOO_MANY_SCANS;
    if (status != BATON_OK) {
        outbox_refuse(&tc->outbox, request, status);
        return;
    }
    enroll(tc, scan, request->connection);
    ask(tc, scan, request);
}

void scans_on_request(struct tc *tc, const struct request *request)
{
    uint32_t number = 0;
    if (request->opcode == BATON_WIRE_SCAN_OPEN) {
        on_open(tc, request);
        return;
    }
    if (request->value_length != sizeof number) {
        outbox_refuse(&tc->outbox, request, BATON_BAD_REQUEST);
        return;
    }
    memcpy(&number, request_value(request).data, sizeof number);
    struct scan *scan = find(tc, request->connection, number);
    if (request->opcode == BATON_WIRE_SCAN_CLOSE) {
        if (scan)
            close_scan(tc, scan);
        outbox_reply(&tc->outbox, request, BATON_OK, bytes_of(NULL, 0), 0);
    } else if (!scan || scan->is_asked) {
        outbox_refuse(&tc->outbox, request, scan ? BATON_BAD_REQUEST : BATON_SCAN_TIMEOUT);
    } else {
        TAILQ_REMOVE(&tc->scans.idle, scan, in_line);
        ask(tc, scan, request);
    }
}

void scans_on_client_gone(struct tc *tc, struct connection *connection)
{
    for (struct scan *scan = LIST_FIRST(&connection->routing.scans), *next; scan; scan = next) {
        next = LIST_NEXT(scan, in_connection);
        close_scan(tc, scan);
    }
}

void scans_on_timer(struct tc *tc)
{
    for (struct scan *scan = TAILQ_FIRST(&tc->scans.idle), *next; scan; scan = next) {
        next = TAILQ_NEXT(scan, in_line);
        if (idle_limit_ns(tc, scan) > tc->block.worker->now_ns) {
            block_set_timer(&tc->block, idle_limit_ns(tc, scan));
            return;
        }
        close_scan(tc, scan);
    }
}

void scans_forget_all(struct tc *tc)
{
    struct scan *scan, *next;
    HASH_ITER (hh, tc->scans.by_name, scan, next)
        destroy(tc, scan);
}
