#include "blocks/ldm/branches.h"

#include <uthash.h>

#include "base/memory.h"
#include "blocks/durable/redo.h"
#include "blocks/ldm/parking.h"

struct branch {
    UT_hash_handle hh;
    const struct transaction *transaction;
    struct lock_owner locks;
    bool is_prepared;
    uint64_t pinned_epoch;
};

static struct branch *find(const struct ldm *ldm, const struct transaction *transaction)
{
    struct branch *branch;
    HASH_FIND_PTR(ldm->branches, &transaction, branch);
    return branch;
}

bool branches_has(const struct ldm *ldm, const struct transaction *transaction)
{
    return find(ldm, transaction);
}

struct lock_owner *branches_enter(struct ldm *ldm, const struct transaction *transaction)
{
    struct branch *branch = find(ldm, transaction);
    if (!branch) {
        branch = memory_need(sizeof *branch);
        branch->transaction = transaction;
        HASH_ADD_PTR(ldm->branches, transaction, branch);
        keyspace_take(&ldm->keyspace, KEYSPACE_SHARE);
    }
    return &branch->locks;
}

void branches_report_operation(struct ldm *ldm, const struct request *request, int status)
{
    *(struct transaction_signal *)block_post(&ldm->block, request->connection->tc) =
        (struct transaction_signal){
            .kind = SIGNAL_OPERATION_DONE, .status = (uint16_t)status, .transaction = request->transaction};
}

static bool has_change(const struct claim *claim)
{
    return claim->is_granted && claim->mode >= LOCK_EXCLUSIVE && claim->lock->has_pending;
}

/* The rows have their memory already, so what is left to check is that their tables and room for redo are
 * there. */
static int check(struct ldm *ldm, const struct branch *branch, size_t *logged_bytes)
{
    size_t change_count = 0;
    bool only_frees = true;
    const struct claim *claim;
    LIST_FOREACH (claim, &branch->locks.claims, in_owner) {
        if (!has_change(claim))
            continue;
        const struct lock *lock = claim->lock;
        const struct fragment *fragment = partition_fragment(
            pipeline_partition(ldm->pipeline, lock->entry.name.hash), lock->entry.name.table);
        if (!fragment)
            return BATON_TABLE_CHANGED;
        if (!ldm->redo || fragment->is_temporary)
            continue;
        *logged_bytes += lock->entry.name.key.length + (lock->pending ? lock->pending->value_length : 0);
        only_frees &= !lock->pending;
        change_count++;
    }
    return change_count ? redo_check(ldm->redo, *logged_bytes, change_count, only_frees) : BATON_OK;
}

static int prepare(struct ldm *ldm, struct branch *branch, size_t *logged_bytes)
{
    int status = check(ldm, branch, logged_bytes);
    if (status != BATON_OK)
        return status;
    struct claim *claim;
    LIST_FOREACH (claim, &branch->locks.claims, in_owner)
        if (has_change(claim))
            claim->mode = LOCK_PREPARED;
    branch->is_prepared = true;
    branch->pinned_epoch = ldm_begin_commit(ldm);
    return BATON_OK;
}

/* A table that was dropped since the prepare has taken the change with it. */
static void install(struct ldm *ldm, struct lock *lock, uint64_t epoch)
{
    struct request locator = {.hash = lock->entry.name.hash, .table = lock->entry.name.table};
    request_set_sections(&locator, lock->entry.name.key, bytes_of(NULL, 0));
    struct access access;
    if (!ldm_open_access(ldm, &access, &locator))
        return;
    access.epoch = epoch;
    access_install(&access, lock->pending);
    lock->pending = NULL;
}

/* Returns the last epoch that the transaction has read from or written in. */
static uint64_t close_branch(struct ldm *ldm, struct branch *branch)
{
    uint64_t epoch = 0;
    for (struct claim *claim = LIST_FIRST(&branch->locks.claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        struct lock *lock = claim->lock;
        struct partition *partition = pipeline_partition(ldm->pipeline, lock->entry.name.hash);
        epoch = MAX(epoch, counter_get(&partition->stamps.latest));
        if (has_change(claim)) {
            if (lock->pending)
                partition_discard_row(partition, lock->pending);
            lock->pending = NULL;
            lock->has_pending = false;
            ldm->has_written = true;
        }
        if (claim->is_granted)
            locks_release(&ldm->locks, claim);
        else
            parking_cancel_waiter(ldm, claim->waiter);
    }
    if (branch->is_prepared)
        ldm_end_commit(ldm, branch->pinned_epoch);
    keyspace_release(&ldm->keyspace, KEYSPACE_SHARE);
    HASH_DEL(ldm->branches, branch);
    free(branch);
    return epoch;
}

/* Without a prepare, this ldm is the only one with changes, and decides alone. */
static int commit(struct ldm *ldm, struct branch *branch, uint64_t chosen_epoch)
{
    uint64_t epoch = chosen_epoch;
    if (!branch->is_prepared) {
        int status = prepare(ldm, branch, &(size_t){0});
        if (status != BATON_OK)
            return status;
        epoch = branch->pinned_epoch;
    }
    const struct claim *claim;
    LIST_FOREACH (claim, &branch->locks.claims, in_owner)
        if (has_change(claim))
            install(ldm, claim->lock, epoch);
    return BATON_OK;
}

void branches_on_phase(struct ldm *ldm, const struct transaction_signal *signal)
{
    struct transaction_signal done = {.kind = SIGNAL_PHASE_DONE, .transaction = signal->transaction};
    struct branch *branch = find(ldm, signal->transaction);
    if (signal->kind == SIGNAL_ABORT)
        parking_cancel_in_line(ldm, signal->connection, signal->transaction);
    else if (signal->kind == SIGNAL_PREPARE)
        done.status = (uint16_t)prepare(ldm, branch, &done.logged_bytes);
    else
        done.status = (uint16_t)commit(ldm, branch, signal->epoch);

    if (branch && signal->kind != SIGNAL_PREPARE)
        done.epoch = close_branch(ldm, branch);
    *(struct transaction_signal *)block_post(&ldm->block, signal->from) = done;
}
