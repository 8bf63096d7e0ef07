#include "blocks/io/group_jobs.h"

static bool write_received(struct allocator *allocator, struct io_job *job)
{
    const struct received_epoch *epochs = (const void *)job->received.data;
    size_t count = job->received.length / sizeof *epochs;
    const uint8_t *records = job->bytes.data;
    for (size_t i = 0, offset = 0; i < count; offset += epochs[i++].length)
        if (epochs[i].length && !catalog_absorb(&job->catalog, bytes_of(records + offset, epochs[i].length)))
            return failure_set(&job->failure, "a record is malformed");
    job->size = job->bytes.length;
    if (!allocator_make_room(allocator, job->size, count))
        return failure_set(&job->failure, "this node's disk has no room for redo");

    for (size_t i = 0, offset = 0; i < count; offset += epochs[i++].length) {
        struct bytes part = bytes_of(epochs[i].length ? records + offset : NULL, epochs[i].length);
        if (!(i + 1 < count ? storage_append_epoch : storage_write_epoch)(
                allocator->storage, epochs[i].epoch, epochs[i].unix_ms, &part, 1, &job->failure))
            storage_stop_node(&job->failure);
    }
    job->position = allocator->storage->redo.head.position;
    allocator_publish(allocator);
    return true;
}

static bool store_terms(struct storage *storage, struct io_job *job)
{
    enum storage_outcome outcome = storage_set_terms(storage, job->cluster, job->history->terms,
                                                     job->history->term_count, &job->failure);
    if (outcome == STORAGE_BROKEN)
        storage_stop_node(&job->failure);
    return outcome == STORAGE_DONE;
}

/* Its failure is no failure of the storage, which must not take it for its own. */
static bool write_copy(struct storage *storage, struct rejoin_copy *copy, struct io_job *job)
{
    copy->epoch = job->epoch;
    copy->unix_ms = job->unix_ms;
    bool is_written = rejoin_copy_write(copy, storage->disk, random_next(&storage->random),
                                        buffer_bytes(&job->bytes), &job->failure) &&
                      (!job->is_last || rejoin_copy_finish(copy, &job->failure));
    storage->disk->ran_out = false;
    return is_written;
}

bool group_jobs_run(struct allocator *allocator, struct io_job *job)
{
    struct storage *storage = allocator->storage;
    struct rejoin_copy *copy = &allocator->pipeline->outside.ending->copy;
    switch (job->task) {
    case IO_STORE_TERMS:
        return store_terms(storage, job);
    case IO_WRITE_RECEIVED:
        return write_received(allocator, job);
    case IO_WRITE_COPY:
        return write_copy(storage, copy, job);
    case IO_DROP_COPY:
        rejoin_copy_close(copy, storage->disk);
        return true;
    case IO_FEED_SLOTS:
        job->status = slot_feed_read(job->slot_feed, storage, &job->bytes, &job->failure);
        return job->status == BATON_OK;
    default:
        job->status = (job->task == IO_FEED_COPY ? feed_read_copy : feed_read_epochs)(
            job->feed_to_node, storage, &job->bytes, &job->failure);
        return job->status == BATON_OK;
    }
}
