#include "disk/frame.h"

#include <stdlib.h>
#include <xxhash.h>

enum { WINDOW_BYTES = 2 * FRAME_BYTES_MAX, CHECKED_FROM = offsetof(struct frame_header, type) };

/* The seed keeps a frame whose format is damaged from passing for one of another format. */
static uint64_t checksum_of(const uint8_t *frame, const struct frame_header *header)
{
    return XXH3_64bits_withSeed(frame + CHECKED_FROM, frame_size(header) - CHECKED_FROM, header->format - 1U);
}

uint64_t frame_seal(uint8_t *frame)
{
    struct frame_header header;
    memcpy(&header, frame, sizeof header);
    header.checksum = checksum_of(frame, &header);
    memcpy(frame, &header, sizeof header);
    return header.checksum;
}

static size_t drain(struct frame_source *source, uint8_t *out, size_t room)
{
    size_t length = 0;
    for (; source->count; source->parts++, source->count--, source->offset = 0) {
        size_t step = MIN(source->parts->length - source->offset, room - length);
        if (step)
            memcpy(out + length, source->parts->data + source->offset, step);
        length += step;
        source->offset += step;
        if (source->offset < source->parts->length)
            break;
    }
    return length;
}

size_t frame_build(uint8_t *out, size_t room, struct frame_source *source, struct frame_header header,
                   struct frame_chain *chain)
{
    require(room >= DISK_BLOCK_BYTES && room <= FRAME_BYTES_MAX && room % DISK_BLOCK_BYTES == 0);
    memcpy(header.magic, FRAME_MAGIC, sizeof header.magic);
    header.format = FRAME_FORMAT;
    header.type = FRAME_END;
    header.length = 0;
    if (source) {
        header.length = (uint32_t)drain(source, out + sizeof header, room - sizeof header);
        header.type = source->count ? FRAME_PART : FRAME_LAST;
    }
    header.stream = chain->stream;
    header.position = chain->position;
    header.previous = chain->previous;

    size_t size = frame_size(&header);
    memcpy(out, &header, sizeof header);
    memset(out + sizeof header + header.length, 0, size - sizeof header - header.length);
    chain->previous = frame_seal(out);
    chain->position += size;
    return size;
}

static bool holds(const struct frame_reader *reader, const struct disk_file *file, uint64_t offset,
                  size_t length)
{
    return reader->file == file && offset >= reader->offset &&
           offset + length <= reader->offset + reader->length;
}

/* `*data` is NULL if the file ends first. */
static bool view(struct frame_reader *reader, struct disk_file *file, uint64_t offset, size_t length,
                 const uint8_t **data, struct failure *failure)
{
    if (!holds(reader, file, offset, length)) {
        if (!reader->window)
            reader->window = disk_need_blocks(WINDOW_BYTES);
        /* A short first read, since some callers want only a file's first block. */
        reader->length = reader->file == file ? WINDOW_BYTES : length;
        if (reader->read_ahead_to)
            reader->length = MIN(MAX(offset + length, reader->read_ahead_to) - offset, WINDOW_BYTES);
        reader->file = file;
        reader->offset = offset;
        if (!disk_read(file, offset, reader->window, &reader->length, failure))
            return false;
    }
    *data = holds(reader, file, offset, length) ? reader->window + (offset - reader->offset) : NULL;
    return true;
}

static const char *flaw_of(const struct frame_header *header)
{
    if (memcmp(header->magic, FRAME_MAGIC, sizeof header->magic) != 0)
        return "no frame starts here";
    if (header->format < 1 || header->format > FRAME_FORMAT)
        return "the frame is of an unknown format";
    bool known = header->type == FRAME_PART || header->type == FRAME_LAST ||
                 (header->type == FRAME_END && !header->length);
    return known && frame_size(header) <= FRAME_BYTES_MAX ? NULL : "the frame's header is malformed";
}

bool frame_read(struct frame_reader *reader, struct disk_file *file, uint64_t offset, struct frame *frame,
                struct failure *failure)
{
    const uint8_t *data = NULL;
    *frame = (struct frame){0};
    if (!view(reader, file, offset, DISK_BLOCK_BYTES, &data, failure))
        return false;
    if (data) {
        memcpy(&frame->header, data, offsetof(struct frame_header, checksum));
        memcpy(&frame->header, data, frame_header_size(&frame->header));
        frame->flaw = flaw_of(&frame->header);
        if (frame->flaw)
            return true;
        if (!view(reader, file, offset, frame_size(&frame->header), &data, failure))
            return false;
    }
    frame->cut_short = !data;
    if (!data)
        frame->flaw = "the file is cut short";
    else if (checksum_of(data, &frame->header) != frame->header.checksum)
        frame->flaw = "the checksum is wrong";
    else
        frame->payload = bytes_of(data + frame_header_size(&frame->header), frame->header.length);
    return true;
}

bool frame_gather(const struct frame_reader *reader, const struct frame *frame, struct buffer *group,
                  struct failure *failure)
{
    if (!reader->is_for_a_client)
        buffer_need(group, frame->payload.length);
    buffer_append(group, frame->payload);
    return !group->failed ||
           failure_set(failure, "the system gives the node no memory to read its largest values; raise "
                                "`ulimit -v` and `ulimit -d`, or try again when fewer clients are at work");
}

void frame_reader_restart(struct frame_reader *reader, uint64_t read_ahead_to)
{
    reader->file = NULL;
    reader->read_ahead_to = read_ahead_to;
}

void frame_reader_free(struct frame_reader *reader)
{
    free(reader->window);
    *reader = (struct frame_reader){0};
}

bool frame_follow(struct frame_chain *chain, struct frame *frame, unsigned group_format)
{
    const struct frame_header *header = &frame->header;
    bool next = header->stream == chain->stream && header->position == chain->position &&
                header->previous == chain->previous && (!group_format || header->format == group_format);
    if (!frame->flaw && !next)
        frame->flaw = "the frame belongs elsewhere";
    if (frame->flaw)
        return false;
    chain->position += frame_size(header);
    chain->previous = header->checksum;
    return true;
}
