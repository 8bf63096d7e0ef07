#include "blocks/ldm/shares.h"

#include "blocks/ldm/parking.h"
#include "blocks/ldm/steps.h"
#include "signals/prefetch.h"

/* A plan of up to ONE_TRIP_STEPS_MAX runs in one piece, which takes about as long as a batch may. */
enum {
    ONE_TRIP_STEPS_MAX = 2048,
    SLICE_STEPS = 512,
    KEPT_OUTPUT_BYTES_MAX = 256 * KIB,
    UNCHARGED_OUTPUT_BYTES = 16 * KIB
};

static bool has_key(const struct plan_step *step)
{
    return !operation_has(&step->request, OPERATION_ON_PARTITION);
}

/* A plan that writes locks even the keys that it only reads exclusively, so that it never needs an upgrade.
 */
static struct lock_wish wish_for(const struct plan *plan, const struct plan_step *step,
                                 struct lock_owner *owner)
{
    return (struct lock_wish){.name = {BATON_TABLE_KV, step->request.hash, request_key(&step->request)},
                              .mode = plan_writes(plan) ? LOCK_EXCLUSIVE : LOCK_SHARED,
                              .owner = owner,
                              .socket = plan};
}

static bool fits_one_trip(struct ldm *ldm, const struct plan *plan)
{
    if (plan->step_count > ONE_TRIP_STEPS_MAX || (plan->traits & OPERATION_ON_PARTITION) ||
        !keyspace_allows(&ldm->keyspace, plan_keyspace_use(plan)))
        return false;
    for (uint32_t i = 0; ldm->locks.table.count && i < plan->step_count; i++) {
        struct lock_wish wish = wish_for(plan, &plan->steps[i], NULL);
        if (!locks_allow(&ldm->locks, &wish))
            return false;
    }
    return true;
}

static int check_whole_plan(struct ldm *ldm, const struct plan *plan)
{
    size_t largest_row_bytes = 0;
    for (uint32_t i = 0; plan->moving_steps && i < plan->step_count; i++) {
        size_t row_bytes = steps_row_bytes_at_stake(ldm, plan, &plan->steps[i]);
        largest_row_bytes = MAX(largest_row_bytes, row_bytes);
    }
    return steps_check_room(ldm, plan, largest_row_bytes);
}

HOT_LOOP static uint64_t run_whole_plan(struct ldm *ldm, struct plan *plan)
{
    uint64_t log_epoch = plan_writes(plan) ? ldm_begin_commit(ldm) : 0, reply_epoch = 0;
    struct prefetcher prefetcher =
        prefetcher_start(ldm->pipeline, &plan->steps->request, sizeof *plan->steps, plan->step_count);
    for (uint32_t i = 0; i < plan->step_count; i++) {
        prefetcher_advance(&prefetcher);
        steps_run(ldm, plan, &plan->steps[i], &ldm->plan_output, log_epoch, &reply_epoch);
    }
    if (plan_writes(plan))
        ldm_end_commit(ldm, log_epoch);
    return reply_epoch;
}

bool shares_run_in_one_trip(struct ldm *ldm, struct plan *plan)
{
    if (!fits_one_trip(ldm, plan)) {
        plan->heads_line = true;
        plan_post(&ldm->block, plan->request.connection->tc, SIGNAL_PLAN_NEEDS_LOCKS, plan, NULL);
        return false;
    }
    int status = plan_writes(plan) ? check_whole_plan(ldm, plan) : BATON_OK;
    plan_finish(plan, &ldm->outbox, status, status == BATON_OK ? run_whole_plan(ldm, plan) : 0);
    buffer_clear(&ldm->plan_output);
    if (ldm->plan_output.capacity > KEPT_OUTPUT_BYTES_MAX)
        buffer_free(&ldm->plan_output);
    worker_check_quota(ldm->block.worker);
    return true;
}

static void end_phase(struct ldm *ldm, struct plan_share *share, int status)
{
    share->status = status;
    plan_post(&ldm->block, share->tc, SIGNAL_PLAN_PHASE_DONE, share->plan, share);
}

static void lock_slice(struct ldm *ldm, struct plan_share *share);

static void on_key_wait_ended(struct ldm *ldm, struct waiter *waiter, struct claim *granted)
{
    struct plan_share *share = CONTAINER_OF(waiter, struct plan_share, waiter);
    if (granted)
        lock_slice(ldm, share);
    else
        end_phase(ldm, share, BATON_LOCK_TIMEOUT);
}

static void lock_slice(struct ldm *ldm, struct plan_share *share)
{
    for (int i = 0; share->locked_count < share->step_count; share->locked_count++, i++) {
        if (i == SLICE_STEPS) {
            TAILQ_INSERT_TAIL(&ldm->busy_shares, share, link);
            return;
        }
        const struct plan_step *step = share->lock_order[share->locked_count];
        if (!has_key(step))
            continue;
        struct lock_wish wish = wish_for(share->plan, step, &share->locks);
        struct claim *claim = locks_claim(&ldm->locks, &wish);
        if (!claim) {
            end_phase(ldm, share, BATON_TOO_MANY_OPERATIONS);
            return;
        }
        if (!claim->is_granted) {
            share->waiter.resume = on_key_wait_ended;
            waiter_start(ldm, &share->waiter, claim);
            return;
        }
        size_t row_bytes = steps_row_bytes_at_stake(ldm, share->plan, step);
        share->largest_row_bytes = MAX(share->largest_row_bytes, row_bytes);
    }
    end_phase(ldm, share, BATON_OK);
}

