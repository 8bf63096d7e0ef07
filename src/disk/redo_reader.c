#include "disk/redo_reader.h"

#include "base/memory.h"
#include "disk/format_1.h"

#include <stdlib.h>

/* From this size on, doubling an epoch's buffer takes more memory than a tight limit leaves. */
#define LARGE_EPOCH_BYTES (4 * MIB)

bool redo_reader_open(struct redo_reader *reader, struct disk *disk, const struct manifest *manifest,
                      enum disk_access access, struct failure *failure)
{
    *reader = (struct redo_reader){.manifest = *manifest,
                                   .chain = manifest->start,
                                   .epoch = manifest->epoch,
                                   .unix_ms = manifest->unix_ms};
    reader->segments = memory_need((manifest->segment_count + 1) * sizeof *reader->segments);
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!disk_open(disk, manifest_segment_name(manifest->segments[i].file).text, access,
                       &reader->segments[i], failure))
            return false;
    return true;
}

bool redo_reader_damaged(const struct redo_reader *reader, uint64_t position, const char *what,
                         struct failure *failure)
{
    struct manifest_place place = manifest_locate(&reader->manifest, position);
    if (place.segment == reader->manifest.segment_count)
        place.offset = reader->manifest.segments[--place.segment].size;
    return disk_damaged(&reader->segments[place.segment], place.offset, what, failure);
}

/* A cut lowers the manifest's `synced` to itself, and that rises again only over frames written since. */
static bool was_cut_off(const struct manifest *manifest, uint64_t position, const struct frame *frame)
{
    return !frame->flaw && position >= manifest->synced && frame->header.cuts < manifest->cuts;
}

static bool read_at(struct redo_reader *reader, uint64_t position, struct frame *frame,
                    struct failure *failure)
{
    struct manifest_place place = manifest_locate(&reader->manifest, position);
    if (place.segment == reader->manifest.segment_count) {
        *frame = (struct frame){.flaw = "the redo ends too soon"};
        return true;
    }
    if (!frame_read(&reader->frames, &reader->segments[place.segment], place.offset, frame, failure))
        return false;
    if (!frame->flaw &&
        place.offset + frame_size(&frame->header) > reader->manifest.segments[place.segment].size)
        frame->flaw = "the frame overruns its segment";
    if (was_cut_off(&reader->manifest, position, frame))
        *frame = (struct frame){.flaw = "the frame was cut off"};
    return true;
}

/* Raises `synced` to the furthest position that a frame from `position` on says was synced. The search covers
 * the segment that it starts in and the next. A later one is skipped if it doesn't open with a frame, as all
 * used ones do. */
static bool find_synced(struct redo_reader *reader, uint64_t position, uint64_t *synced,
                        struct failure *failure)
{
    const struct manifest *manifest = &reader->manifest;
    size_t first = manifest_locate(manifest, position).segment;
    for (uint64_t end = manifest_end(manifest); position < end && *synced <= reader->chain.position;) {
        struct frame frame;
        if (!read_at(reader, position, &frame, failure))
            return false;
        struct manifest_place place = manifest_locate(manifest, position);
        if (!frame.flaw && frame.header.stream == manifest->start.stream && frame.header.position == position)
            *synced = MAX(*synced, frame.header.synced);
        else if ((place.offset == 0 && place.segment > first + 1) ||
                 (frame.cut_short && !frame.header.format))
            position += manifest->segments[place.segment].size - place.offset - DISK_BLOCK_BYTES;
        position += DISK_BLOCK_BYTES;
    }
    return true;
}

/* Segments have their full size before the manifest names them, so no crash cuts one short. */
static bool end_at(struct redo_reader *reader, uint64_t position, const struct frame *frame,
                   struct failure *failure)
{
    uint64_t synced = reader->manifest.synced;
    if (!find_synced(reader, position, &synced, failure))
        return false;
    if (synced > reader->chain.position || frame->cut_short)
        return redo_reader_damaged(reader, position, frame->flaw ? frame->flaw : "an epoch is missing",
                                   failure);
    reader->ended = true;
    reader->torn =
        position > reader->chain.position ||
        (frame->flaw && frame->header.stream == reader->chain.stream && frame->header.position == position);
    return true;
}

/* A term or a cut is in the manifest before any frame is written under it. Its oldest terms may have gone
 * since. */
static bool suits_manifest(const struct manifest *manifest, const struct frame_header *header)
{
    uint64_t term = manifest_term_of(manifest, header->epoch);
    bool is_forgotten = !term && manifest->term_count && header->term < manifest->terms[0].term;
    return (header->term == term || is_forgotten) && header->cuts <= manifest->cuts;
}

/* Makes room for the rest of the epoch at once. Any flaw shows when its frames are read again. */
static void expect_rest(struct redo_reader *reader, struct frame_chain chain, struct buffer *out)
{
    size_t length = 0;
    struct frame frame;
    struct failure ignored;
    while (read_at(reader, chain.position, &frame, &ignored) && frame_follow(&chain, &frame, 0)) {
        length += frame.payload.length;
        if (frame.header.type != FRAME_PART)
            break;
    }
    buffer_fit(out, length);
}

bool redo_reader_next(struct redo_reader *reader, struct buffer *out, struct failure *failure)
{
    require(!reader->ended);
    size_t length_before = out->length;
    struct frame_chain chain = reader->chain;
    struct frame frame = {0};
    do {
        unsigned group_format = frame.header.format;
        uint64_t position = chain.position;
        if (!read_at(reader, position, &frame, failure))
            return false;
        if (!frame_follow(&chain, &frame, group_format) || frame.header.type == FRAME_END) {
            out->length = length_before;
            return end_at(reader, position, &frame, failure);
        }
        if (!suits_manifest(&reader->manifest, &frame.header))
            return redo_reader_damaged(reader, position, "the frame's term or cut is not in the manifest",
                                       failure);
        if (!frame_gather(&reader->frames, &frame, out, failure))
            return false;
        size_t length = out->length - length_before;
        if (frame.header.type == FRAME_PART && length >= LARGE_EPOCH_BYTES &&
            length - frame.payload.length < LARGE_EPOCH_BYTES)
            expect_rest(reader, chain, out);
    } while (frame.header.type == FRAME_PART);
    if (frame.header.format == 1 && !format_1_translate(out, length_before))
        return redo_reader_damaged(reader, reader->chain.position, "a record is malformed", failure);
    reader->chain = chain;
    if (frame.header.epoch > reader->epoch) {
        reader->epoch = frame.header.epoch;
        reader->unix_ms = frame.header.unix_ms;
    }
    return true;
}

void redo_reader_close(struct redo_reader *reader)
{
    for (size_t i = 0; reader->segments && i < reader->manifest.segment_count; i++)
        disk_close(&reader->segments[i]);
    free(reader->segments);
    reader->segments = NULL;
    frame_reader_free(&reader->frames);
}
