#include "disk/stream.h"

#include "disk/format_1.h"

#include <stdlib.h>

enum { WRITTEN_FRAME_BYTES_MAX = 256 << 10 };

bool stream_create(struct stream_writer *writer, struct disk *disk, const char *name, uint64_t id,
                   struct failure *failure)
{
    *writer = (struct stream_writer){.chain.stream = id};
    disk_discard(disk, name);
    return disk_allocate(disk, name, 0, failure) && disk_open(disk, name, DISK_WRITE, &writer->file, failure);
}

static bool write_frame(struct stream_writer *writer, struct frame_source *source, struct failure *failure)
{
    uint64_t offset = writer->chain.position;
    uint8_t *frame = writer->file.disk->outgoing;
    size_t size = frame_build(frame, WRITTEN_FRAME_BYTES_MAX, source,
                              (struct frame_header){.synced = writer->synced}, &writer->chain);
    return disk_write(&writer->file, offset, bytes_of(frame, size), failure);
}

bool stream_write(struct stream_writer *writer, struct bytes group, struct failure *failure)
{
    for (struct frame_source source = {.parts = &group, .count = 1}; source.count;)
        if (!write_frame(writer, &source, failure))
            return false;
    return true;
}

bool stream_finish(struct stream_writer *writer, struct failure *failure)
{
    return write_frame(writer, NULL, failure) && disk_sync(&writer->file, failure);
}

void stream_writer_close(struct stream_writer *writer)
{
    disk_close(&writer->file);
}

bool stream_open(struct stream_reader *reader, struct disk *disk, const char *name, enum disk_access access,
                 struct failure *failure)
{
    struct frame first;
    *reader = (struct stream_reader){0};
    if (!disk_open(disk, name, access, &reader->file, failure) ||
        !frame_read(&reader->frames, &reader->file, 0, &first, failure))
        return false;
    if (memcmp(first.header.magic, FRAME_MAGIC, FRAME_MAGIC_BYTES) != 0)
        return disk_damaged(&reader->file, 0, "it is cut short, or is not one of baton's files", failure);
    if (first.header.format > FRAME_FORMAT) {
        failure_set(failure,
                    "the format version at offset %d is %u, which is newer than this batond's %d; use the "
                    "batond that wrote it, or a later one",
                    FRAME_MAGIC_BYTES, first.header.format, FRAME_FORMAT);
        return disk_reject(disk, name, failure->message, failure);
    }
    reader->chain.stream = first.header.stream;
    return true;
}

static bool check_nothing_follows(struct stream_reader *reader, struct failure *failure)
{
    uint8_t *block = disk_need_blocks(DISK_BLOCK_BYTES);
    size_t length = DISK_BLOCK_BYTES;
    bool read = disk_read(&reader->file, reader->chain.position, block, &length, failure);
    free(block);
    return read &&
           (!length || disk_damaged(&reader->file, reader->chain.position, "bytes follow its end", failure));
}

bool stream_read(struct stream_reader *reader, struct buffer *out, struct failure *failure)
{
    require(!reader->ended);
    for (bool inside_group = false;; inside_group = true) {
        struct frame frame;
        uint64_t offset = reader->chain.position;
        if (!frame_read(&reader->frames, &reader->file, offset, &frame, failure))
            return false;
        if (!frame_follow(&reader->chain, &frame, inside_group ? reader->format : 0))
            return disk_damaged(&reader->file, offset, frame.flaw, failure);
        if (frame.header.type == FRAME_END) {
            reader->ended = true;
            return inside_group ? disk_damaged(&reader->file, offset, "it ends inside a group", failure)
                                : check_nothing_follows(reader, failure);
        }
        reader->format = frame.header.format;
        reader->synced = frame.header.synced;
        if (!frame_gather(&reader->frames, &frame, out, failure))
            return false;
        if (frame.header.type == FRAME_LAST)
            return true;
    }
}

bool stream_read_records(struct stream_reader *reader, struct buffer *out, struct failure *failure)
{
    size_t length = out->length;
    uint64_t offset = reader->chain.position;
    return stream_read(reader, out, failure) &&
           (reader->format != 1 || format_1_translate(out, length) ||
            disk_damaged(&reader->file, offset, "a record is malformed", failure));
}

void stream_reader_close(struct stream_reader *reader)
{
    disk_close(&reader->file);
    frame_reader_free(&reader->frames);
}
