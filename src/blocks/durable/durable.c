#include "blocks/durable/durable.h"

#include <stdlib.h>

#include "base/memory.h"
#include "disk/record.h"

/* Redo that waits in memory for a slow disk. */
#define BACKLOG_BYTES_MAX (32 * MIB)
#define ASSESS_EVERY_NS (100 * NS_PER_MS)

void durable_create(struct pipeline *pipeline, struct outbox *outbox, struct definitions *definitions)
{
    struct durable *durable = memory_need_aligned(sizeof *durable);
    durable->pipeline = pipeline;
    durable->main = outbox->block;
    durable->outbox = outbox;
    durable->definitions = definitions;
    durable->assess_at_ns = CLOCK_NEVER;
    room_init(&durable->room, pipeline);
    io_init(&durable->io, durable->main, &durable->room);
    epochs_init(durable);
    checkpointer_init(durable);
    pipeline->durable = durable;
    pipeline->lasting.io = &durable->io.block;
    atomic_store(&pipeline->admission.is_loading, true);
}

void durable_start(struct durable *durable)
{
    recovery_begin(durable);
}

const struct failure *durable_start_failure(const struct durable *durable)
{
    return atomic_load(&durable->recovery.has_failed) ? &durable->recovery.failure : NULL;
}

void durable_resume(struct durable *durable)
{
    checkpointer_on_reshape(durable);
    block_set_timer(durable->main, 0);
}

void durable_begin_stop(struct durable *durable)
{
    durable->is_stopping = true;
    epochs_hurry(durable);
}

void durable_end_stop(struct durable *durable)
{
    if (!durable->recovery.has_succeeded)
        return;
    require(counter_get(&durable->epochs.durable) + 1 == durable->epochs.open);
    storage_checkpoint_abandon(durable->room.storage);
}

void durable_destroy(struct durable *durable)
{
    epochs_destroy(durable);
    checkpointer_destroy(durable);
    for (struct io_job *job = LIST_FIRST(&durable->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, in_all);
        durable_destroy_job(job);
    }
    io_destroy(&durable->io);
    room_destroy(&durable->room);
    buffer_free(&durable->dictionary);
    free(durable);
}

/* Holding writers back in recv is how they slow down without failing. What is past recv by then still gets
 * its room. */
static void throttle_writers(struct durable *durable)
{
    const struct room *room = &durable->room;
    uint64_t backlog = atomic_load(&room->claimed);
    bool is_flowing = counter_get(&durable->epochs.durable) + 1 < durable->epochs.open;
    bool holds = (is_flowing && backlog > MIN(counter_get(&room->size) / 4, BACKLOG_BYTES_MAX)) ||
                 counter_get(&room->used) + backlog > checkpointer_redo_allowed(durable);
    if (holds == durable->holds_writers)
        return;
    durable->holds_writers = holds;
    if (holds)
        atomic_fetch_add(&durable->pipeline->admission.write_holds, 1);
    else
        atomic_fetch_sub(&durable->pipeline->admission.write_holds, 1);
}

static bool lacks_space(const struct room *room)
{
    return room_is_full(room) || atomic_load(&room->has_no_checkpoints);
}

/* Nothing tells a node that somebody has made space on its disk. */
static uint64_t watch_full_disk(struct durable *durable)
{
    if (durable->assess_at_ns <= durable_now_ns(durable)) {
        durable_submit(durable, durable_create_job(durable, IO_ASSESS));
        durable->assess_at_ns = CLOCK_NEVER;
        durable->is_assessing = true;
    }
    if (lacks_space(&durable->room) && !durable->is_assessing)
        durable->assess_at_ns = MIN(durable->assess_at_ns, durable_now_ns(durable) + ASSESS_EVERY_NS);
    return durable->assess_at_ns;
}

/* Handlers only take note of what happened; all that follows from it is decided here. */
static void advance(struct durable *durable)
{
    if (!durable->recovery.has_succeeded)
        return;
    if (!durable->is_stopping) {
        block_set_timer(durable->main, checkpointer_advance(durable));
        block_set_timer(durable->main, backups_advance(durable));
        block_set_timer(durable->main, watch_full_disk(durable));
    }
    block_set_timer(durable->main, epochs_advance(durable));
    throttle_writers(durable);
}

