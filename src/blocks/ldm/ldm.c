#include "blocks/ldm/ldm.h"

#include "base/memory.h"
#include "blocks/durable/keeper.h"
#include "blocks/ldm/branches.h"
#include "blocks/ldm/parking.h"
#include "blocks/ldm/scan_fill.h"
#include "blocks/ldm/schema_change.h"
#include "blocks/ldm/shares.h"
#include "signals/prefetch.h"

/* The clock is read after this many operations, and after any that moves this many bytes. */
enum { OPERATIONS_FOR_A_QUOTA_CHECK = 64, HEAVY_BYTES = 16 * KIB };

bool ldm_open_access(struct ldm *ldm, struct access *access, const struct request *request)
{
    struct partition *partition = pipeline_partition(ldm->pipeline, request->hash);
    struct fragment *fragment = partition_fragment(partition, request->table);
    /* Field by field: for an initializer GCC clears the struct with a string instruction that is slow to
     * start. */
    access->row = NULL;
    access->key = request_key(request);
    access->cursor = (struct row_cursor){.partition = partition};
    access->worker = ldm->block.worker;
    access->now_ms = 0;
    access->reply_bytes_max = ldm->pipeline->buffers.reply_bytes_max;
    access->ldm = ldm;
    access->epoch = ldm->epoch;
    access->lock = NULL;
    access->has_room = false;
    access->plan = NULL;
    access->command = NULL;
    access->position = 0;
    if (likely(fragment))
        row_cursor_seek(&access->cursor, partition, fragment, request->hash, access->key);
    return fragment;
}

int ldm_run(struct ldm *ldm, const struct request *request, struct lock *lock)
{
    struct buffer *reply = outbox_begin(&ldm->outbox, request);
    struct access access;
    int status = BATON_TABLE_CHANGED;
    if (likely(ldm_open_access(ldm, &access, request))) {
        access.lock = lock;
        access_see(&access, lock && lock->has_pending ? lock->pending : access.cursor.row);
        status = OPERATION_TABLE[request->opcode].handler(&access, request, reply);
    }
    size_t length =
        outbox_end(&ldm->outbox, request, status, counter_get(&access.cursor.partition->stamps.latest));
    counter_add(&ldm->block.counters.operations, 1);
    counter_add(&ldm->block.counters.reads, !operation_has(request, OPERATION_WRITES));
    if (unlikely(length + request->value_length > HEAVY_BYTES))
        worker_check_quota(ldm->block.worker);
    return status;
}

uint64_t ldm_begin_commit(struct ldm *ldm)
{
    if (ldm->fence)
        write_fence_raise(ldm->fence);
    return ldm->redo ? redo_pin(ldm->redo) : 0;
}

void ldm_end_commit(struct ldm *ldm, uint64_t pinned_epoch)
{
    if (ldm->fence)
        write_fence_lower(ldm->fence);
    if (ldm->redo)
        redo_unpin(ldm->redo, pinned_epoch);
}

static bool can_run_at_once(const struct ldm *ldm, const struct request *request)
{
    return !(request->flags & REQUEST_IN_TRANSACTION) && !ldm->locks.table.count && !ldm->lines &&
           !ldm->keyspace.holders[KEYSPACE_EXCLUSIVE];
}

HOT_LOOP static size_t on_key_requests(struct ldm *ldm, const struct request *requests, size_t count)
{
    /* Large replies that nobody will get are not worth the copying. */
    if (unlikely(connection_is_dropped(requests->connection)) &&
        !(requests->flags & REQUEST_IN_TRANSACTION) && !operation_has(requests, OPERATION_WRITES)) {
        outbox_refuse(&ldm->outbox, requests, BATON_BUFFERS_FULL);
        return 1;
    }

    struct worker *worker = ldm->block.worker;
    struct prefetcher prefetcher = prefetcher_start(ldm->pipeline, requests, sizeof *requests, count);
    size_t done = 0;
    while (done < count && !worker->is_overdue) {
        const struct request *request = &requests[done++];
        prefetcher_advance(&prefetcher);
        if (likely(can_run_at_once(ldm, request)))
            ldm_run(ldm, request, NULL);
        else
            parking_admit(ldm, request);
        if (done % OPERATIONS_FOR_A_QUOTA_CHECK == 0 && done < count)
            worker_check_quota(worker);
    }
    return done;
}

static size_t dispatch(struct ldm *ldm, const struct signal *signals, size_t count)
{
    const void *signal = signals;
    switch (signals->kind) {
    case SIGNAL_KEY_REQUEST:
        return on_key_requests(ldm, signal, signal_run_length(signals, count));
    case SIGNAL_PLAN_REQUEST:
        parking_admit(ldm, signal);
        break;
    case SIGNAL_PREPARE:
    case SIGNAL_COMMIT:
    case SIGNAL_ABORT:
        branches_on_phase(ldm, signal);
        break;
    case SIGNAL_PLAN_LOCK:
    case SIGNAL_PLAN_PREPARE:
    case SIGNAL_PLAN_RUN:
    case SIGNAL_PLAN_RELEASE:
        shares_on_phase(ldm, signal);
        break;
    case SIGNAL_SCAN_FILL:
        scan_fill(ldm, ((const struct scan_signal *)signal)->source);
        break;
    case SIGNAL_SCHEMA_CHANGE:
        schema_change_begin(ldm, signal);
        break;
    default:
        keeper_execute(ldm->keeper, signals);
    }
    return 1;
}

