#include "blocks/ldm/local_transactions.h"

#include <uthash.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/access.h"
#include "commands/index_reserve.h"

struct local_transaction {
    UT_hash_handle hh;
    const void *name;
    struct lock_owner locks;
    struct pending_rows pending;
    bool uses_kv;
};

static struct local_transaction *find(const struct ldm *ldm, const void *name)
{
    struct local_transaction *transaction;
    HASH_FIND_PTR(ldm->transactions, &name, transaction);
    return transaction;
}

struct pending_rows *local_transactions_pending_rows(const struct ldm *ldm, const void *name)
{
    struct local_transaction *transaction = name ? find(ldm, name) : NULL;
    return transaction ? &transaction->pending : NULL;
}

struct lock_owner *local_transactions_enter(struct ldm *ldm, const struct request *request)
{
    bool is_step = request->kind == SIGNAL_INDEX_STEP;
    const void *name = is_step ? request->job->name : request->transaction;
    struct local_transaction *transaction = find(ldm, name);
    if (!transaction) {
        transaction = memory_need(sizeof *transaction);
        transaction->name = name;
        transaction->locks.is_lone = is_step && index_job_is_lone(request->job);
        transaction->pending =
            (struct pending_rows){&ldm->pipeline->store, &ldm->locks, &transaction->locks, {NULL}};
        HASH_ADD_PTR(ldm->transactions, name, transaction);
    }
    if (request->table == BATON_TABLE_KV && !transaction->uses_kv) {
        transaction->uses_kv = true;
        ldm->kv_transaction_count++;
    }
    return &transaction->locks;
}

/* NULL if the table has been dropped. */
static const struct fragment *fragment_of(const struct ldm *ldm, const struct lock *lock)
{
    return partition_fragment(store_partition(&ldm->pipeline->store, lock->entry.name.hash),
                              lock->entry.name.table);
}

/* What a commit would log for this exclusive lock, which may be NULL. */
static int64_t redo_bytes_of(const struct ldm *ldm, const struct lock *lock)
{
    const struct fragment *fragment =
        ldm->keyspace.redo && lock && lock->has_pending ? fragment_of(ldm, lock) : NULL;
    if (!fragment || fragment->is_temporary)
        return 0;
    return (int64_t)(RECORD_HEADER_BYTES + lock->entry.name.key.length +
                     (lock->pending ? lock->pending->value_length : 0));
}

static void forget_earlier(struct ldm *ldm, struct lock *lock)
{
    if (lock->earlier)
        partition_discard_row(store_partition(&ldm->pipeline->store, lock->entry.name.hash), lock->earlier);
    lock->earlier = NULL;
    lock->has_earlier = false;
}

static void tell_scans(const struct local_operation *operation)
{
    struct local_transaction *transaction =
        CONTAINER_OF(operation->claim->owner, struct local_transaction, locks);
    pending_rows_follow(&transaction->pending, operation->lock, operation->lock->earlier);
}

static void swap_versions(struct ldm *ldm, struct lock *lock)
{
    SWAP(lock->pending, lock->earlier);
    lock->has_pending = lock->had_pending;
    if (!lock->has_pending)
        index_reserve_give_back(lock, &ldm->pipeline->store);
}

void local_transactions_undo(struct ldm *ldm, const struct local_operation *operation)
{
    if (operation->lock->has_earlier)
        swap_versions(ldm, operation->lock);
    forget_earlier(ldm, operation->lock);
}

struct local_operation local_transactions_begin_operation(struct ldm *ldm, struct claim *claim, bool undoes)
{
    struct lock *lock = claim->mode == LOCK_EXCLUSIVE ? claim->lock : NULL;
    struct local_operation operation = {claim, lock, redo_bytes_of(ldm, lock)};
    if (lock && lock->has_earlier && undoes) {
        swap_versions(ldm, lock);
        tell_scans(&operation);
    }
    if (lock)
        forget_earlier(ldm, lock);
    return operation;
}

struct transaction_signal
local_transactions_end_operation(struct ldm *ldm, const struct local_operation *operation, bool may_be_undone)
{
    struct lock *lock = operation->lock;
    if (lock && lock->has_earlier)
        tell_scans(operation);
    if (lock && !may_be_undone)
        forget_earlier(ldm, lock);
    bool is_new_lock = operation->claim->mode != LOCK_PEEK && !operation->claim->is_counted;
    operation->claim->is_counted = true;
    int64_t redo_bytes = redo_bytes_of(ldm, lock);
    return (struct transaction_signal){.has_new_lock = is_new_lock,
                                       .grows = redo_bytes && lock && lock->pending,
                                       .added_changes =
                                           (int8_t)((redo_bytes > 0) - (operation->redo_bytes > 0)),
                                       .added_redo_bytes = redo_bytes - operation->redo_bytes};
}

void local_transactions_report(struct ldm *ldm, const struct request *request, int status,
                               struct transaction_signal outcome)
{
    outcome.kind = SIGNAL_OPERATION_DONE;
    outcome.transaction = request->transaction;
    outcome.status = request_fails_transaction(request, status, request_has(request, COMMAND_WRITES))
                         ? (uint16_t)status
                         : BATON_OK;
    *(struct transaction_signal *)block_post(&ldm->block, request->connection->tc) = outcome;
}