void shares_on_keyspace_free(struct ldm *ldm, struct plan_share *share)
{
    waiter_cancel(ldm, &share->waiter);
    share->held_use = plan_keyspace_use(share->plan);
    keyspace_take(&ldm->keyspace, share->held_use);
    share->has_keyspace = true;
    lock_slice(ldm, share);
}

/* Only an open transaction can keep the keyspace for good. Plans end by themselves, however long they take.
 */
static void on_keyspace_wait_ended(struct ldm *ldm, struct waiter *waiter, struct claim *granted)
{
    (void)granted;
    struct plan_share *share = CONTAINER_OF(waiter, struct plan_share, waiter);
    if (!ldm->branches) {
        waiter_start(ldm, waiter, NULL);
        return;
    }
    keyspace_stop_waiting(&ldm->keyspace, share);
    end_phase(ldm, share, BATON_LOCK_TIMEOUT);
}

static void start_locking(struct ldm *ldm, struct plan_share *share)
{
    enum keyspace_use use = plan_keyspace_use(share->plan);
    if (keyspace_allows(&ldm->keyspace, use)) {
        shares_on_keyspace_free(ldm, share);
        return;
    }
    keyspace_wait(&ldm->keyspace, share);
    share->waiter.resume = on_keyspace_wait_ended;
    if (use == KEYSPACE_EXCLUSIVE)
        waiter_start(ldm, &share->waiter, NULL);
}

static void prepare(struct ldm *ldm, struct plan_share *share)
{
    int status = steps_check_room(ldm, share->plan, share->plan->run->largest_row_bytes);
    if (status == BATON_OK) {
        struct claim *claim;
        LIST_FOREACH (claim, &share->locks.claims, in_owner)
            claim->mode = LOCK_PREPARED;
        share->is_prepared = true;
        share->pinned_epoch = ldm_begin_commit(ldm);
    }
    end_phase(ldm, share, status);
}

/* The connection's line goes on last, so that those who waited for the keys come before its next commands. */
static void release(struct ldm *ldm, struct plan_share *share)
{
    for (struct claim *claim = LIST_FIRST(&share->locks.claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, in_owner);
        locks_release(&ldm->locks, claim);
    }
    if (share->is_prepared)
        ldm_end_commit(ldm, share->pinned_epoch);
    if (share->has_keyspace)
        keyspace_release(&ldm->keyspace, share->held_use);
    end_phase(ldm, share, BATON_OK);
    if (share->plan->heads_line)
        parking_on_plan_done(ldm, share->plan->request.connection);
}

/* Many plans may be half done at once, long before send sees any of their replies. */
static void charge_output(struct ldm *ldm, struct plan_share *share)
{
    struct quota *memory = &ldm->pipeline->buffers.output;
    if (share->output.length < share->charged_bytes + UNCHARGED_OUTPUT_BYTES)
        return;
    quota_force(memory, share->output.length - share->charged_bytes);
    share->charged_bytes = share->output.length;
    share->output.failed |= reply_memory_is_exhausted(memory);
}

static void run_slice(struct ldm *ldm, struct plan_share *share)
{
    struct plan *plan = share->plan;
    const struct plan_step *stage_end = &plan->steps[plan->run->stage_end];
    for (int i = 0; share->run_count < share->step_count && share->steps[share->run_count] < stage_end; i++) {
        charge_output(ldm, share);
        if (i == SLICE_STEPS || !steps_run(ldm, plan, share->steps[share->run_count], &share->output,
                                           plan->run->epoch, &share->epoch)) {
            TAILQ_INSERT_TAIL(&ldm->busy_shares, share, link);
            return;
        }
        share->run_count++;
    }
    charge_output(ldm, share);
    if (plan->run->stage_end == plan->step_count)
        release(ldm, share);
    else
        end_phase(ldm, share, BATON_OK);
}

/* Every ldm is locked by now, so no writer is half done: a listing with notes has its moment. */
static void start_stage(struct ldm *ldm, struct plan_share *share)
{
    if (share->plan->notes) {
        keyspace_release(&ldm->keyspace, share->held_use);
        share->held_use = KEYSPACE_SHARE;
        keyspace_take(&ldm->keyspace, share->held_use);
    }
    run_slice(ldm, share);
}

void shares_on_phase(struct ldm *ldm, const struct plan_signal *signal)
{
    struct plan_share *share = signal->share;
    share->phase = signal->kind;
    if (signal->kind == SIGNAL_PLAN_LOCK)
        start_locking(ldm, share);
    else if (signal->kind == SIGNAL_PLAN_PREPARE)
        prepare(ldm, share);
    else if (signal->kind == SIGNAL_PLAN_RUN)
        start_stage(ldm, share);
    else
        release(ldm, share);
}

void shares_run_slice(struct ldm *ldm)
{
    struct plan_share *share = TAILQ_FIRST(&ldm->busy_shares);
    TAILQ_REMOVE(&ldm->busy_shares, share, link);
    if (share->phase == SIGNAL_PLAN_LOCK)
        lock_slice(ldm, share);
    else
        run_slice(ldm, share);
}
