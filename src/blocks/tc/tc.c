#include "blocks/tc/tc.h"

#include "base/memory.h"
#include "base/progress.h"
#include "blocks/tc/index_jobs.h"
#include "blocks/tc/task_order.h"
#include "blocks/tc/transactions.h"
#include "signals/batch.h"

/* Reads stay with the ldm, which has the rows in its cache, unless it is this much busier than a query
 * thread. */
enum { QUERY_MARGIN_PER_MILLE = 50 };

static struct block *choose_reader(struct tc *tc, const struct block *owner)
{
    const struct shape *shape = tc->pipeline->shape;
    struct block *reader = NULL;
    unsigned least_load = worker_load_of(tc->block.worker, owner->home);
    for (unsigned i = 0; i < shape->counts[BLOCK_QUERY]; i++) {
        struct block *query = shape->blocks[BLOCK_QUERY][i];
        unsigned load = worker_load_of(tc->block.worker, query->home) + QUERY_MARGIN_PER_MILLE;
        if (load < least_load) {
            reader = query;
            least_load = load;
        }
    }
    return reader;
}

static void start_burst(struct tc *tc, struct connection_routing *routing, const struct block *owner)
{
    routing->reader = choose_reader(tc, owner);
    routing->has_used_reader = false;
    routing->direct_keys = routing->reader_keys = (struct key_classes){0};
}

static bool goes_to_reader(struct connection_routing *routing, const struct request *request)
{
    unsigned class = burst_class_of(request);
    if (!routing->reader || key_classes_has(&routing->direct_keys, class))
        return false;
    bool is_for_reader = key_classes_has(&routing->reader_keys, class) || burst_may_go_to_query(request);
    key_classes_add(is_for_reader ? &routing->reader_keys : &routing->direct_keys, class);
    return is_for_reader;
}

static void route_in_burst(struct tc *tc, const struct request *request, struct block *owner)
{
    struct connection_routing *routing = &request->connection->routing;
    if (request->flags & REQUEST_STARTS_BURST)
        start_burst(tc, routing, owner);
    bool is_for_reader = goes_to_reader(routing, request);
    struct request *routed = block_post(&tc->block, is_for_reader ? routing->reader : owner);
    *routed = *request;
    if (is_for_reader && !routing->has_used_reader) {
        routed->flags |= REQUEST_STARTS_BURST;
        routing->has_used_reader = true;
    }
}

void tc_add_obstacle(struct tc *tc)
{
    atomic_fetch_add(&tc->pipeline->admission.obstacles, 1);
    tc_follow_tickets(tc);
}

static bool is_in_open_batch(const struct tc *tc, const struct connection *connection)
{
    return tc->gathered.length && connection->routing.batch_number == tc->batch_number;
}

static void close_batch(struct tc *tc)
{
    batch_post(&tc->block, &tc->follower, tc->pipeline, (const struct request *)(void *)tc->gathered.data,
               tc->gathered.length / sizeof(struct request));
    buffer_clear(&tc->gathered);
    tc->batch_number++;
    tc_follow_tickets(tc);
}

/* The batch takes all of the connection's requests up to its last task, so that they keep their order without
 * a ticket each. Returns how many that is. */
static size_t gather(struct tc *tc, const struct request *requests, size_t count)
{
    size_t taken = 0;
    for (size_t i = 0;
         i < count && request_is_on_keys(&requests[i]) && requests[i].connection == requests->connection;
         i++) {
        if (requests[i].kind == SIGNAL_TASK_REQUEST)
            taken = i + 1;
    }
    buffer_append_needed(&tc->gathered, bytes_of(requests, taken * sizeof *requests));
    requests->connection->routing.batch_number = tc->batch_number;
    return taken;
}

static struct connection_routing *routing_of(const struct request *request)
{
    struct connection_routing *routing = &request->connection->routing;
    if (request->follows_nothing)
        routing->unticketed = (struct unticketed_requests){0};
    return routing;
}

/* A task on one ldm's keys needs no ticket, unless its connection's neighbouring requests do. */
static size_t route_tasks(struct tc *tc, const struct request *requests, size_t count)
{
    struct block *owner = task_sole_owner(requests->task, tc->pipeline);
    if (tc->has_several_ldms) {
        struct connection_routing *routing = routing_of(requests);
        bool is_followed =
            count > 1 && request_is_on_keys(&requests[1]) && requests[1].connection == requests->connection;
        if (!owner || is_followed || is_in_open_batch(tc, requests->connection) ||
            !task_order_is_kept_by(routing, owner)) {
            task_order_ticket_earlier(tc, routing);
            return gather(tc, requests, count);
        }
        routing->unticketed = (struct unticketed_requests){.ldm = owner, .has_task = true};
    }
    *(struct request *)block_post(&tc->block, owner) = *requests;
    return 1;
}

static bool is_plain(const struct request *request)
{
    return request->kind == SIGNAL_KEY_REQUEST &&
           !(request->flags & (REQUEST_IN_TRANSACTION | REQUEST_IN_BURST));
}

/* `transaction` has admitted it, or is NULL for a scan or a lookup that is in none. */
static void start_operation(struct tc *tc, struct transaction *transaction, const struct request *request,
                            bool runs_alone)
{
    if (likely(!runs_alone))
        transactions_forward(tc, transaction, request);
    else if (request->kind == SIGNAL_SCAN_REQUEST)
        scans_on_request(tc, transaction, request);
    else
        index_jobs_start(tc, transaction, request);
}

