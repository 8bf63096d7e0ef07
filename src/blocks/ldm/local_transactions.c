#include "blocks/ldm/local_transactions.h"

#include <uthash.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/access.h"
#include "commands/index_room.h"

struct local_transaction {
    UT_hash_handle hh;
    const struct transaction *name;
    struct lock_owner locks;
    bool uses_kv;
};

static struct local_transaction *find(const struct ldm *ldm, const struct transaction *name)
{
    struct local_transaction *transaction;
    HASH_FIND_PTR(ldm->transactions, &name, transaction);
    return transaction;
}

struct lock_owner *local_transactions_enter(struct ldm *ldm, const struct request *request)
{
    struct local_transaction *transaction = find(ldm, request->transaction);
    if (!transaction) {
        transaction = memory_need(sizeof *transaction);
        transaction->name = request->transaction;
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

int64_t local_transactions_redo_bytes(const struct ldm *ldm, const struct lock *lock)
{
    const struct fragment *fragment =
        ldm->keyspace.redo && lock && lock->has_pending ? fragment_of(ldm, lock) : NULL;
    if (!fragment || fragment->is_temporary)
        return 0;
    return (int64_t)(RECORD_HEADER_BYTES + lock->entry.name.key.length +
                     (lock->pending ? lock->pending->value_length : 0));
}

void local_transactions_report(struct ldm *ldm, const struct request *request,
                               struct transaction_signal outcome)
{
    outcome.kind = SIGNAL_OPERATION_DONE;
    outcome.transaction = request->transaction;
    *(struct transaction_signal *)block_post(&ldm->block, request->connection->tc) = outcome;
}

static bool has_change(const struct claim *claim)
{
    return claim->is_granted && claim->mode == LOCK_EXCLUSIVE && claim->lock->has_pending;
}

static int prepare_change(struct ldm *ldm, struct lock *lock)
{
    const struct fragment *fragment = fragment_of(ldm, lock);
    if (!fragment)
        return BATON_TABLE_CHANGED;
    struct access access;
    if (index_room_is_outdated(lock, fragment) && access_locate(&access, &ldm->keyspace, &lock->entry.name) &&
        !index_room_take(lock, &access.cursor, lock->pending))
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
        if (has_change(claim) && access_locate(&access, &ldm->keyspace, &claim->lock->entry.name)) {
            index_room_give_back(claim->lock, &ldm->pipeline->store);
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
    local_transactions_report(ldm, &waiter->request,
                              (struct transaction_signal){.status = BATON_TRANSACTION_ABORTED});
    outbox_refuse(&ldm->outbox, &waiter->request, BATON_TRANSACTION_ABORTED);
    wait_queue_remove(&ldm->waits, waiter);
}

/* Returns the last epoch that the transaction has read from or written in. */
static uint64_t close_transaction(struct ldm *ldm, struct local_transaction *transaction)
{
    uint64_t epoch = 0;
    for (struct claim *claim = LIST_FIRST(&transaction->locks.claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        struct lock *lock = claim->lock;
        struct partition *partition = store_partition(&ldm->pipeline->store, lock->entry.name.hash);
        epoch = MAX(epoch, write_stamps_awaited(&partition->stamps, lock->entry.name.hash,
                                                ldm->keyspace.durable_epoch));
        if (has_change(claim)) {
            index_room_give_back(lock, &ldm->pipeline->store);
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
    struct local_transaction *transaction = find(ldm, signal->transaction);
    require(transaction);
    if (signal->kind == SIGNAL_PREPARE) {
        done.status = (uint16_t)prepare(ldm, transaction);
    } else if (signal->kind == SIGNAL_COMMIT) {
        done.status = (uint16_t)commit_alone(ldm, transaction);
    } else if (signal->kind == SIGNAL_COMMIT_PREPARED) {
        commit(ldm, transaction);
        /* tc raised it before it took the ticket. */
        write_fence_lower(ldm->keyspace.fence);
    }
    if (signal->kind != SIGNAL_PREPARE)
        done.epoch = close_transaction(ldm, transaction);
    *(struct transaction_signal *)block_post(&ldm->block, signal->from) = done;
}
