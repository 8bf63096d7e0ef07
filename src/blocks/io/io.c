#include "blocks/io/io.h"

#include "blocks/durable/durable_signal.h"

#define REPLAY_BYTES (256 * KIB)

/* A failed sync is never tried again: the kernel may have dropped the bytes and would report success next
 * time. */
static void stop_unless(bool succeeded, const struct io_job *job)
{
    if (!succeeded)
        fail_fast("%s", job->failure.message);
}

static void write_epoch(struct io *io, struct io_job *job)
{
    struct redo_writer *redo = &io->room->storage->redo;
    size_t claimed_bytes = 0;
    struct redo_part *part;
    buffer_clear(&io->parts);
    job->size = 0;
    STAILQ_FOREACH (part, &job->parts, in_epoch) {
        struct bytes records = buffer_bytes(&part->records);
        buffer_append_needed(&io->parts, bytes_of(&records, sizeof records));
        job->size += records.length;
        claimed_bytes += part->claimed_bytes;
    }
    uint64_t size_max = job->size + job->size / 256 + ROOM_EPOCH_OVERHEAD_BYTES;
    if (atomic_load(&io->room->allocated) < size_max && !room_force(io->room, size_max))
        fail_fast("no room for %zu bytes of redo, of which %zu were claimed", (size_t)job->size,
                  claimed_bytes);

    const struct bytes *parts = (const void *)io->parts.data;
    stop_unless(redo_writer_append(redo, job->epoch, job->unix_ms, parts, io->parts.length / sizeof *parts,
                                   &job->failure) &&
                    redo_writer_sync(redo, &job->failure),
                job);
    room_publish(io->room);
    room_release(io->room, claimed_bytes);
}

static bool open_storage(struct io *io, struct io_job *job)
{
    const struct pipeline *pipeline = io->room->pipeline;
    uint64_t seed = key_hash(&pipeline->store.hasher, bytes_of_string("the seed of this start's files"));
    io->room->storage =
        storage_open(pipeline->outside.disk, pipeline->settings->redo_log_size, seed, &job->failure);
    if (!io->room->storage)
        return false;
    job->survey = &io->room->storage->found;
    io->replay = storage_replay(io->room->storage, &job->failure);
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
    if (!storage_resume(io->room->storage, &job->failure))
        return false;
    room_assess(io->room, 0);
    return true;
}

static enum storage_outcome advance_checkpoint(struct storage *storage, struct io_job *job)
{
    if (job->task == IO_CHECKPOINT_BEGIN)
        return storage_checkpoint_begin(storage, &job->failure);
    if (!storage->checkpoint.file)
        return STORAGE_FULL;
    if (job->task == IO_CHECKPOINT_COMMIT)
        return storage_checkpoint_commit(storage, &job->failure);
    return storage_checkpoint_write(storage, buffer_bytes(&job->bytes), &job->failure);
}

static bool run_checkpoint_job(struct io *io, struct io_job *job)
{
    enum storage_outcome outcome = advance_checkpoint(io->room->storage, job);
    stop_unless(outcome != STORAGE_BROKEN, job);
    job->size = io->room->storage->manifest.checkpoint_bytes;
    if (outcome == STORAGE_FULL || job->task == IO_CHECKPOINT_COMMIT)
        room_assess(io->room, 0);
    return outcome == STORAGE_DONE;
}

static bool read_backup(struct io *io, struct io_job *job)
{
    if (!job->backup) {
        struct replay *replay = storage_snapshot(io->room->storage, &job->failure);
        if (!replay)
            return false;
        job->backup = backup_open(replay);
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
    case IO_VOUCH:
        stop_unless(redo_writer_mark_synced(&io->room->storage->redo, &job->failure), job);
        return true;
    case IO_ASSESS:
        room_assess(io->room, 0);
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
    }
    fail_fast("io has no task %d", job->task);
}

static void serve(struct io *io, struct io_job *job)
{
    pthread_mutex_lock(&io->room->lock);
    job->has_failed = !run(io, job);
    pthread_mutex_unlock(&io->room->lock);
    size_t epoch_bytes = job->task == IO_WRITE_EPOCH ? job->size : 0;
    durable_signal_post(&io->block, io->main, (struct durable_signal){.kind = SIGNAL_IO_DONE, .job = job});
    block_flush(&io->block);
    if (!epoch_bytes)
        return;

    /* After the answer, which clients are waiting for. */
    pthread_mutex_lock(&io->room->lock);
    if (room_needs_assessing(io->room, epoch_bytes))
        room_assess(io->room, epoch_bytes);
    pthread_mutex_unlock(&io->room->lock);
}

static size_t execute(struct block *block, const struct signal *signals, size_t count)
{
    struct io *io = CONTAINER_OF(block, struct io, block);
    struct io_job *job = durable_signal_of(signals)->job;
    require(count >= 1 && signals->kind == SIGNAL_IO_JOB);
    if (job->task == IO_WRITE_EPOCH)
        serve(io, job);
    else
        STAILQ_INSERT_TAIL(&io->waiting, job, in_queue);
    return 1;
}

static size_t work(struct block *block, size_t limit)
{
    (void)limit;
    struct io *io = CONTAINER_OF(block, struct io, block);
    struct io_job *job = STAILQ_FIRST(&io->waiting);
    if (!job)
        return 0;
    STAILQ_REMOVE_HEAD(&io->waiting, in_queue);
    serve(io, job);
    return 1;
}

static const struct block_class IO_CLASS = {.type = BLOCK_IO, .execute = execute, .work = work};

void io_init(struct io *io, struct block *main, struct room *room)
{
    *io = (struct io){.main = main, .room = room};
    block_init(&io->block, &IO_CLASS, IO_BLOCK_ID, 0);
    STAILQ_INIT(&io->waiting);
}

void io_destroy(struct io *io)
{
    replay_close(io->replay);
    buffer_free(&io->parts);
    block_destroy(&io->block);
}