static void on_operation(struct tc *tc, const struct request *request)
{
    bool runs_alone =
        request->kind != SIGNAL_KEY_REQUEST ||
        (request_has(request, COMMAND_WRITES) &&
         atomic_load(&tc->pipeline->table_names.has_unique_index[request->table % TABLE_SLOTS]));
    struct transaction *transaction = NULL;
    if (!(request->flags & REQUEST_IN_TRANSACTION) ||
        (transaction = transactions_admit(tc, request, runs_alone)))
        start_operation(tc, transaction, request, runs_alone);
}

static void start_ready_operations(struct tc *tc)
{
    for (struct operation_start start; transactions_take_ready(tc, &start); progress_show())
        start_operation(tc, start.transaction, &start.request, start.runs_alone);
}

/* An operation that is a transaction of its own leaves nothing here: the block that serves it answers the
 * client. */
static void route_key_request(struct tc *tc, const struct request *request)
{
    struct block *owner = pipeline_owner(tc->pipeline, request->hash);
    if (tc->has_several_ldms && request->dialect != DIALECT_NATIVE) {
        if (unlikely(is_in_open_batch(tc, request->connection)))
            close_batch(tc);
        task_order_note(tc, routing_of(request), owner);
    }
    if (likely(is_plain(request)))
        *(struct request *)block_post(&tc->block, owner) = *request;
    else if (request->flags & REQUEST_IN_BURST)
        route_in_burst(tc, request, owner);
    else
        on_operation(tc, request);
}

/* With one ldm there is nothing to decide for these. */
static size_t forward_plain(struct tc *tc, const struct request *requests, size_t count)
{
    size_t plain = 0;
    while (plain < count && is_plain(&requests[plain]))
        plain++;
    if (plain)
        block_forward(&tc->block, pipeline_owner(tc->pipeline, requests->hash), requests, plain);
    return plain;
}

static size_t route(struct tc *tc, const struct request *requests, size_t count)
{
    size_t done = tc->has_several_ldms ? 0 : forward_plain(tc, requests, count);
    while (done < count && request_is_on_keys(&requests[done])) {
        if (likely(requests[done].kind == SIGNAL_KEY_REQUEST))
            route_key_request(tc, &requests[done++]);
        else
            done += route_tasks(tc, requests + done, count - done);
    }
    if (tc->gathered.length)
        close_batch(tc);
    return done;
}

static size_t route_quick_lookups(struct tc *tc, const struct request *lookups, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(struct request *)block_post(&tc->block, pipeline_owner(tc->pipeline, lookups[i].hash)) = lookups[i];
    return count;
}

static void on_client_gone(struct tc *tc, const struct request *request)
{
    transactions_on_client_gone(tc, request->connection);
    scans_on_client_gone(tc, request->connection);
    outbox_reply(&tc->outbox, request, BATON_OK, bytes_of(NULL, 0), 0);
}

static size_t tc_execute(struct block *block, const struct signal *signals, size_t count)
{
    struct tc *tc = tc_of(block);
    const void *signal = signals;
    size_t done = 1;
    tc_follow_tickets(tc);
    switch (signals->kind) {
    case SIGNAL_KEY_REQUEST:
    case SIGNAL_TASK_REQUEST:
        return route(tc, signal, count);
    case SIGNAL_END_REQUEST:
        transactions_on_end_request(tc, signal);
        break;
    case SIGNAL_OPERATION_DONE:
        transactions_on_operation_done(tc, signal);
        break;
    case SIGNAL_PHASE_DONE:
        transactions_on_phase_done(tc, signal);
        break;
    case SIGNAL_CLIENT_GONE:
        on_client_gone(tc, signal);
        break;
    case SIGNAL_SPACE_ALLOCATED:
        transactions_on_redo_space(tc);
        break;
    case SIGNAL_SCAN_REQUEST:
    case SIGNAL_LOOKUP_REQUEST:
        on_operation(tc, signal);
        break;
    case SIGNAL_QUICK_LOOKUP:
        return route_quick_lookups(tc, signal, signal_run_length(signals, count));
    case SIGNAL_INDEX_STEP_DONE:
        done = signal_run_length(signals, count);
        index_jobs_on_steps_done(tc, signals, done);
        break;
    case SIGNAL_SCAN_FILLED:
        scans_on_filled(tc, signal);
        break;
    default:
        fail_fast("tc got the signal %s", signal_name(signals->kind));
    }
    start_ready_operations(tc);
    return done;
}

static void tc_on_timer(struct block *block)
{
    transactions_on_timer(tc_of(block));
    scans_on_timer(tc_of(block));
    tc_follow_tickets(tc_of(block));
    start_ready_operations(tc_of(block));
}

static void tc_before_flush(struct block *block)
{
    outbox_seal(&tc_of(block)->outbox);
}

struct block *tc_create(struct pipeline *pipeline, unsigned id, unsigned index)
{
    static const struct block_class class = {
        .type = BLOCK_TC, .execute = tc_execute, .on_timer = tc_on_timer, .before_flush = tc_before_flush};
    struct tc *tc = memory_need_aligned(sizeof *tc);
    block_init(&tc->block, &class, id, index);
    tc->pipeline = pipeline;
    outbox_init(&tc->outbox, &tc->block, &pipeline->tallies);
    ticket_follower_init(&tc->follower, &pipeline->shape->tickets);
    tc->has_several_ldms = pipeline->shape->counts[BLOCK_LDM] > 1;
    tc->batch_number = 1;
    TAILQ_INIT(&tc->idle);
    TAILQ_INIT(&tc->ready);
    STAILQ_INIT(&tc->lacking_redo);
    scans_init(&tc->scans);
    return &tc->block;
}

void tc_destroy(struct block *block)
{
    transactions_forget_all(tc_of(block));
    ticket_follower_destroy(&tc_of(block)->follower);
    buffer_free(&tc_of(block)->gathered);
    block_destroy(block);
    free(tc_of(block));
}
