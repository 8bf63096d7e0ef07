#include "blocks/ldm/ldm.h"

#include "base/memory.h"
#include "blocks/ldm/batches.h"
#include "blocks/ldm/key_requests.h"
#include "blocks/ldm/local_transactions.h"
#include "blocks/ldm/logging.h"
#include "blocks/ldm/news.h"
#include "blocks/ldm/quick_lookups.h"
#include "blocks/ldm/scan_fill.h"
#include "blocks/ldm/schema_change.h"
#include "blocks/ldm/tasks.h"
#include "blocks/ldm/unique_build.h"
#include "script/interpreter.h"

enum { WAITERS_FOR_A_QUOTA_CHECK = 64 };

/* Whether it has its partitions. After a loan, it looks at all that the borrower may have changed. */
static bool is_at_home(struct ldm *ldm)
{
    if (likely(!ldm->is_lent))
        return true;
    if (!atomic_load(&ldm->is_given_back))
        return false;
    ldm->is_lent = false;
    ldm->has_had_loan = true;
    ldm->keyspace.has_written = true;
    if (ldm->has_missed_upkeep) {
        ldm->has_missed_upkeep = false;
        ldm->block.has_background = true;
        block_set_timer(&ldm->block, 0);
    }
    return true;
}

static size_t run_tasks(struct ldm *ldm, const struct request *requests, size_t count)
{
    size_t done = batches_run_group(ldm, requests, count);
    worker_check_quota(ldm->block.worker);
    return done;
}

static void end_watch(struct ldm *ldm, struct watch *watch)
{
    watches_end(&store_partition(&ldm->pipeline->store, watch->name.hash)->watches, watch);
    watch_let_go(watch);
}

static void copy_slots(struct ldm *ldm, struct slot_copy *job)
{
    copier_copy_slots(ldm->pipeline->store.partitions[job->partition], job);
    move_signal_post(&ldm->block, ldm->pipeline->lasting.main,
                     (struct move_signal){SIGNAL_SLOTS_COPIED, .copy = job});
    worker_check_quota(ldm->block.worker);
}

/* With one loan after another, each of its turns would end while it is lent, and it would never get to its
 * timers, its waiters or its redo. */
static bool must_put_off(struct ldm *ldm, const struct batch_signal *signal)
{
    if (!ldm->has_had_loan || signal->kind != SIGNAL_BATCH || !signal->batch->is_on_loan)
        return false;
    block_wake(&ldm->block, &ldm->block);
    return true;
}

static size_t dispatch_ticket(struct ldm *ldm, const struct signal *any)
{
    const void *signal = any;
    if (must_put_off(ldm, signal) || !ticket_take_turn(&ldm->block, &ldm->served_ticket, signal))
        return 0;
    if (any->kind == SIGNAL_BATCH)
        batches_serve(ldm, ((const struct batch_signal *)signal)->batch,
                      ((const struct batch_signal *)signal)->participant);
    else if (any->kind == SIGNAL_EMPTY_TICKET)
        write_fence_lower(ldm->keyspace.fence);
    else if (any->kind == SIGNAL_SEAL)
        logging_seal(ldm, signal);
    else if (any->kind == SIGNAL_APPLY)
        logging_apply(ldm, signal);
    else
        local_transactions_on_phase(ldm, signal);
    worker_check_quota(ldm->block.worker);
    return 1;
}

