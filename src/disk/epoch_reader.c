#include "disk/epoch_reader.h"

#include "disk/format_1.h"
#include "disk/record.h"

#include <baton/status.h>
#include <inttypes.h>

#define SLICE_BYTES (512 * KIB)

/* The part of one segment that a call reads. */
struct slice {
    struct storage *storage;
    struct disk_file opened; /* unless the segment is a kept one */
    struct disk_file *file;
    uint64_t base; /* the segment's position */
    uint64_t end;
};

static int say_lost(struct failure *failure, uint64_t epoch, const char *why)
{
    failure_set(failure, "the node no longer has the changes from epoch %" PRIu64 ": %s", epoch, why);
    return BATON_CHANGES_LOST;
}

static int say_foreign(struct failure *failure, uint64_t epoch)
{
    return say_lost(failure, epoch, "its DataDir was restored, replaced, damaged or written anew since then");
}

static int slice_open(struct slice *slice, struct storage *storage, uint64_t position, uint64_t bytes,
                      struct failure *failure)
{
    *slice = (struct slice){.storage = storage};
    uint64_t size;
    if (position >= storage->manifest.base) {
        struct manifest_place place = manifest_locate(&storage->manifest, position);
        const struct manifest_segment *segment = &storage->manifest.segments[place.segment];
        if (!disk_open(storage->disk, manifest_segment_name(segment->file).text, DISK_READ_UNCACHED,
                       &slice->opened, failure))
            return BATON_REFUSED;
        slice->file = &slice->opened;
        slice->base = position - place.offset;
        size = segment->size;
    } else {
        struct kept_segment *kept = kept_redo_find(&storage->kept, position);
        if (!kept)
            return BATON_CHANGES_LOST;
        slice->file = &kept->file;
        slice->base = kept->position;
        size = kept->size;
    }
    slice->end = MIN(MIN(position + bytes, slice->base + size), storage->redo.synced);
    frame_reader_restart(&storage->epoch_frames, slice->end - slice->base);
    return BATON_OK;
}

static bool slice_read(struct slice *slice, uint64_t position, struct frame *frame, struct failure *failure)
{
    return frame_read(&slice->storage->epoch_frames, slice->file, position - slice->base, frame, failure);
}

/* For a synced position of the manifest's at which a frame starts. */
static int read_header(struct storage *storage, uint64_t position, struct frame_header *header,
                       struct failure *failure)
{
    struct slice slice;
    struct frame frame = {0};
    int status = slice_open(&slice, storage, position, DISK_BLOCK_BYTES, failure);
    if (status == BATON_OK &&
        (!slice_read(&slice, position, &frame, failure) ||
         (frame.flaw && !disk_damaged(slice.file, position - slice.base, frame.flaw, failure))))
        status = BATON_REFUSED;
    disk_close(&slice.opened);
    *header = frame.header;
    return status;
}

/* An epoch with no records is not written. So after a start, any before the first in redo may have had some.
 */
static int find_oldest_epoch(struct storage *storage, uint64_t *oldest, struct failure *failure)
{
    const struct manifest *manifest = &storage->manifest;
    struct frame_header first = {.epoch = storage->redo.epoch + 1};
    int status = BATON_OK;
    if (storage->oldest_epoch || !manifest->checkpoint_file)
        first.epoch = MAX(storage->oldest_epoch, 1);
    else if (manifest->start.position < storage->redo.synced)
        status = read_header(storage, manifest->start.position, &first, failure);
    *oldest = first.epoch;
    return status;
}

int epoch_reader_begin(struct epoch_reader *reader, struct storage *storage, uint64_t epoch,
                       struct failure *failure)
{
    uint64_t next = storage->redo.epoch + 1, oldest = 0;
    if (!storage_is_whole(storage, failure))
        return BATON_FILES_LOST;
    if (epoch == 0 || epoch == next) {
        *reader = (struct epoch_reader){.start = storage->redo.head, .epoch = next};
        return BATON_OK;
    }
    if (epoch > next) {
        failure_set(failure,
                    "epoch %" PRIu64 " is not of this DataDir, or has yet to come: the next is %" PRIu64,
                    epoch, next);
        return BATON_CHANGES_LOST;
    }
    int status = find_oldest_epoch(storage, &oldest, failure);
    if (status == BATON_OK && epoch < oldest) {
        failure_set(failure,
                    "the node no longer has the changes from epoch %" PRIu64 ": its oldest is %" PRIu64,
                    epoch, oldest);
        return BATON_CHANGES_LOST;
    }
    *reader = (struct epoch_reader){.start = storage->manifest.start, .epoch = epoch, .is_seeking = true};
    return status;
}

