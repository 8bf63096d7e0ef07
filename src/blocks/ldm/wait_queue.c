#include "blocks/ldm/wait_queue.h"

#include <uthash.h>

#include "base/memory.h"

struct held_connection {
    UT_hash_handle hh;
    struct connection *connection;
    struct waiters waiters; /* all but the first wait for their turn */
};

void wait_queue_init(struct wait_queue *queue, struct pipeline *pipeline, struct locks *locks)
{
    *queue = (struct wait_queue){.pipeline = pipeline, .locks = locks};
    TAILQ_INIT(&queue->timed);
    TAILQ_INIT(&queue->for_redo);
    TAILQ_INIT(&queue->over);
}

static struct held_connection *find_held(const struct wait_queue *queue, const struct connection *connection)
{
    struct held_connection *held;
    HASH_FIND_PTR(queue->held, &connection, held);
    return held;
}

bool wait_queue_holds(const struct wait_queue *queue, const struct connection *connection)
{
    return find_held(queue, connection);
}

static void hold_connection(struct wait_queue *queue, struct waiter *waiter)
{
    struct connection *connection = waiter->request.connection;
    struct held_connection *held = find_held(queue, connection);
    if (held) {
        waiter->reason = WAIT_FOR_TURN;
    } else {
        held = memory_need(sizeof *held);
        held->connection = connection;
        TAILQ_INIT(&held->waiters);
        HASH_ADD_PTR(queue->held, connection, held);
        atomic_fetch_add(&connection->hold_count, 1);
    }
    waiter->held = held;
    TAILQ_INSERT_TAIL(&held->waiters, waiter, in_connection);
}

static bool is_obstacle(const struct waiter *waiter)
{
    return table_is_database(waiter->request.table);
}

struct waiter *wait_queue_add(struct wait_queue *queue, const struct request *request,
                              struct outbox *detaching, size_t extra_bytes)
{
    struct quota *memory = &queue->pipeline->buffers.input;
    size_t size = sizeof(struct waiter) + (detaching ? request_sections_length(request) : 0);
    if (queue->count == WAITERS_MAX || !quota_take(memory, size + extra_bytes))
        return NULL;
    struct waiter *waiter = memory_try(size);
    if (!waiter) {
        quota_give(memory, size + extra_bytes);
        return NULL;
    }
    *waiter = (struct waiter){.charged_bytes = size + extra_bytes, .request = *request};
    if (detaching) {
        request_copy_sections(&waiter->request, waiter->sections);
        outbox_detach(detaching, &waiter->request);
    }
    queue->count++;
    atomic_fetch_add(&queue->pipeline->admission.obstacles, is_obstacle(waiter));
    if (request->dialect != DIALECT_NATIVE)
        hold_connection(queue, waiter);
    return waiter;
}

static struct waiters *list_for(struct wait_queue *queue, enum wait_reason reason)
{
    if (reason == WAIT_FOR_LOCKS || reason == WAIT_FOR_TRANSACTIONS)
        return &queue->timed;
    if (reason == WAIT_FOR_REDO)
        return &queue->for_redo;
    return reason == WAIT_IS_OVER ? &queue->over : NULL;
}

/* Nearly all wait equally long, so the place of a new one is at the end, or close to it. */
void wait_queue_wait(struct wait_queue *queue, struct waiter *waiter, enum wait_reason reason,
                     uint64_t due_ns)
{
    struct waiters *old_list = list_for(queue, waiter->reason), *list = list_for(queue, reason);
    if (old_list)
        TAILQ_REMOVE(old_list, waiter, in_reason);
    queue->for_transactions_count +=
        (reason == WAIT_FOR_TRANSACTIONS) - (waiter->reason == WAIT_FOR_TRANSACTIONS);
    waiter->reason = reason;
    waiter->due_ns = list == &queue->timed ? due_ns : 0;
    if (!list)
        return;
    struct waiter *before = TAILQ_LAST(list, waiters);
    while (before && before->due_ns > waiter->due_ns)
        before = TAILQ_PREV(before, waiters, in_reason);
    if (before)
        TAILQ_INSERT_AFTER(list, before, waiter, in_reason);
    else
        TAILQ_INSERT_HEAD(list, waiter, in_reason);
}

static void end_wait(struct wait_queue *queue, struct waiter *waiter)
{
    wait_queue_wait(queue, waiter, WAIT_IS_OVER, 0);
}

static void leave_connection(struct wait_queue *queue, struct waiter *waiter)
{
    struct held_connection *held = waiter->held;
    TAILQ_REMOVE(&held->waiters, waiter, in_connection);
    struct waiter *first = TAILQ_FIRST(&held->waiters);
    if (first && first->reason == WAIT_FOR_TURN)
        end_wait(queue, first);
    if (first)
        return;
    atomic_fetch_sub(&held->connection->hold_count, 1);
    HASH_DEL(queue->held, held);
    free(held);
}

void wait_queue_remove(struct wait_queue *queue, struct waiter *waiter)
{
    wait_queue_wait(queue, waiter, WAIT_FOR_NOTHING, 0);
    for (struct claim *claim = LIST_FIRST(&waiter->locks.claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        locks_release(queue->locks, claim);
    }
    if (waiter->held)
        leave_connection(queue, waiter);
    queue->count--;
    atomic_fetch_sub(&queue->pipeline->admission.obstacles, is_obstacle(waiter));
    quota_give(&queue->pipeline->buffers.input, waiter->charged_bytes);
    free(waiter);
}

void wait_queue_on_redo_space(struct wait_queue *queue)
{
    while (!TAILQ_EMPTY(&queue->for_redo))
        end_wait(queue, TAILQ_FIRST(&queue->for_redo));
}

void wait_queue_on_transactions_ended(struct wait_queue *queue)
{
    for (struct waiter *waiter = TAILQ_FIRST(&queue->timed), *next; waiter && queue->for_transactions_count;
         waiter = next) {
        next = TAILQ_NEXT(waiter, in_reason);
        if (waiter->reason == WAIT_FOR_TRANSACTIONS)
            end_wait(queue, waiter);
    }
}

void wait_queue_time_out(struct wait_queue *queue, uint64_t now_ns)
{
    if (wait_queue_next_due_ns(queue) > now_ns)
        return;
    TAILQ_FIRST(&queue->timed)->has_timed_out = true;
    end_wait(queue, TAILQ_FIRST(&queue->timed));
}

void wait_queue_make_all_due(struct wait_queue *queue)
{
    struct waiter *waiter;
    TAILQ_FOREACH (waiter, &queue->timed, in_reason)
        waiter->due_ns = 0;
}

/* A claim is granted only when no other waiter is left to give, so a request on one key runs at once. */
struct waiter *wait_queue_next(struct wait_queue *queue)
{
    struct waiter *waiter = TAILQ_FIRST(&queue->over);
    for (struct claim *granted; !waiter;) {
        if (!(waiter = locks_grant_next(queue->locks, &granted)))
            return NULL;
        waiter->claim = granted;
        if (--waiter->missing_claims > 0 || waiter->reason != WAIT_FOR_LOCKS)
            waiter = NULL;
    }
    wait_queue_wait(queue, waiter, WAIT_FOR_NOTHING, 0);
    return waiter;
}
