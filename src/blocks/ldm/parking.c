#include "blocks/ldm/parking.h"

#include <uthash.h>

#include "base/memory.h"
#include "blocks/ldm/branches.h"
#include "blocks/ldm/shares.h"

struct parked {
    struct waiter waiter;
    TAILQ_ENTRY(parked) in_line;
    size_t size;
    struct request request;
    uint8_t sections[];
};

struct line {
    UT_hash_handle hh;
    const struct connection *connection;
    bool is_behind_waiter; /* else it waits for the keyspace */
    TAILQ_HEAD(, parked) parked;
};

static struct line *find_line(const struct ldm *ldm, const struct connection *connection)
{
    struct line *line;
    HASH_FIND_PTR(ldm->lines, &connection, line);
    return line;
}

static struct line *line_for(struct ldm *ldm, const struct connection *connection)
{
    struct line *line = find_line(ldm, connection);
    if (!line) {
        line = memory_need(sizeof *line);
        line->connection = connection;
        TAILQ_INIT(&line->parked);
        HASH_ADD_PTR(ldm->lines, connection, line);
    }
    return line;
}

static bool is_plan(const struct request *request)
{
    return request->kind == SIGNAL_PLAN_REQUEST;
}

static bool is_in_transaction(const struct request *request)
{
    return request->flags & REQUEST_IN_TRANSACTION;
}

static void refuse(struct ldm *ldm, const struct request *request, int status)
{
    if (is_plan(request)) {
        plan_finish(request->plan, &ldm->outbox, status, 0);
        return;
    }
    if (is_in_transaction(request))
        branches_report_operation(ldm, request, status);
    outbox_refuse(&ldm->outbox, request, status);
}

/* NULL, with the request refused, if the pool is full. A plan keeps its sections where they are. */
static struct parked *park(struct ldm *ldm, const struct request *request)
{
    size_t size = sizeof(struct parked) + request->key_length + request->value_length;
    bool has_quota = ldm->parked_count < PARKED_MAX && quota_take(&ldm->pipeline->buffers.input, size);
    struct parked *parked = has_quota ? memory_try(size) : NULL;
    if (!parked) {
        quota_give(&ldm->pipeline->buffers.input, has_quota ? size : 0);
        refuse(ldm, request, BATON_TOO_MANY_OPERATIONS);
        return NULL;
    }
    ldm->parked_count++;
    *parked = (struct parked){.size = size, .request = *request};
    if (is_plan(request)) {
        outbox_return_credit(&ldm->outbox, &request->plan->request);
        return parked;
    }
    bytes_copy(bytes_copy(parked->sections, request_key(request)), request_value(request));
    parked->request.key = parked->sections;
    parked->request.value_gap = 0;
    outbox_detach(&ldm->outbox, &parked->request);
    return parked;
}

static void unpark(struct ldm *ldm, struct parked *parked)
{
    if (!parked)
        return;
    ldm->parked_count--;
    quota_give(&ldm->pipeline->buffers.input, parked->size);
    free(parked);
}

static enum lock_mode mode_for(const struct request *request)
{
    if (operation_has(request, OPERATION_WRITES) || (request->flags & REQUEST_LOCKS_EXCLUSIVE))
        return LOCK_EXCLUSIVE;
    return request->flags & REQUEST_LOCKS_SHARED ? LOCK_SHARED : LOCK_PEEK;
}

static void serve(struct ldm *ldm, const struct request *request, const struct claim *claim)
{
    bool writes = operation_has(request, OPERATION_WRITES);
    /* Large replies that nobody will get are not worth the copying. */
    if (!writes && connection_is_dropped(request->connection)) {
        refuse(ldm, request, BATON_BUFFERS_FULL);
        return;
    }
    bool is_exclusive_holder = claim && claim->owner && claim->mode >= LOCK_EXCLUSIVE;
    int status = ldm_run(ldm, request, is_exclusive_holder ? claim->lock : NULL);
    if (!is_in_transaction(request))
        return;
    /* An uncommitted row that it has replaced is retired like any other. */
    ldm->has_written |= writes;
    branches_report_operation(ldm, request, status == BATON_NO_SUCH_ROW && !writes ? BATON_OK : status);
}

/* A claim that has no owner, or only peeked, ends with the operation. */
static void run(struct ldm *ldm, const struct request *request, struct claim *claim)
{
    serve(ldm, request, claim);
    if (claim && (!claim->owner || claim->mode == LOCK_PEEK))
        locks_release(&ldm->locks, claim);
}

static void advance_line(struct ldm *ldm, struct line *line);

static void resume_parked(struct ldm *ldm, struct waiter *waiter, struct claim *granted)
{
    struct parked *parked = CONTAINER_OF(waiter, struct parked, waiter);
    const struct connection *connection = parked->request.connection;
    bool heads_line = parked->request.dialect != DIALECT_NATIVE;
    if (granted)
        run(ldm, &parked->request, granted);
    else
        refuse(ldm, &parked->request, BATON_LOCK_TIMEOUT);
    unpark(ldm, parked);
    if (heads_line)
        advance_line(ldm, find_line(ldm, connection));
}