static void read_epoch(struct ldm *ldm)
{
    if (ldm->redo)
        ldm->epoch = redo_current_epoch(ldm->redo);
}

/* Runs what was waiting for the locks that have been released, until the turn is overdue. */
static void resume_waiters(struct ldm *ldm)
{
    for (unsigned count = 1; waiters_resume_next(ldm) || keyspace_resume_next(ldm); count++) {
        if (count % OPERATIONS_FOR_A_QUOTA_CHECK == 0)
            worker_check_quota(ldm->block.worker);
        if (ldm->block.worker->is_overdue)
            return;
    }
}

static bool has_waiters_to_resume(const struct ldm *ldm)
{
    return !TAILQ_EMPTY(&ldm->locks.changed) || ldm->keyspace.has_changed;
}

static size_t ldm_execute(struct block *block, const struct signal *signals, size_t count)
{
    struct ldm *ldm = ldm_of(block);
    read_epoch(ldm);
    size_t done = dispatch(ldm, signals, count);
    resume_waiters(ldm);
    return done;
}

static size_t ldm_work(struct block *block, size_t limit)
{
    (void)limit;
    struct ldm *ldm = ldm_of(block);
    if (likely(TAILQ_EMPTY(&ldm->busy_shares) && !has_waiters_to_resume(ldm)))
        return 0;
    read_epoch(ldm);
    if (!TAILQ_EMPTY(&ldm->busy_shares))
        shares_run_slice(ldm);
    block->worker->has_long_work |= !TAILQ_EMPTY(&ldm->busy_shares);
    resume_waiters(ldm);
    return 1;
}

static void ldm_on_timer(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    read_epoch(ldm);
    waiters_time_out(ldm);
    resume_waiters(ldm);
    upkeep_on_timer(ldm);
}

static bool ldm_background(struct block *block)
{
    bool is_building = schema_change_run_slice(ldm_of(block));
    bool is_copying = keeper_background(ldm_of(block)->keeper);
    return upkeep_run_slice(ldm_of(block)) || is_building || is_copying;
}

static void ldm_before_flush(struct block *block)
{
    outbox_seal(&ldm_of(block)->outbox);
    upkeep_after_turn(ldm_of(block));
}

static void take_partitions(struct ldm *ldm)
{
    struct pipeline *pipeline = ldm->pipeline;
    struct shape *shape = pipeline->shape;
    ldm->partitions = memory_need(pipeline->store.partition_count * sizeof(struct partition *));
    for (unsigned i = ldm->block.index; i < pipeline->store.partition_count; i += shape->counts[BLOCK_LDM]) {
        shape->owners[i] = &ldm->block;
        ldm->partitions[ldm->partition_count++] = pipeline->store.partitions[i];
        pipeline->store.partitions[i]->arena.readers =
            shape->counts[BLOCK_QUERY] ? pipeline->outside.grace_periods : NULL;
    }
}

struct block *ldm_create(struct pipeline *pipeline, unsigned id, unsigned index)
{
    static const struct block_class class = {.type = BLOCK_LDM,
                                             .execute = ldm_execute,
                                             .work = ldm_work,
                                             .on_timer = ldm_on_timer,
                                             .background = ldm_background,
                                             .before_flush = ldm_before_flush};
    struct ldm *ldm = memory_need_aligned(sizeof *ldm);
    block_init(&ldm->block, &class, id, index);
    ldm->pipeline = pipeline;
    ldm->fence = pipeline->shape->counts[BLOCK_QUERY] ? &pipeline->shape->fences[index] : NULL;
    ldm->keeper = keeper_create(pipeline, &ldm->block);
    ldm->redo = keeper_redo(ldm->keeper);
    outbox_init(&ldm->outbox, &ldm->block);
    locks_init(&ldm->locks, &pipeline->buffers.input);
    TAILQ_INIT(&ldm->keyspace.waiting);
    TAILQ_INIT(&ldm->waiters);
    TAILQ_INIT(&ldm->busy_shares);
    take_partitions(ldm);
    upkeep_start(ldm);
    return &ldm->block;
}

void ldm_destroy(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    require(!ldm->locks.table.count && !ldm->branches && !ldm->lines && ldm->parked_count == 0);
    upkeep_stop(ldm);
    locks_destroy(&ldm->locks);
    keeper_destroy(ldm->keeper);
    buffer_free(&ldm->plan_output);
    free(ldm->partitions);
    block_destroy(block);
    free(ldm);
}