/* Passes over a whole segment, if the next one opens before the wanted epoch. */
static int seek(struct epoch_reader *reader, struct storage *storage, struct failure *failure)
{
    const struct manifest *manifest = &storage->manifest;
    reader->is_seeking = false;
    if (reader->start.position < manifest->base)
        return BATON_OK;
    struct manifest_place place = manifest_locate(manifest, reader->start.position);
    uint64_t next = reader->start.position - place.offset + manifest->segments[place.segment].size;
    if (next >= storage->redo.synced)
        return BATON_OK;
    struct frame_header header;
    int status = read_header(storage, next, &header, failure);
    reader->is_seeking = status == BATON_OK && header.epoch < reader->epoch;
    if (reader->is_seeking)
        reader->start = (struct frame_chain){reader->start.stream, next, header.previous};
    return status;
}

static size_t length_of_whole_records(struct bytes records)
{
    struct bytes rest = records;
    for (struct record record; rest.data && record_take(&rest, &record);)
        continue;
    return records.length - rest.length;
}

/* Records of format 1 can be translated only as a whole group. */
static int gather(struct epoch_reader *reader, const struct frame *frame, size_t *whole_length,
                  struct failure *failure)
{
    struct buffer *records = &reader->records;
    bool is_last = frame->header.type == FRAME_LAST, is_old = frame->header.format == 1;
    buffer_append(records, frame->payload);
    if (records->failed) {
        failure_set(failure, "the node has no memory to read epoch %" PRIu64, frame->header.epoch);
        return BATON_BUFFERS_FULL;
    }
    if (is_old && is_last && !format_1_translate(records, 0))
        return say_foreign(failure, reader->epoch);
    *whole_length = is_old && !is_last ? 0 : length_of_whole_records(buffer_bytes(records));
    return is_last && *whole_length < records->length ? say_foreign(failure, reader->epoch) : BATON_OK;
}

static void drop_records(struct buffer *records, size_t length)
{
    records->length -= length;
    if (records->length && length)
        memmove(records->data, records->data + length, records->length);
    if (!records->length && records->capacity > 4 * FRAME_BYTES_MAX)
        buffer_free(records);
}

static int read_slice(struct epoch_reader *reader, struct slice *slice, epoch_visitor *visit, void *context,
                      struct failure *failure)
{
    struct frame_chain chain = reader->start;
    chain.position += reader->read_bytes;
    chain.previous = reader->read_bytes ? reader->previous : chain.previous;
    for (bool goes_on = true; goes_on && chain.position < slice->end;) {
        struct frame frame;
        if (!slice_read(slice, chain.position, &frame, failure))
            return BATON_REFUSED;
        if (!frame_follow(&chain, &frame, 0) || frame.header.type == FRAME_END)
            return say_foreign(failure, reader->epoch);
        bool is_wanted = frame.header.epoch >= reader->epoch, is_last = frame.header.type == FRAME_LAST;
        if (is_wanted) {
            size_t length = 0;
            int status = gather(reader, &frame, &length, failure);
            if (status != BATON_OK)
                return status;
            reader->unix_ms = frame.header.unix_ms;
            goes_on = visit(context, reader->start, frame.header.epoch,
                            bytes_of(reader->records.data, length), is_last);
            drop_records(&reader->records, length);
        }
        if (is_wanted && is_last)
            reader->epoch = frame.header.epoch + 1;
        if (!is_wanted || is_last)
            reader->start = chain;
        reader->read_bytes = chain.position - reader->start.position;
        reader->previous = chain.previous;
    }
    return BATON_OK;
}

int epoch_reader_read(struct epoch_reader *reader, struct storage *storage, epoch_visitor *visit,
                      void *context, struct failure *failure)
{
    const struct frame_chain *start = &reader->start, *head = &storage->redo.head;
    if (!storage_is_whole(storage, failure))
        return BATON_FILES_LOST;
    /* The nodes of a group have the same epochs, in files of their own. */
    if (start->stream != head->stream && storage->manifest.cluster_id && reader->epoch && !reader->read_bytes)
        return epoch_reader_begin(reader, storage, reader->epoch, failure);
    if (start->stream != head->stream || start->position > head->position ||
        start->position % DISK_BLOCK_BYTES)
        return say_foreign(failure, reader->epoch);
    if (start->position == head->position)
        return start->previous == head->previous ? BATON_OK : say_foreign(failure, reader->epoch);
    if (reader->is_seeking)
        return seek(reader, storage, failure);

    struct slice slice;
    int status = slice_open(&slice, storage, start->position + reader->read_bytes, SLICE_BYTES, failure);
    if (status == BATON_CHANGES_LOST)
        return say_lost(failure, reader->epoch,
                        "the subscriber fell behind, and a checkpoint released that redo");
    if (status == BATON_OK)
        status = read_slice(reader, &slice, visit, context, failure);
    disk_close(&slice.opened);
    return status;
}

void epoch_reader_close(struct epoch_reader *reader)
{
    buffer_free(&reader->records);
}