static size_t dispatch(struct ldm *ldm, const struct signal *signals, size_t count)
{
    const void *signal = signals;
    switch (signals->kind) {
    case SIGNAL_KEY_REQUEST:
        count = signal_run_length(signals, count);
        stopwatch_start(&ldm->stopwatch, ldm->block.worker, count);
        return key_requests_serve(ldm, signal, count);
    case SIGNAL_TASK_REQUEST:
        stopwatch_start(&ldm->stopwatch, ldm->block.worker, count);
        return run_tasks(ldm, signal, count);
    case SIGNAL_AWAIT_TICKET:
        return ((const struct ticket_signal *)signal)->ticket <= ldm->served_ticket;
    case SIGNAL_BATCH:
    case SIGNAL_EMPTY_TICKET:
    case SIGNAL_COMMIT_PREPARED:
    case SIGNAL_SEAL:
    case SIGNAL_APPLY:
        return dispatch_ticket(ldm, signals);
    case SIGNAL_PREPARE:
    case SIGNAL_COMMIT:
    case SIGNAL_ABORT:
        local_transactions_on_phase(ldm, signal);
        break;
    case SIGNAL_UNWATCH:
        end_watch(ldm, ((const struct watch_signal *)signal)->watch);
        break;
    case SIGNAL_SCAN_FILL:
        scan_fill(ldm, ((const struct scan_signal *)signal)->source);
        break;
    case SIGNAL_QUICK_LOOKUP:
        return quick_lookups_serve(ldm, signal, signal_run_length(signals, count));
    case SIGNAL_INDEX_STEP:
        return key_requests_serve_steps(ldm, signal, signal_run_length(signals, count));
    case SIGNAL_ROW_INDEXED:
        unique_build_on_row_indexed(ldm, ((const struct index_job_signal *)signal)->job);
        break;
    case SIGNAL_SCHEMA_CHANGE:
        schema_change_begin(ldm, signal);
        break;
    case SIGNAL_SPACE_ALLOCATED:
        wait_queue_on_redo_space(&ldm->waits);
        break;
    case SIGNAL_COPY_ROWS:
        copier_take_job(&ldm->copier, durable_signal_of(signals)->job);
        break;
    case SIGNAL_COPY_SLOTS:
        copy_slots(ldm, ((const struct move_signal *)signal)->copy);
        break;
    case SIGNAL_TAKE_KEYS:
        logging_take_keys(ldm, ((const struct move_signal *)signal)->intake);
        break;
    case SIGNAL_LOAD_BEGIN:
        logging_begin_loading(ldm, signal);
        break;
    case SIGNAL_LOAD_ROWS:
        return logging_load(ldm, signal);
    default:
        fail_fast("an ldm was sent %s", signal_name(signals->kind));
    }
    return 1;
}

/* Lets those go on whose wait has ended, until the turn is overdue. Returns how many. */
static size_t resume_waiters(struct ldm *ldm)
{
    size_t count = 0;
    for (struct waiter *waiter; !ldm->is_lent && unlikely(wait_queue_may_have_next(&ldm->waits)) &&
                                (waiter = wait_queue_next(&ldm->waits));) {
        stopwatch_start(&ldm->stopwatch, ldm->block.worker, 1);
        if (waiter->request.kind == SIGNAL_TASK_REQUEST)
            tasks_resume(ldm, waiter);
        else
            key_requests_resume(ldm, waiter);
        if (++count % WAITERS_FOR_A_QUOTA_CHECK == 0)
            worker_check_quota(ldm->block.worker);
        if (ldm->block.worker->is_overdue)
            break;
    }
    return count;
}

static size_t ldm_execute(struct block *block, const struct signal *signals, size_t count)
{
    struct ldm *ldm = ldm_of(block);
    if (!is_at_home(ldm))
        return 0;
    pipeline_refresh_keyspace(ldm->pipeline, &ldm->keyspace);
    size_t done = dispatch(ldm, signals, count);
    news_spread(ldm);
    if (done)
        resume_waiters(ldm);
    return done;
}

static size_t ldm_work(struct block *block, size_t limit)
{
    (void)limit;
    struct ldm *ldm = ldm_of(block);
    if (!is_at_home(ldm))
        return 0;
    size_t count = eviction_is_on(&ldm->pipeline->store.eviction) && evictor_work(ldm);
    if (likely(!wait_queue_may_have_next(&ldm->waits) && STAILQ_EMPTY(&ldm->unfinished_tasks)))
        return count;
    pipeline_refresh_keyspace(ldm->pipeline, &ldm->keyspace);
    count += resume_waiters(ldm);
    return count + tasks_continue_one(ldm);
}

static void ldm_on_timer(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    if (!is_at_home(ldm)) {
        ldm->has_missed_upkeep = true;
        return;
    }
    wait_queue_time_out(&ldm->waits, block->worker->now_ns);
    upkeep_on_timer(ldm);
    block->has_background |= schema_change_is_building(ldm);
}

