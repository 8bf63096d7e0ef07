#include "blocks/ldm/key_requests.h"

#include "blocks/ldm/local_transactions.h"
#include "blocks/ldm/news.h"
#include "commands/access.h"
#include "signals/prefetch.h"

/* The clock is read after this many operations, and after any that is heavy. */
enum { OPERATIONS_FOR_A_QUOTA_CHECK = 64 };
enum { LONG_REPLY_BYTES = 3 * CACHE_LINE_BYTES };
static_assert(OPERATIONS_FOR_A_QUOTA_CHECK % PREFETCH_GROUP == 0, "a check comes after a group");

static bool is_in_transaction(const struct request *request)
{
    return request->flags & REQUEST_IN_TRANSACTION;
}

/* Runs its command, and answers it unless that returns REDO_PENDING. `lock` is a transaction's exclusive one.
 */
static int run(struct ldm *runner, const struct request *request, struct lock *lock)
{
    struct keyspace *keyspace = &runner->keyspace;
    struct buffer *reply = outbox_begin(&runner->outbox, request);
    struct key_name name = request_key_name(request);
    struct call call = request_call(request);
    struct access access;
    int status = BATON_TABLE_CHANGED;
    if (likely(access_open(&access, keyspace, &name))) {
        if (request->flags & REQUEST_HAS_REDO_CLAIM)
            access.has_redo = true;
        access_note_use(&access, call.command);
        if (unlikely(lock))
            access_enter_transaction(&access, lock);
        status = call.command->run(&access, &call, reply);
    }
    if (unlikely(status == REDO_PENDING)) {
        outbox_cancel(&runner->outbox);
        news_spread(runner);
        return status;
    }
    if (request->flags & REQUEST_HAS_REDO_CLAIM)
        redo_take_claim(&runner->redo, request_redo_bytes(request));
    if (unlikely(keyspace->reference.row)) {
        outbox_append_reference(&runner->outbox, keyspace->reference.row, keyspace->reference.value,
                                keyspace->reference.at);
        keyspace->reference.row = NULL;
    }
    outbox_end(&runner->outbox, request, status, access_awaited_epoch(&access));
    struct tally *tally = keyspace->tally;
    counter_add(&tally->operations, 1);
    counter_add(&tally->ldm_reads, !(call.command->traits & COMMAND_WRITES));
    bool is_heavy =
        (request->value_length | runner->outbox.last_length) >= HEAVY_BYTES || keyspace->was_heavy;
    if (unlikely(is_heavy || stopwatch_is_due(&runner->stopwatch))) {
        keyspace->was_heavy = false;
        evictor_answer_alarm(runner);
        stopwatch_count_key_request(&runner->stopwatch, request, is_heavy);
    }
    news_spread(runner);
    return status;
}

static void refuse(struct ldm *runner, const struct request *request, int status)
{
    if (request->flags & REQUEST_HAS_REDO_CLAIM)
        redo_take_claim(&runner->redo, request_redo_bytes(request));
    if (is_in_transaction(request))
        local_transactions_report(runner, request, (struct transaction_signal){.status = (uint16_t)status});
    outbox_refuse(&runner->outbox, request, status);
}

static struct lock_wish wish_of(const struct request *request)
{
    enum lock_mode mode = request->flags & REQUEST_LOCKS_SHARED ? LOCK_SHARED : LOCK_PEEK;
    if (request_has(request, COMMAND_WRITES) || (request->flags & REQUEST_LOCKS_EXCLUSIVE))
        mode = LOCK_EXCLUSIVE;
    return (struct lock_wish){.name = request_key_name(request), .mode = mode, .socket = request->connection};
}

static void run_in_transaction(struct ldm *ldm, const struct request *request, struct claim *claim)
{
    struct lock *lock = claim->mode == LOCK_EXCLUSIVE ? claim->lock : NULL;
    int64_t redo_bytes_before = local_transactions_redo_bytes(ldm, lock);
    bool is_new_lock = claim->mode != LOCK_PEEK && !claim->is_counted;
    claim->is_counted = true;
    int status = run(ldm, request, lock);
    bool is_harmless = status == BATON_NO_SUCH_ROW && !request_has(request, COMMAND_WRITES);
    int64_t redo_bytes = local_transactions_redo_bytes(ldm, lock);
    local_transactions_report(
        ldm, request,
        (struct transaction_signal){.status = (uint16_t)(is_harmless ? BATON_OK : status),
                                    .has_new_lock = is_new_lock,
                                    .grows = redo_bytes && lock && lock->pending,
                                    .added_redo_bytes = redo_bytes - redo_bytes_before});
}

/* For a write that logs more than recv could know. It keeps the key meanwhile, so that its socket's later
 * operations stay behind it. It waits for nobody's request, so it keeps its credit and its buffer too. */
OFF_PATH static bool wait_for_redo(struct ldm *runner, struct ldm *ldm, const struct request *request,
                                   struct claim **claim, struct waiter *waiter)
{
    struct lock_wish wish = wish_of(request);
    if ((!*claim && !(*claim = locks_claim(&ldm->locks, &wish))) ||
        (!waiter && !(waiter = wait_queue_add(&ldm->waits, request, NULL, 0)))) {
        refuse(runner, request, BATON_TOO_MANY_OPERATIONS);
        return false;
    }
    waiter->claim = *claim;
    wait_queue_wait(&ldm->waits, waiter, WAIT_FOR_REDO, 0);
    durability_ask_for_space(&ldm->pipeline->durability, &runner->block, ldm->pipeline->lasting.log);
    return true;
}

