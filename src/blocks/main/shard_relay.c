#include "blocks/main/shard_relay.h"

#include "signals/broadcast.h"
#include "signals/move_job.h"

/* A move leaves a sixteenth of DataMemory to the node's own clients. */
enum { SPARED_DIVISOR = 16 };

static bool has_memory(struct store *store, size_t bytes)
{
    size_t limit = store->memory.limit - store->memory.limit / SPARED_DIVISOR;
    return quota_used(&store->memory) + bytes <= limit && heap_pool_has_room(&store->heaps, bytes);
}

/* A drain must find the log at rest. */
static int admit(struct block *main, struct pipeline *pipeline, struct slot_intake *job)
{
    if (atomic_load(&pipeline->membership->stance) != STANCE_LEADS ||
        durability_holds_writers(&pipeline->durability))
        return BATON_BUSY;
    if (!job->is_last_redo && !has_memory(&pipeline->store, job->records.length))
        return atomic_load(&pipeline->store.freeing_count) ? BATON_BUSY : BATON_DATA_MEMORY_FULL;
    job->awaited_ldms = pipeline->shape->counts[BLOCK_LDM];
    job->claimed_bytes = job->records.length + job->awaited_ldms * (size_t)REDO_CHANGE_OVERHEAD_BYTES;
    int status = pipeline_claim_redo(pipeline, main, job->claimed_bytes, REDO_FOR_DATA);
    return status == REDO_PENDING ? BATON_BUSY : status;
}

static void answer(struct block *main, const struct pipeline *pipeline, struct slot_intake *job)
{
    move_signal_post(main, pipeline->lasting.rep, (struct move_signal){SIGNAL_KEYS_TAKEN, .intake = job});
}

static void take_keys(struct block *main, struct pipeline *pipeline, const struct move_signal *signal)
{
    if ((signal->intake->status = admit(main, pipeline, signal->intake)) != BATON_OK) {
        answer(main, pipeline, signal->intake);
        return;
    }
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++)
        move_signal_post(main, pipeline->shape->blocks[BLOCK_LDM][i], *signal);
}

static void on_keys_taken(struct block *main, struct pipeline *pipeline, const struct move_signal *signal)
{
    struct slot_intake *job = signal->intake;
    job->epoch = MAX(job->epoch, signal->epoch);
    job->status = signal->is_malformed ? BATON_BAD_REQUEST : job->status;
    if (--job->awaited_ldms)
        return;
    redo_space_release(&pipeline->durability.space, job->claimed_bytes);
    answer(main, pipeline, job);
}

void shard_relay_on_signal(struct block *main, struct pipeline *pipeline, const struct signal *signal)
{
    const struct move_signal *move = (const void *)signal;
    if (signal->kind == SIGNAL_COPY_SLOTS)
        move_signal_post(main, pipeline->shape->owners[move->copy->partition], *move);
    else if (signal->kind == SIGNAL_TAKE_KEYS)
        take_keys(main, pipeline, move);
    else if (signal->kind == SIGNAL_KEYS_TAKEN)
        on_keys_taken(main, pipeline, move);
    else if (signal->kind == SIGNAL_PASSED_ON)
        broadcast_post(main, pipeline, ((const struct broadcast_signal *)signal)->messages, 0);
    else
        *(struct signal *)block_post(main, pipeline->lasting.rep) = *signal;
}