void local_transactions_refuse(struct ldm *ldm, const struct request *request, int status, uint64_t epoch)
{
    struct transaction_signal outcome = {.epoch = epoch};
    if (request->kind == SIGNAL_INDEX_STEP) {
        request->job->epoch = MAX(request->job->epoch, epoch);
        index_job_end_step(request->job, &ldm->block, status, outcome);
        return;
    }
    local_transactions_report(ldm, request, status, outcome);
    outbox_reply(&ldm->outbox, request, status, bytes_of(NULL, 0), epoch);
}

static bool has_change(const struct claim *claim)
{
    return claim->is_granted && claim->mode == LOCK_EXCLUSIVE && claim->lock->has_pending;
}

static int prepare_change(struct ldm *ldm, struct lock *lock)
{
    const struct fragment *fragment = fragment_of(ldm, lock);
    if (!fragment)
        return lock->is_of_an_entry ? BATON_OK : BATON_TABLE_CHANGED;
    struct access access;
    if (index_reserve_is_outdated(lock, fragment) &&
        access_locate(&access, &ldm->keyspace, &lock->entry.name) &&
        !index_reserve_take(lock, &access.cursor, lock->pending))
        return BATON_DATA_MEMORY_FULL;
    return BATON_OK;
}

/* The rows have their memory, and tc has claimed their redo. So what is left to check is their tables. */
static int prepare(struct ldm *ldm, const struct local_transaction *transaction)
{
    const struct claim *claim;
    LIST_FOREACH (claim, &transaction->locks.claims, in_owner) {
        int status = has_change(claim) ? prepare_change(ldm, claim->lock) : BATON_OK;
        if (status != BATON_OK)
            return status;
        progress_show();
    }
    return BATON_OK;
}

/* A table that was dropped since the prepare has taken the change with it. */
static void commit(struct ldm *ldm, const struct local_transaction *transaction)
{
    const struct claim *claim;
    LIST_FOREACH (claim, &transaction->locks.claims, in_owner) {
        struct access access;
        if (has_change(claim) && fragment_of(ldm, claim->lock) &&
            access_locate(&access, &ldm->keyspace, &claim->lock->entry.name)) {
            index_reserve_give_back(claim->lock, &ldm->pipeline->store);
            access_install(&access, claim->lock->pending);
            claim->lock->pending = NULL;
        }
        progress_show();
    }
}

static int commit_alone(struct ldm *ldm, const struct local_transaction *transaction)
{
    int status = prepare(ldm, transaction);
    if (status == BATON_OK) {
        write_fence_raise(ldm->keyspace.fence);
        commit(ldm, transaction);
        write_fence_lower(ldm->keyspace.fence);
    }
    return status;
}

static void cancel(struct ldm *ldm, struct waiter *waiter)
{
    local_transactions_refuse(ldm, &waiter->request, BATON_TRANSACTION_ABORTED, 0);
    wait_queue_remove(&ldm->waits, waiter);
}

/* Returns the last epoch that the transaction has read from or written in. */
static uint64_t close_transaction(struct ldm *ldm, struct local_transaction *transaction)
{
    uint64_t epoch = 0;
    pending_rows_destroy(&transaction->pending);
    for (struct claim *claim = LIST_FIRST(&transaction->locks.claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        struct lock *lock = claim->lock;
        struct partition *partition = store_partition(&ldm->pipeline->store, lock->entry.name.hash);
        epoch = MAX(epoch, write_stamps_awaited(&partition->stamps, lock->entry.name.hash,
                                                ldm->keyspace.durable_epoch));
        if (has_change(claim)) {
            forget_earlier(ldm, lock);
            index_reserve_give_back(lock, &ldm->pipeline->store);
            if (lock->pending)
                partition_discard_row(partition, lock->pending);
            lock->pending = NULL;
            lock->has_pending = false;
            ldm->keyspace.has_written = true;
        }
        if (!claim->is_granted)
            cancel(ldm, claim->waiter);
        locks_release(&ldm->locks, claim);
        progress_show();
    }
    if (transaction->uses_kv && --ldm->kv_transaction_count == 0)
        wait_queue_on_transactions_ended(&ldm->waits);
    HASH_DEL(ldm->transactions, transaction);
    free(transaction);
    return epoch;
}

void local_transactions_on_phase(struct ldm *ldm, const struct transaction_signal *signal)
{
    struct transaction_signal done = {.kind = SIGNAL_PHASE_DONE, .transaction = signal->transaction};
    struct local_transaction *transaction = find(ldm, signal->name);
    require(transaction);
    if (signal->kind == SIGNAL_PREPARE) {
        done.status = (uint16_t)prepare(ldm, transaction);
    } else if (signal->kind == SIGNAL_COMMIT) {
        done.status = (uint16_t)commit_alone(ldm, transaction);
    } else if (signal->kind == SIGNAL_COMMIT_PREPARED) {
        ldm->keyspace.order = signal->order;
        commit(ldm, transaction);
        ldm->keyspace.order = 0;
        /* tc raised it before it took the ticket. */
        write_fence_lower(ldm->keyspace.fence);
    }
    if (signal->kind != SIGNAL_PREPARE)
        done.epoch = close_transaction(ldm, transaction);
    *(struct transaction_signal *)block_post(&ldm->block, signal->from) = done;
}