/* `parked` is the request's own record, if it has one already. True if it now waits for a lock. */
static bool start_key_request(struct ldm *ldm, const struct request *request, struct parked *parked)
{
    struct lock_wish wish = {.name = {request->table, request->hash, request_key(request)},
                             .mode = mode_for(request),
                             .owner = is_in_transaction(request) ? branches_enter(ldm, request->transaction)
                                                                 : NULL,
                             .socket = request->connection};
    struct claim *claim = NULL;
    bool needs_claim = wish.owner || !locks_allow(&ldm->locks, &wish);
    if (needs_claim && !(claim = locks_claim(&ldm->locks, &wish))) {
        refuse(ldm, request, BATON_TOO_MANY_OPERATIONS);
    } else if (!claim || claim->is_granted) {
        run(ldm, request, claim);
    } else if (parked || (parked = park(ldm, request))) {
        parked->waiter.resume = resume_parked;
        waiter_start(ldm, &parked->waiter, claim);
        return true;
    } else {
        locks_release(&ldm->locks, claim);
    }
    unpark(ldm, parked);
    return false;
}

/* True if the connection's later requests must wait for this one. */
static bool start(struct ldm *ldm, const struct request *request, struct parked *parked)
{
    bool is_ordered = request->dialect != DIALECT_NATIVE;
    if (!is_plan(request))
        return start_key_request(ldm, request, parked) && is_ordered;
    struct plan *plan = request->plan;
    unpark(ldm, parked);
    return !shares_run_in_one_trip(ldm, plan);
}

/* A waiting FLUSHALL keeps out only new transactions: single operations can't starve it. */
static bool is_kept_out(const struct ldm *ldm, const struct request *request)
{
    if (is_in_transaction(request))
        return !keyspace_allows(&ldm->keyspace, KEYSPACE_SHARE) && !branches_has(ldm, request->transaction);
    return !is_plan(request) && ldm->keyspace.holders[KEYSPACE_EXCLUSIVE] > 0;
}

/* A transaction that is under way passes its line, so none of its operations may be left there. */
static bool may_interrupt(const struct ldm *ldm, const struct request *next)
{
    return next->dialect != DIALECT_NATIVE || !ldm->branches;
}

static void advance_line(struct ldm *ldm, struct line *line)
{
    line->is_behind_waiter = false;
    for (struct parked *parked = TAILQ_FIRST(&line->parked), *next; parked; parked = next) {
        if (is_kept_out(ldm, &parked->request))
            return;
        next = TAILQ_NEXT(parked, in_line);
        TAILQ_REMOVE(&line->parked, parked, in_line);
        line->is_behind_waiter = start(ldm, &parked->request, parked);
        if (line->is_behind_waiter)
            return;
        if (next && ldm->block.worker->is_overdue && may_interrupt(ldm, &next->request)) {
            /* The next slice takes up the lines again. */
            ldm->keyspace.has_changed = true;
            return;
        }
    }
    HASH_DEL(ldm->lines, line);
    free(line);
}

OFF_PATH void parking_admit(struct ldm *ldm, const struct request *request)
{
    const struct connection *connection = request->connection;
    /* A transaction that is under way here passes the line: the keyspace may be waiting for its end. */
    bool is_under_way = is_in_transaction(request) && branches_has(ldm, request->transaction);
    if (is_under_way || (!find_line(ldm, connection) && !is_kept_out(ldm, request))) {
        if (start(ldm, request, NULL))
            line_for(ldm, connection)->is_behind_waiter = true;
        return;
    }
    struct parked *parked = park(ldm, request);
    if (parked) {
        struct line *line = line_for(ldm, connection);
        TAILQ_INSERT_TAIL(&line->parked, parked, in_line);
    }
}

void parking_on_plan_done(struct ldm *ldm, const struct connection *connection)
{
    struct line *line = find_line(ldm, connection);
    if (line)
        advance_line(ldm, line);
}

void parking_resume_lines(struct ldm *ldm)
{
    struct line *line, *next;
    HASH_ITER (hh, ldm->lines, line, next)
        if (!line->is_behind_waiter)
            advance_line(ldm, line);
}

static void cancel(struct ldm *ldm, struct parked *parked)
{
    refuse(ldm, &parked->request, BATON_TRANSACTION_ABORTED);
    unpark(ldm, parked);
}

void parking_cancel_waiter(struct ldm *ldm, struct waiter *waiter)
{
    waiter_cancel(ldm, waiter);
    cancel(ldm, CONTAINER_OF(waiter, struct parked, waiter));
}

void parking_cancel_in_line(struct ldm *ldm, const struct connection *connection,
                            const struct transaction *transaction)
{
    struct line *line = find_line(ldm, connection);
    if (!line)
        return;
    for (struct parked *parked = TAILQ_FIRST(&line->parked), *next; parked; parked = next) {
        next = TAILQ_NEXT(parked, in_line);
        if (is_in_transaction(&parked->request) && parked->request.transaction == transaction) {
            TAILQ_REMOVE(&line->parked, parked, in_line);
            cancel(ldm, parked);
        }
    }
    /* What is left of the line may be free to go. */
    ldm->keyspace.has_changed = true;
}