static bool ldm_background(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    if (!is_at_home(ldm)) {
        ldm->has_missed_upkeep = true;
        return false;
    }
    pipeline_refresh_keyspace(ldm->pipeline, &ldm->keyspace);
    /* While the node loads, the applier builds the indexes. */
    bool is_building = !pipeline_is_loading(ldm->pipeline) && schema_change_run_slice(ldm);
    bool is_copying = copier_copy_some(&ldm->copier);
    bool is_tidying = upkeep_run_slice(ldm);
    news_spread(ldm);
    return is_tidying || is_building || is_copying;
}

static void ldm_before_flush(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    outbox_seal(&ldm->outbox);
    ldm->has_had_loan = false;
    if (ldm->is_lent)
        return;
    news_end_batch(ldm);
    if (ldm->keyspace.redo)
        logging_report(ldm);
    block_set_timer(block, wait_queue_next_due_ns(&ldm->waits));
    upkeep_after_turn(ldm);
}

void ldm_expect_readers(struct ldm *ldm, bool expects)
{
    for (unsigned i = 0; i < ldm->partition_count; i++)
        ldm->partitions[i]->arena.readers =
            expects && ldm->keyspace.fence ? ldm->pipeline->outside.grace_periods : NULL;
}

static void take_partitions(struct ldm *ldm)
{
    struct pipeline *pipeline = ldm->pipeline;
    struct shape *shape = pipeline->shape;
    const struct store *store = &pipeline->store;
    ldm->partitions = memory_need(store->partition_count * sizeof(struct partition *));
    for (unsigned i = ldm->block.index; i < store->partition_count; i += shape->counts[BLOCK_LDM]) {
        struct partition *partition = ldm->partitions[ldm->partition_count++] = store->partitions[i];
        shape->owners[i] = &ldm->block;
        partition->redo = ldm->keyspace.redo;
    }
    for (unsigned i = 0; i < ldm->partition_count; i++)
        ldm->partitions[i]->sibling = ldm->partitions[(i + 1) % ldm->partition_count];
    ldm_expect_readers(ldm, true);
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
    ldm->redo = (struct redo){.space = &pipeline->durability.space,
                              .epoch = atomic_load(&pipeline->durability.epochs.open)};
    ldm->keyspace =
        pipeline_keyspace(pipeline, &ldm->block, pipeline_is_durable(pipeline) ? &ldm->redo : NULL,
                          shape_fence(pipeline->shape, &ldm->block));
    ldm->stopwatch = (struct stopwatch){pipeline, .tally = ldm->keyspace.tally};
    ldm->keyspace.may_refer = true;
    ldm->keyspace.locks = &ldm->locks;
    ldm->keyspace.interpreter = interpreter_create(&pipeline->scripts);
    outbox_init(&ldm->outbox, &ldm->block, &pipeline->tallies);
    locks_init(&ldm->locks, &pipeline->buffers.input);
    wait_queue_init(&ldm->waits, pipeline, &ldm->locks);
    STAILQ_INIT(&ldm->unfinished_tasks);
    take_partitions(ldm);
    copier_init(&ldm->copier, &ldm->block, pipeline->lasting.main, ldm->partitions, ldm->partition_count);
    upkeep_start(ldm);
    evictor_init(ldm);
    return &ldm->block;
}

bool ldm_is_at_rest(struct block *block)
{
    const struct ldm *ldm = ldm_of(block);
    return !ldm->is_lent && ldm->waits.count == 0 && !ldm->transactions &&
           STAILQ_EMPTY(&ldm->unfinished_tasks);
}

void ldm_destroy(struct block *block)
{
    struct ldm *ldm = ldm_of(block);
    require(ldm->locks.table.count == 0 && ldm_is_at_rest(block));
    upkeep_stop(ldm);
    logging_hand_over(ldm);
    locks_destroy(&ldm->locks);
    interpreter_destroy(ldm->keyspace.interpreter);
    free(ldm->partitions);
    block_destroy(block);
    free(ldm);
}
