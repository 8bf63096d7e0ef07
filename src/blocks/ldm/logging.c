#include "blocks/ldm/logging.h"

#include "base/progress.h"
#include "blocks/ldm/schema_change.h"
#include "signals/io_job.h"

#define REPORT_BYTES_MAX MIB

enum { SLICES_FOR_A_QUOTA_CHECK = 8 };

static void tell_log(struct ldm *ldm, struct durable_signal signal)
{
    durable_signal_post(&ldm->block, ldm->pipeline->lasting.log, signal);
}

void logging_report(struct ldm *ldm)
{
    struct redo *redo = &ldm->redo;
    redo_settle(redo);
    if (likely(!redo->is_awaited))
        return;
    bool is_large = redo->records.length >=
                    ldm->reported_length + MIN(counter_get(&redo->space->size) / 32, REPORT_BYTES_MAX);
    if (ldm->reported_epoch == redo->epoch && !is_large)
        return;
    if (is_large)
        atomic_store(&ldm->pipeline->durability.large_epoch, redo->epoch);
    ldm->reported_epoch = redo->epoch;
    ldm->reported_length = redo->records.length;
    tell_log(ldm, (struct durable_signal){
                      .kind = SIGNAL_REDO_WAITING, .epoch = redo->epoch, .is_large = is_large});
}

void logging_seal(struct ldm *ldm, const struct durable_signal *signal)
{
    require(signal->epoch == ldm->redo.epoch);
    ldm->reported_length = 0;
    upkeep_on_new_epoch(ldm);
    tell_log(ldm, (struct durable_signal){.kind = SIGNAL_SEALED, .part = redo_seal(&ldm->redo)});
}

void logging_hand_over(struct ldm *ldm)
{
    struct redo_part *part = redo_seal(&ldm->redo);
    if (part)
        epochs_add_leading_part(&ldm->pipeline->durability.epochs, part);
    buffer_free(&ldm->redo.records);
}

static struct applier applier_for(struct ldm *ldm, const struct survey *survey)
{
    return (struct applier){.store = &ldm->pipeline->store,
                            .first = ldm->block.index,
                            .stride = ldm->pipeline->shape->counts[BLOCK_LDM],
                            .survey = survey,
                            .keeps_unbuilt_indexes = ldm->pipeline->membership};
}

void logging_begin_loading(struct ldm *ldm, const struct durable_signal *signal)
{
    ldm->redo.epoch = signal->epoch;
    ldm->applier = applier_for(ldm, signal->survey);
}

/* False if the turn is over first. Nobody reads a node that is loading, so what is replaced is freed at once.
 */
static bool apply(struct ldm *ldm)
{
    ldm_expect_readers(ldm, false);
    for (unsigned slices = 1; (ldm->is_applying = applier_run_slice(&ldm->applier)); slices++)
        if (slices % SLICES_FOR_A_QUOTA_CHECK == 0 && worker_check_quota(ldm->block.worker))
            break;
    /* Redo leaves the same holes as the writes did. But rows must stand still for the build of indexes. */
    if (!ldm->applier.has_indexes)
        upkeep_keep_up(ldm);
    ldm_expect_readers(ldm, true);
    return !ldm->is_applying;
}

/* A node on its own has all slots, so it drops what was hidden. The record makes each later start do that at
 * the same point. */
static void end_sharding(struct ldm *ldm)
{
    struct owned_slots last = ldm->partitions[0]->ledger->owned;
    last.map_id = 0;
    for (unsigned i = 0; i < ldm->partition_count; i++)
        slot_ledger_follow(ldm->partitions[i], &last);
    if (ldm->block.index == 0)
        durability_log_slots(&ldm->pipeline->durability, &last);
}

bool logging_load(struct ldm *ldm, const struct durable_signal *signal)
{
    if (!ldm->is_applying)
        applier_start(&ldm->applier, buffer_bytes(&signal->job->bytes), signal->job->is_last);
    if (!apply(ldm)) {
        block_wake(&ldm->block, &ldm->block);
        return false;
    }
    if (signal->job->is_last && ldm->partitions[0]->ledger && !ldm->pipeline->membership)
        end_sharding(ldm);
    durable_signal_post(&ldm->block, ldm->pipeline->lasting.main,
                        (struct durable_signal){.kind = SIGNAL_ROWS_LOADED,
                                                .job = signal->job,
                                                .is_malformed = ldm->applier.is_malformed});
    return true;
}

void logging_apply(struct ldm *ldm, const struct durable_signal *signal)
{
    struct applier applier = applier_for(ldm, NULL);
    applier_start(&applier, buffer_bytes(&signal->job->bytes), false);
    while (applier_run_slice(&applier))
        progress_show();
    if (signal->job->catalog.dictionary.length)
        schema_change_follow(ldm);
    write_fence_lower(ldm->keyspace.fence);
    ldm->keyspace.has_written = true;
    durable_signal_post(&ldm->block, ldm->pipeline->lasting.main,
                        (struct durable_signal){.kind = SIGNAL_APPLIED,
                                                .job = signal->job,
                                                .is_malformed = applier.is_malformed});
}

void logging_take_keys(struct ldm *ldm, struct slot_intake *job)
{
    struct applier applier = applier_for(ldm, NULL);
    applier.redo = &ldm->redo;
    applier_start(&applier, buffer_bytes(&job->records), false);
    while (applier_run_slice(&applier))
        progress_show();
    redo_settle(&ldm->redo);
    ldm->keyspace.has_written = true;
    move_signal_post(&ldm->block, ldm->pipeline->lasting.main,
                     (struct move_signal){SIGNAL_KEYS_TAKEN, applier.is_malformed, .intake = job,
                                          .epoch = redo_await(&ldm->redo)});
    worker_check_quota(ldm->block.worker);
}

/* It looks for expired rows at once. */
void logging_take_over(struct ldm *ldm)
{
    require(ldm->redo.records.length == 0);
    ldm->redo.epoch = atomic_load(&ldm->pipeline->durability.epochs.open);
    ldm->reported_epoch = 0;
    upkeep_start(ldm);
}
