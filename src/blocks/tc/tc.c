#include "blocks/tc/tc.h"

#include "base/memory.h"
#include "blocks/query/query.h"
#include "blocks/tc/plans.h"
#include "blocks/tc/transactions.h"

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
    bool is_for_reader = key_classes_has(&routing->reader_keys, class) || query_may_serve(request);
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

/* An operation that is a transaction of its own leaves nothing here: the block that serves it answers the
 * client. */
static size_t on_key_requests(struct tc *tc, const struct request *requests, size_t count)
{
    size_t i = 0;
    for (; i < count && requests[i].kind == SIGNAL_KEY_REQUEST; i++) {
        const struct request *request = &requests[i];
        struct block *owner = pipeline_owner(tc->pipeline, request->hash);
        if (likely(!(request->flags & (REQUEST_IN_TRANSACTION | REQUEST_IN_BURST))))
            *(struct request *)block_post(&tc->block, owner) = *request;
        else if (request->flags & REQUEST_IN_BURST)
            route_in_burst(tc, request, owner);
        else
            transactions_on_operation(tc, request, owner);
    }
    return i;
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
    switch (signals->kind) {
    case SIGNAL_KEY_REQUEST:
        return on_key_requests(tc, signal, count);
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
    case SIGNAL_PLAN_REQUEST:
        plans_on_request(tc, signal);
        break;
    case SIGNAL_PLAN_NEEDS_LOCKS:
        plans_on_needs_locks(tc, signal);
        break;
    case SIGNAL_PLAN_PHASE_DONE:
        plans_on_phase_done(tc, signal);
        break;
    case SIGNAL_SCAN_REQUEST:
        scans_on_request(tc, signal);
        break;
    case SIGNAL_SCAN_FILLED:
        scans_on_filled(tc, signal);
        break;
    default:
        fail_fast("tc got the signal %s", signal_name(signals->kind));
    }
    return 1;
}

static void tc_on_timer(struct block *block)
{
    transactions_on_timer(tc_of(block));
    scans_on_timer(tc_of(block));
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
    outbox_init(&tc->outbox, &tc->block);
    TAILQ_INIT(&tc->idle);
    scans_init(&tc->scans);
    return &tc->block;
}

void tc_destroy(struct block *block)
{
    transactions_forget_all(tc_of(block));
    block_destroy(block);
    free(tc_of(block));
}
