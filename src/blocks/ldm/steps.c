#include "blocks/ldm/steps.h"

#include "blocks/durable/redo.h"
#include "blocks/plan_run.h"
#include "types/hash.h"

size_t steps_row_bytes_at_stake(struct ldm *ldm, const struct plan *plan, const struct plan_step *step)
{
    if (!operation_has(&step->request, OPERATION_MOVES_A_ROW))
        return 0;
    struct access access;
    ldm_open_access(ldm, &access, &step->request);
    const struct row *row = access.cursor.row;
    if (!row)
        return 0;
    if (row->is_large)
        return types_measure(row).bytes + plan_field_overhead(plan, types_measure(row).parts);
    bool may_become_large = row->kind == ROW_HASH && (plan->traits & OPERATION_CHANGES_FIELDS);
    return row->value_length + plan_field_overhead(plan, may_become_large ? hash_count(row) : 0);
}

int steps_check_room(struct ldm *ldm, const struct plan *plan, size_t largest_row_bytes)
{
    size_t added_bytes = plan->written_bytes + plan->writing_steps * (size_t)PLAN_ROW_OVERHEAD_BYTES;
    if (plan->grows && !arena_has_room(&ldm->partitions[0]->arena, added_bytes))
        return BATON_DATA_MEMORY_FULL;
    size_t logged_bytes = plan->logged_bytes + plan->moving_steps * largest_row_bytes + plan->moved_bytes;
    return ldm->redo ? redo_check(ldm->redo, logged_bytes, plan->change_count, !plan->grows) : BATON_OK;
}

static void open_partition_access(struct ldm *ldm, struct access *access, const struct plan_step *step)
{
    struct partition *partition = ldm->pipeline->store.partitions[step->request.id];
    *access = (struct access){.cursor = {.partition = partition, .fragment = &partition->kv},
                              .worker = ldm->block.worker,
                              .ldm = ldm,
                              .position = step->request.hash};
}

/* A listing that is under way is among the busy shares, and its steps are in the order of partitions. */
OFF_PATH static void tell_listings(struct ldm *ldm, const struct request *request, struct key_state before)
{
    unsigned partition = key_hash_partition(request->hash, ldm->pipeline->store.partition_count);
    const struct plan_share *share;
    TAILQ_FOREACH (share, &ldm->busy_shares, link) {
        if (!share->plan->notes)
            continue;
        key_snapshot_note(&share->plan->notes[partition],
                          &(struct key_name){0, request->hash, request_key(request)}, before);
    }
}

bool steps_run(struct ldm *ldm, struct plan *plan, struct plan_step *step, struct buffer *output,
               uint64_t log_epoch, uint64_t *reply_epoch)
{
    if (!step->output) {
        step->output = output;
        step->output_at = output->length;
    }
    if (unlikely(atomic_load_explicit(&plan->is_abandoned, memory_order_relaxed)))
        return true;
    /* The connection is lost either way, but the writes must all be made. */
    if (unlikely(output->length > ldm->pipeline->buffers.reply_bytes_max))
        output->failed = true;

    struct access access;
    bool is_on_partition = operation_has(&step->request, OPERATION_ON_PARTITION);
    if (unlikely(is_on_partition))
        open_partition_access(ldm, &access, step);
    else
        ldm_open_access(ldm, &access, &step->request);
    access.now_ms = plan->now_ms;
    access.epoch = log_epoch;
    access.has_room = true;
    access.plan = plan;
    access.command = &plan->commands[step->command];
    access_see(&access, access.cursor.row);

    step->request.dialect = plan->request.dialect;
    struct key_state before = key_state_of(access.row);
    int status = OPERATION_TABLE[step->request.opcode].handler(&access, &step->request, output);
    if (unlikely(!TAILQ_EMPTY(&ldm->busy_shares)) && !is_on_partition)
        tell_listings(ldm, &step->request, before);
    if (unlikely(status > BATON_OK)) {
        output->length = step->output_at;
        outbox_write_resp_error(output, status);
    }
    step->output_length = output->length - step->output_at;
    *reply_epoch = MAX(*reply_epoch, counter_get(&access.cursor.partition->stamps.latest));
    if (unlikely(is_on_partition))
        step->request.hash = access.position;
    if (unlikely(status == OPERATION_UNFINISHED))
        return false;
    counter_add(&ldm->block.counters.operations, 1);
    return true;
}