static void on_job_done(struct durable *durable, struct io_job *job)
{
    switch (job->task) {
    case IO_WRITE_EPOCH:
        epochs_on_written(durable);
        break;
    case IO_ASSESS:
        durable->is_assessing = false;
        /* fall through */
    case IO_VOUCH:
        durable_destroy_job(job);
        break;
    case IO_OPEN:
    case IO_REPLAY:
    case IO_RESUME:
        recovery_on_job_done(durable, job);
        break;
    case IO_CHECKPOINT_BEGIN:
    case IO_CHECKPOINT_WRITE:
    case IO_CHECKPOINT_COMMIT:
        checkpointer_on_job_done(durable, job);
        break;
    case IO_BACKUP_READ:
        backups_on_job_done(durable, job);
        break;
    }
}

void durable_execute(struct durable *durable, const struct signal *any)
{
    require(durable);
    const struct durable_signal *signal = durable_signal_of(any);
    switch (signal->kind) {
    case SIGNAL_REDO_WAITING:
        epochs_on_waiting(durable, signal);
        break;
    case SIGNAL_SEALED:
        epochs_on_sealed(durable, signal);
        break;
    case SIGNAL_ROWS_COPIED:
        checkpointer_on_copied(durable, signal);
        break;
    case SIGNAL_ROWS_LOADED:
        recovery_on_loaded(durable, signal);
        break;
    case SIGNAL_IO_DONE:
        on_job_done(durable, signal->job);
        break;
    default:
        fail_fast("main was sent %s", signal_name(signal->kind));
    }
    advance(durable);
}

void durable_on_timer(struct durable *durable)
{
    advance(durable);
}

void durable_on_request(struct durable *durable, const struct request *request)
{
    require(durable->recovery.has_succeeded);
    if (request->opcode == BATON_WIRE_CHECKPOINT)
        checkpointer_on_request(durable, request);
    else
        backups_on_request(durable, request);
    advance(durable);
}

int durable_log_dictionary(struct durable *durable, struct bytes dictionary, bool only_frees, uint64_t *epoch)
{
    size_t bytes = RECORD_OVERHEAD_BYTES_MAX + dictionary.length + ROOM_EPOCH_OVERHEAD_BYTES;
    if (!only_frees && dictionary.length > durable->pipeline->settings->redo_log_size / 4)
        return BATON_REDO_TOO_LARGE;
    if ((!only_frees && room_is_short(&durable->room)) || !room_claim(&durable->room, bytes, only_frees))
        return BATON_REDO_FULL;

    struct redo_part *part = memory_need(sizeof *part);
    part->claimed_bytes = bytes;
    record_write_dictionary(&part->records, dictionary);
    *epoch = epochs_hurry(durable);
    epochs_add_part(durable, *epoch, part);
    buffer_clear(&durable->dictionary);
    buffer_append_needed(&durable->dictionary, dictionary);
    return BATON_OK;
}

union durability_figures durable_figures(const struct durable *durable)
{
    return (union durability_figures){
        .epoch = durable->epochs.open,
        .durable_epoch = counter_get(&durable->epochs.durable),
        .redo_used = counter_get(&durable->room.used),
        .redo_size = counter_get(&durable->room.size),
        .disk_full = lacks_space(&durable->room),
        .checkpoints = durable->checkpointer.completed,
        .checkpoint_running = durable->checkpointer.state != CHECKPOINT_IDLE,
        .checkpoint_progress = (uint64_t)(checkpointer_progress(durable) * PER_MILLE),
        .recovery_progress = (uint64_t)(durable->recovery.progress * PER_MILLE),
    };
}

struct io_job *durable_create_job(struct durable *durable, enum io_task task)
{
    struct io_job *job = memory_need(sizeof *job);
    job->task = task;
    STAILQ_INIT(&job->parts);
    LIST_INSERT_HEAD(&durable->jobs, job, in_all);
    return job;
}

void durable_destroy_job(struct io_job *job)
{
    LIST_REMOVE(job, in_all);
    buffer_free(&job->bytes);
    backup_close(job->backup);
    free(job);
}

void durable_submit(struct durable *durable, struct io_job *job)
{
    durable_signal_post(durable->main, &durable->io.block,
                        (struct durable_signal){.kind = SIGNAL_IO_JOB, .job = job});
}

unsigned durable_broadcast(struct durable *durable, enum block_type type, struct durable_signal signal)
{
    const struct shape *shape = durable->pipeline->shape;
    for (unsigned i = 0; i < shape->counts[type]; i++)
        durable_signal_post(durable->main, shape->blocks[type][i], signal);
    return shape->counts[type];
}

void durable_refuse(struct durable *durable, const struct request *request, int status, const char *reason)
{
    outbox_reply(durable->outbox, request, status, bytes_of_string(reason), 0);
}
