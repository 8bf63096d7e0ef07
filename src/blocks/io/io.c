#include "blocks/io/io.h"

#include "base/memory.h"
#include "blocks/io/group_jobs.h"
#include "signals/durable_signal.h"

#define REPLAY_BYTES (256 * KIB)
#define INSPECT_EVERY_NS (500 * NS_PER_MS)

static void write_epoch(struct io *io, struct io_job *job)
{
    struct redo_part *part;
    buffer_clear(&io->parts);
    job->size = 0;
    STAILQ_FOREACH (part, &job->parts, in_epoch) {
        struct bytes records = buffer_bytes(&part->records);
        buffer_append_needed(&io->parts, bytes_of(&records, sizeof records));
        job->size += records.length;
    }
    if (!allocator_make_room(&io->allocator, job->size, 1))
        fail_outside("the disk under DataDir %s has no space for %zu bytes of changes that are already made, "
                     "so the node stops; free some space, and start it again",
                     io->allocator.storage->disk->path, (size_t)job->size);

    const struct bytes *parts = (const void *)io->parts.data;
    if (!storage_write_epoch(io->allocator.storage, job->epoch, job->unix_ms, parts,
                             io->parts.length / sizeof *parts, &job->failure))
        storage_stop_node(&job->failure);
    atomic_store(&io->pipeline->durability.epochs.written, job->epoch);
    allocator_publish(&io->allocator);
    redo_space_remove_records(io->allocator.space, job->size);
}

static bool open_storage(struct io *io, struct io_job *job)
{
    const struct pipeline *pipeline = io->pipeline;
    uint64_t seed = key_hash(&pipeline->store.hasher, bytes_of_string("the seed of this start's files"));
    io->allocator.storage =
        storage_open(pipeline->outside.disk, pipeline->settings->redo_log_size, seed, &job->failure);
    if (!io->allocator.storage)
        return false;
    job->survey = &io->allocator.storage->found;
    io->replay = storage_replay(io->allocator.storage, &job->failure);
    return io->replay != NULL;
}

static double progress_of(const struct replay *replay)
{
    return replay->ended ? 1 : (double)replay->bytes_done / (double)MAX(replay->bytes_total, 1);
}

/* Reads that were queued behind a failed one find no replay. */
static bool replay_some(struct io *io, struct io_job *job)
{
    buffer_clear(&job->bytes);
    if (io->replay && !replay_read(io->replay, &job->bytes, REPLAY_BYTES, &job->failure)) {
        replay_close(io->replay);
        io->replay = NULL;
    }
    job->progress = io->replay ? progress_of(io->replay) : 0;
    job->is_last = io->replay && io->replay->ended;
    return io->replay != NULL;
}

static bool resume(struct io *io, struct io_job *job)
{
    replay_close(io->replay);
    io->replay = NULL;
    if (!storage_resume(io->allocator.storage, &job->failure))
        return false;
    allocator_assess(&io->allocator, 0);
    block_set_timer(&io->block, 0);
    return true;
}

/* The disk may have more space than it had. */
static void reassess(struct io *io)
{
    allocator_assess(&io->allocator, 0);
    allocator_forget_refusals(&io->allocator);
}

static enum storage_outcome begin_checkpoint(struct io *io, struct io_job *job)
{
    struct storage *storage = io->allocator.storage;
    storage_inspect(storage);
    if (storage->files == STORAGE_LOST) {
        uint64_t room = redo_space_needed(io->allocator.space, 0, REDO_FOR_DATA);
        enum storage_outcome outcome = storage_start_over(storage, room, &job->failure);
        if (outcome != STORAGE_DONE)
            return outcome;
        allocator_publish(&io->allocator);
    }
    job->epoch = storage->redo.epoch;
    return storage_checkpoint_begin(storage, &job->failure);
}

static enum storage_outcome advance_checkpoint(struct io *io, struct io_job *job)
{
    struct storage *storage = io->allocator.storage;
    if (job->task == IO_CHECKPOINT_BEGIN)
        return begin_checkpoint(io, job);
    if (!storage->checkpoint.file)
        return STORAGE_FULL;
    if (job->task == IO_CHECKPOINT_COMMIT) {
        allocator_limit_kept_redo(&io->allocator);
        storage->checkpoint.last_epoch = MIN(job->epoch, storage->redo.epoch);
        return storage_checkpoint_commit(storage, &job->failure);
    }
    return storage_checkpoint_write(storage, buffer_bytes(&job->bytes), job->synced, &job->failure);
}

static bool run_checkpoint_job(struct io *io, struct io_job *job)
{
    enum storage_outcome outcome = advance_checkpoint(io, job);
    if (outcome == STORAGE_BROKEN)
        storage_stop_node(&job->failure);
    job->size = io->allocator.storage->manifest.checkpoint_bytes;
    if (outcome == STORAGE_FULL || job->task == IO_CHECKPOINT_COMMIT)
        reassess(io);
    return outcome == STORAGE_DONE;
}

