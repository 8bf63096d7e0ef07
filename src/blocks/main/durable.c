#include "blocks/main/durable.h"

#include <stdlib.h>

#include "base/memory.h"
#include "blocks/main/applying.h"
#include "blocks/main/definitions.h"
#include "disk/record.h"

#define ASSESS_EVERY_NS (100 * NS_PER_MS)

struct durable *durable_create(struct pipeline *pipeline, struct outbox *outbox,
                               struct definitions *definitions)
{
    struct durable *durable = memory_need_aligned(sizeof *durable);
    durable->pipeline = pipeline;
    durable->main = outbox->block;
    durable->outbox = outbox;
    durable->definitions = definitions;
    durable->assess_at_ns = CLOCK_NEVER;
    durable->epochs = &pipeline->durability.epochs;
    durable->space = &pipeline->durability.space;
    checkpointer_init(durable);
    atomic_store(&pipeline->admission.is_loading, true);
    atomic_store(&pipeline->admission.is_guarded, true);
    return durable;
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

bool durable_hurry_rewrite(struct durable *durable, uint64_t failures_max)
{
    if (!atomic_load(&durable->space->needs_rewrite) || durable->checkpointer.failed_rewrites >= failures_max)
        return false;
    durable->checkpointer.rewrite_at_ns = 0;
    block_set_timer(durable->main, 0);
    return true;
}

void durable_stop(struct durable *durable)
{
    durable->is_stopping = true;
    counter_set(&durable->space->allowed, UINT64_MAX);
}

void durable_destroy(struct durable *durable)
{
    checkpointer_destroy(durable);
    watchers_destroy(&durable->watchers);
    for (struct io_job *job = LIST_FIRST(&durable->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, in_all);
        durable_destroy_job(job);
    }
    buffer_free(&durable->dictionary);
    free(durable);
}

static bool has_refused(const struct redo_space *space)
{
    for (enum redo_use use = 0; use < REDO_USE_COUNT; use++)
        if (atomic_load(&space->refused[use]) != UINT64_MAX)
            return true;
    return false;
}

static bool lacks_space(const struct redo_space *space)
{
    return redo_space_is_full(space) ||
           (atomic_load(&space->has_no_checkpoints) && !atomic_load(&space->has_lost_files));
}

/* Nothing tells a node that somebody has made space on its disk. */
static uint64_t watch_full_disk(struct durable *durable)
{
    if (durable->assess_at_ns <= durable_now_ns(durable)) {
        durable_submit(durable, durable_create_job(durable, IO_ASSESS));
        durable->assess_at_ns = CLOCK_NEVER;
        durable->is_assessing = true;
    }
    if ((lacks_space(durable->space) || has_refused(durable->space)) && !durable->is_assessing)
        durable->assess_at_ns = MIN(durable->assess_at_ns, durable_now_ns(durable) + ASSESS_EVERY_NS);
    return durable->assess_at_ns;
}

/* Handlers only take note of what happened; all that follows from it is decided here. */
static void advance(struct durable *durable)
{
    if (!durable->recovery.has_succeeded || durable->is_stopping)
        return;
    block_set_timer(durable->main, checkpointer_advance(durable));
    block_set_timer(durable->main, backups_advance(durable));
    block_set_timer(durable->main, watchers_advance(durable));
    block_set_timer(durable->main, watch_full_disk(durable));
    counter_set(&durable->space->allowed, checkpointer_redo_allowed(durable));
}

static void on_job_done(struct durable *durable, struct io_job *job)
{
    switch (job->task) {
    case IO_ASSESS:
        durable->is_assessing = false;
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
    case IO_CHANGES_READ:
        watchers_on_job_done(durable, job);
        break;
    default:
        fail_fast("main was given a job of log's");
    }
}

void durable_execute(struct durable *durable, const struct signal *any)
{
    require(durable);
    const struct durable_signal *signal = durable_signal_of(any);
    switch (signal->kind) {
    case SIGNAL_EPOCH_DURABLE:
    case SIGNAL_SPACE_ALLOCATED:
    case SIGNAL_DISK_FULL:
    case SIGNAL_FILES_LOST:
        break;
    case SIGNAL_ROWS_COPIED:
        checkpointer_on_copied(durable, signal);
        break;
    case SIGNAL_ROWS_LOADED:
        recovery_on_loaded(durable, signal);
        break;
    case SIGNAL_APPLY:
        applying_begin(durable, signal->job);
        break;
    case SIGNAL_APPLIED:
        applying_on_applied(durable, signal);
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
    if (request->opcode == BATON_WIRE_BACKUP)
        backups_on_request(durable, request);
    else if (request->opcode == BATON_WIRE_WATCH)
        watchers_on_request(durable, request);
    else
        checkpointer_on_request(durable, request);
    advance(durable);
}

static uint64_t want_epoch(struct durable *durable, uint64_t epoch)
{
    durable_signal_post(durable->main, durable->pipeline->lasting.log,
                        (struct durable_signal){.kind = SIGNAL_EPOCH_WANTED, .epoch = epoch});
    return epoch;
}

uint64_t durable_hurry(struct durable *durable)
{
    uint64_t open = atomic_load(&durable->epochs->open);
    return want_epoch(durable, atomic_load(&durable->epochs->is_shut) ? open - 1 : open);
}

uint64_t durable_position_in_memory(const struct durable *durable)
{
    return membership_follows(durable->pipeline->membership) ? durable->applied_position
                                                             : counter_get(&durable->space->head);
}

static void keep_dictionary(struct durable *durable, struct bytes saved)
{
    buffer_clear(&durable->dictionary);
    buffer_append_needed(&durable->dictionary, saved);
    counter_set(&durable->space->dictionary_bytes, saved.length);
}

/* In a group, the build of an index goes on for as long as its primary does. */
bool durable_take_dictionary(struct durable *durable, struct bytes saved, struct failure *failure)
{
    struct dictionary *tables = &durable->definitions->dictionary;
    dictionary_destroy(tables);
    if (!dictionary_load(tables, saved, failure))
        return false;
    if (!durable->pipeline->membership)
        dictionary_drop_unbuilt_indexes(tables);
    for (size_t i = 0; i < tables->count; i++)
        table_names_set(&durable->pipeline->table_names, tables->schemas[i]);
    keep_dictionary(durable, saved);
    return true;
}

int durable_log_dictionary(struct durable *durable, struct bytes dictionary, bool only_frees, uint64_t *epoch)
{
    size_t bytes = RECORD_OVERHEAD_BYTES_MAX + dictionary.length;
    if (!only_frees && dictionary.length > durable->space->transaction_bytes_max)
        return BATON_REDO_TOO_LARGE;
    int status = pipeline_claim_redo(durable->pipeline, durable->main, bytes,
                                     only_frees ? REDO_FOR_EMPTYING : REDO_FOR_DATA);
    if (status != BATON_OK)
        return status;

    struct buffer records = {0};
    record_write_dictionary(&records, dictionary);
    *epoch = want_epoch(durable, durability_log_records(&durable->pipeline->durability, records));
    redo_space_release(durable->space, bytes);
    keep_dictionary(durable, dictionary);
    watchers_follow_tables(durable);
    return BATON_OK;
}

/* It may use the last reserve, so that a nearly full disk does not keep slots frozen. */
bool durable_log_slots(struct durable *durable, const struct owned_slots *owned)
{
    size_t bytes = RECORD_OVERHEAD_BYTES_MAX + sizeof *owned;
    bool is_claimed =
        pipeline_claim_redo(durable->pipeline, durable->main, bytes, REDO_FOR_EMPTYING) == BATON_OK;
    if (is_claimed) {
        want_epoch(durable, durability_log_slots(&durable->pipeline->durability, owned));
        redo_space_release(durable->space, bytes);
    }
    block_flush(durable->main);
    return is_claimed;
}

union durability_figures durable_figures(const struct durable *durable)
{
    return (union durability_figures){
        .epoch = atomic_load(&durable->epochs->open),
        .durable_epoch = atomic_load(&durable->epochs->on_disk),
        .redo_used = counter_get(&durable->space->used),
        .redo_size = counter_get(&durable->space->size),
        .disk_full = lacks_space(durable->space),
        .files_lost = atomic_load(&durable->space->has_lost_files),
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
    job->owner = durable->main;
    LIST_INSERT_HEAD(&durable->jobs, job, in_all);
    return job;
}

void durable_destroy_job(struct io_job *job)
{
    LIST_REMOVE(job, in_all);
    buffer_free(&job->bytes);
    backup_close(job->backup);
    change_feed_close(job->feed);
    free(job);
}

void durable_submit(struct durable *durable, struct io_job *job)
{
    durable_signal_post(durable->main, durable->pipeline->lasting.io,
                        (struct durable_signal){.kind = SIGNAL_IO_JOB, .job = job});
}

void durable_refuse(struct durable *durable, const struct request *request, int status, const char *reason)
{
    outbox_refuse_for(durable->outbox, request, status, reason);
}
