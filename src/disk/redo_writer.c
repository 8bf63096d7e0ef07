#include "disk/redo_writer.h"

enum { SMALL_FRAME_BYTES = 32 << 10, PREWRITE_BYTES = 256 << 10 };

void redo_writer_init(struct redo_writer *writer, struct disk *disk, const struct manifest *manifest,
                      struct frame_chain head, uint64_t epoch, int64_t unix_ms, uint64_t run)
{
    *writer = (struct redo_writer){.disk = disk,
                                   .manifest = manifest,
                                   .head = head,
                                   .epoch = epoch,
                                   .unix_ms = unix_ms,
                                   .synced = head.position,
                                   .run = run};
}

static bool enter_segment(struct redo_writer *writer, uint64_t file, struct failure *failure)
{
    if (writer->segment.disk && writer->segment_file == file)
        return true;
    if (writer->segment.disk && writer->synced < writer->head.position &&
        !disk_sync(&writer->segment, failure))
        return false;
    disk_close(&writer->segment);
    writer->written_files = MAX(writer->written_files, writer->segment_file + 1);
    writer->segment_file = file;
    return disk_open(writer->disk, manifest_segment_name(file).text, DISK_WRITE, &writer->segment, failure);
}

/* The first write to a preallocated block changes the file's metadata, and the sync then waits for the file
 * system's journal too. A small frame therefore takes zeros along, which spares the frames after it. Returns
 * the new size. */
static size_t prewrite_zeros(struct redo_writer *writer, uint64_t position, size_t size, size_t room)
{
    if (writer->segment_file < writer->written_files || position + size <= writer->written_to ||
        size > SMALL_FRAME_BYTES)
        return size;
    size_t extended = MIN(room, PREWRITE_BYTES);
    memset(writer->disk->outgoing + size, 0, extended - size);
    writer->written_to = position + extended;
    return extended;
}

static bool write_frame(struct redo_writer *writer, struct frame_source *source, struct frame_chain *chain,
                        struct failure *failure)
{
    uint64_t position = chain->position;
    struct manifest_place place = manifest_locate(writer->manifest, position);
    require(place.segment < writer->manifest->segment_count);
    const struct manifest_segment *segment = &writer->manifest->segments[place.segment];
    if (!enter_segment(writer, segment->file, failure))
        return false;

    size_t room = MIN(segment->size - place.offset, FRAME_BYTES_MAX);
    struct frame_header header = {.epoch = writer->epoch,
                                  .synced = writer->synced,
                                  .run = writer->run,
                                  .term = manifest_term_of(writer->manifest, writer->epoch),
                                  .unix_ms = writer->unix_ms,
                                  .cuts = writer->manifest->cuts};
    uint8_t *frame = writer->disk->outgoing;
    size_t size = prewrite_zeros(writer, position, frame_build(frame, room, source, header, chain), room);
    return disk_write(&writer->segment, place.offset, bytes_of(frame, size), failure);
}

bool redo_writer_append(struct redo_writer *writer, uint64_t epoch, int64_t unix_ms,
                        const struct bytes *parts, size_t count, struct failure *failure)
{
    require(epoch > writer->epoch && count > 0);
    writer->epoch = epoch;
    writer->unix_ms = unix_ms;
    for (struct frame_source source = {.parts = parts, .count = count}; source.count;)
        if (!write_frame(writer, &source, &writer->head, failure))
            return false;
    return true;
}

bool redo_writer_sync(struct redo_writer *writer, struct failure *failure)
{
    if (writer->synced < writer->head.position && !disk_sync(&writer->segment, failure))
        return false;
    writer->synced = writer->head.position;
    return true;
}

bool redo_writer_mark_synced(struct redo_writer *writer, struct failure *failure)
{
    require(writer->synced == writer->head.position);
    struct frame_chain chain = writer->head;
    return chain.position == manifest_end(writer->manifest) ||
           (write_frame(writer, NULL, &chain, failure) && disk_sync(&writer->segment, failure));
}

void redo_writer_give_up_segment(struct redo_writer *writer)
{
    disk_close(&writer->segment);
    writer->synced = writer->head.position;
    writer->written_to = 0;
}

void redo_writer_close(struct redo_writer *writer)
{
    disk_close(&writer->segment);
}