/* The request has its lock, or needs none. A claim that has no owner, or only peeked, ends with it. True if
 * it waits again. */
static bool finish(struct ldm *runner, struct ldm *owner, const struct request *request, struct claim *claim,
                   struct waiter *waiter)
{
    /* Large replies that nobody will get are not worth the copying. */
    if (!request_has(request, COMMAND_WRITES) && connection_is_dropped(request->connection))
        refuse(runner, request, BATON_BUFFERS_FULL);
    else if (is_in_transaction(request))
        run_in_transaction(owner, request, claim);
    else if (run(runner, request, NULL) == REDO_PENDING &&
             wait_for_redo(runner, owner, request, &claim, waiter))
        return true;
    if (claim && (!claim->owner || claim->mode == LOCK_PEEK))
        locks_release(&owner->locks, claim);
    return false;
}

/* Its connection has nothing before it here. `waiter` is its own, if it has one. True if it waits. */
static bool start(struct ldm *runner, struct ldm *owner, const struct request *request, struct waiter *waiter)
{
    struct lock_wish wish = wish_of(request);
    if (is_in_transaction(request))
        wish.owner = local_transactions_enter(owner, request);
    else if (locks_allow(&owner->locks, &wish))
        return finish(runner, owner, request, NULL, waiter);

    struct claim *claim = locks_claim(&owner->locks, &wish);
    if (claim && claim->is_granted)
        return finish(runner, owner, request, claim, waiter);
    bool is_deadlock = claim && locks_closes_cycle(claim);
    if (!claim || is_deadlock ||
        (!waiter && !(waiter = wait_queue_add(&owner->waits, request, &runner->outbox, 0)))) {
        if (claim)
            locks_release(&owner->locks, claim);
        refuse(runner, request, is_deadlock ? BATON_LOCK_TIMEOUT : BATON_TOO_MANY_OPERATIONS);
        return false;
    }
    counter_add(&runner->keyspace.tally->lock_waits, 1);
    claim->waiter = waiter;
    waiter->claim = claim;
    waiter->missing_claims = 1;
    wait_queue_wait(&owner->waits, waiter, WAIT_FOR_LOCKS,
                    wait_queue_due_ns(&owner->waits, runner->block.worker->now_ns));
    return true;
}

OFF_PATH static void admit_with_care(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (request->dialect == DIALECT_NATIVE || !wait_queue_holds(&owner->waits, request->connection))
        start(runner, owner, request, NULL);
    else if (!wait_queue_add(&owner->waits, request, &runner->outbox, 0))
        refuse(runner, request, BATON_TOO_MANY_OPERATIONS);
}

/* Another key's lock, or another connection's wait, costs a request one look. */
static bool is_clear(const struct ldm *owner, const struct request *request)
{
    if (likely(owner->locks.table.count == 0 && !owner->waits.held))
        return !is_in_transaction(request);
    struct key_name name = request_key_name(request);
    return !is_in_transaction(request) && !key_table_find(&owner->locks.table, &name) &&
           atomic_load_explicit(&request->connection->hold_count, memory_order_relaxed) == 0;
}

static void admit(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (unlikely(!is_clear(owner, request) || run(runner, request, NULL) == REDO_PENDING))
        admit_with_care(runner, owner, request);
}

void key_requests_admit(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (unlikely(connection_is_dropped(request->connection)))
        admit_with_care(runner, owner, request);
    else
        admit(runner, owner, request);
}

HOT_LOOP size_t key_requests_serve(struct ldm *ldm, const struct request *requests, size_t count)
{
    if (unlikely(connection_is_dropped(requests->connection))) {
        admit_with_care(ldm, ldm, requests);
        return 1;
    }
    struct worker *worker = ldm->block.worker;
    struct prefetcher prefetcher = prefetcher_start(ldm->pipeline, requests, count);
    size_t done = 0;
    while (done < count && !worker->is_overdue) {
        prefetcher_advance(&prefetcher, done);
        size_t end = MIN(done + PREFETCH_GROUP, count);
        bool reads_long_rows = ldm->outbox.last_length > LONG_REPLY_BYTES;
        do {
            if (unlikely(reads_long_rows))
                prefetcher_fetch_whole_row(&prefetcher, done + 1);
            admit(ldm, ldm, &requests[done++]);
        } while (done < end && !worker->is_overdue);
        if (done % OPERATIONS_FOR_A_QUOTA_CHECK == 0 && done < count)
            stopwatch_read(&ldm->stopwatch);
    }
    return done;
}

void key_requests_resume(struct ldm *ldm, struct waiter *waiter)
{
    const struct request *request = &waiter->request;
    bool waits = false;
    if (waiter->missing_claims) {
        locks_release(&ldm->locks, waiter->claim);
        refuse(ldm, request, BATON_LOCK_TIMEOUT);
    } else {
        waits = waiter->claim ? finish(ldm, ldm, request, waiter->claim, waiter)
                              : start(ldm, ldm, request, waiter);
    }
    if (!waits)
        wait_queue_remove(&ldm->waits, waiter);
}