static bool read_backup(struct io *io, struct io_job *job)
{
    if (!job->backup) {
        struct replay *replay = storage_snapshot(io->allocator.storage, &job->failure);
        if (!replay)
            return false;
        job->backup = backup_open(replay);
        job->epoch = io->allocator.storage->redo.epoch;
    }
    if (!backup_read(job->backup, &job->bytes, &job->failure))
        return false;
    job->progress = progress_of(job->backup->replay);
    job->is_last = job->backup->ended;
    return true;
}

static bool run(struct io *io, struct io_job *job)
{
    switch (job->task) {
    case IO_WRITE_EPOCH:
        write_epoch(io, job);
        return true;
    case IO_ALLOCATE:
        allocator_serve_claims(&io->allocator);
        return true;
    case IO_MARK_SYNCED:
        if (!storage_mark_synced(io->allocator.storage, &job->failure))
            storage_stop_node(&job->failure);
        return true;
    case IO_ASSESS:
        reassess(io);
        return true;
    case IO_OPEN:
        return open_storage(io, job);
    case IO_REPLAY:
        return replay_some(io, job);
    case IO_RESUME:
        return resume(io, job);
    case IO_CHECKPOINT_BEGIN:
    case IO_CHECKPOINT_WRITE:
    case IO_CHECKPOINT_COMMIT:
        return run_checkpoint_job(io, job);
    case IO_BACKUP_READ:
        return read_backup(io, job);
    case IO_CHANGES_READ:
        job->status = change_feed_read(job->feed, io->allocator.storage, &job->bytes, &job->failure);
        job->epoch = io->allocator.storage->redo.epoch;
        return job->status == BATON_OK;
    default:
        return group_jobs_run(&io->allocator, job);
    }
}

static void tell_main(struct io *io, enum signal_kind kind)
{
    durable_signal_post(&io->block, io->pipeline->lasting.main, (struct durable_signal){.kind = kind});
}

static void publish_dir_state(struct io *io)
{
    if (io->allocator.storage &&
        dir_monitor_publish(&io->monitor, io->allocator.storage, io->allocator.space))
        tell_main(io, SIGNAL_FILES_LOST);
}

void io_inspect(struct block *block)
{
    struct io *io = io_of(block);
    dir_monitor_inspect(&io->monitor, io->allocator.storage);
    allocator_limit_kept_redo(&io->allocator);
    publish_dir_state(io);
    block_flush(block);
    block_set_timer(block, block->worker->now_ns + INSPECT_EVERY_NS);
}

static bool writes_epochs(const struct io_job *job)
{
    return job->task == IO_WRITE_EPOCH || job->task == IO_WRITE_RECEIVED;
}

static void serve(struct io *io, struct io_job *job)
{
    job->has_failed = !run(io, job);
    publish_dir_state(io);
    size_t epoch_bytes = writes_epochs(job) ? job->size : 0;
    durable_signal_post(&io->block, job->owner, (struct durable_signal){.kind = SIGNAL_IO_DONE, .job = job});
    block_flush(&io->block);

    /* After the answer, which clients are waiting for. */
    if (!epoch_bytes || !allocator_needs_assessing(&io->allocator, epoch_bytes))
        return;
    allocator_assess(&io->allocator, epoch_bytes);
    if (redo_space_is_full(io->allocator.space))
        tell_main(io, SIGNAL_DISK_FULL);
}

static size_t execute(struct block *block, const struct signal *signals, size_t count)
{
    struct io *io = io_of(block);
    struct io_job *job = durable_signal_of(signals)->job;
    require(count >= 1 && signals->kind == SIGNAL_IO_JOB);
    if (writes_epochs(job) || job->task == IO_ALLOCATE)
        serve(io, job);
    else
        STAILQ_INSERT_TAIL(&io->waiting, job, in_queue);
    return 1;
}

static size_t work(struct block *block, size_t limit)
{
    (void)limit;
    struct io *io = io_of(block);
    struct io_job *job = STAILQ_FIRST(&io->waiting);
    if (!job)
        return 0;
    STAILQ_REMOVE_HEAD(&io->waiting, in_queue);
    serve(io, job);
    return 1;
}

struct block *io_create(struct pipeline *pipeline)
{
    static const struct block_class class = {
        .type = BLOCK_IO, .execute = execute, .work = work, .on_timer = io_inspect};
    struct io *io = memory_need_aligned(sizeof *io);
    block_init(&io->block, &class, IO_BLOCK_ID, 0);
    io->pipeline = pipeline;
    io->allocator = (struct allocator){.pipeline = pipeline, .space = &pipeline->durability.space};
    STAILQ_INIT(&io->waiting);
    return &io->block;
}

void io_finish(struct block *block)
{
    storage_checkpoint_abandon(io_of(block)->allocator.storage);
}

void io_destroy(struct block *block)
{
    struct io *io = io_of(block);
    replay_close(io->replay);
    storage_close(io->allocator.storage);
    buffer_free(&io->parts);
    block_destroy(block);
    free(io);
}
