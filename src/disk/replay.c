#include "disk/replay.h"

#include "base/memory.h"

#include <stdlib.h>

/* It is read once, so the page cache would only cost a copy, and memory that the rows need. */
static bool open_checkpoint(struct replay *replay, struct disk *disk, const struct manifest *manifest,
                            struct failure *failure)
{
    if (!manifest->checkpoint_file) {
        replay->checkpoint.ended = true;
        return true;
    }
    if (!stream_open(&replay->checkpoint, disk, manifest_checkpoint_name(manifest->checkpoint_file).text,
                     DISK_READ_UNCACHED, failure))
        return false;
    replay->checkpoint.chain.stream = manifest->checkpoint_id;
    return true;
}

struct replay *replay_open(struct disk *disk, const struct manifest *manifest, uint64_t redo_end,
                           enum disk_access access, struct failure *failure)
{
    struct replay *replay = memory_need(sizeof *replay);
    replay->redo_end = redo_end;
    replay->bytes_total = manifest->checkpoint_bytes + (redo_end - manifest->start.position);
    if (open_checkpoint(replay, disk, manifest, failure) &&
        redo_reader_open(&replay->redo, disk, manifest, access, failure)) {
        /* Whatever stops the reader before this position is damage. */
        replay->redo.manifest.synced = redo_end;
        return replay;
    }
    replay_close(replay);
    return NULL;
}

static bool is_sound_from(struct replay *replay, const struct buffer *out, size_t offset)
{
    return offset == out->length ||
           catalog_absorb(&replay->seen, bytes_of(out->data + offset, out->length - offset));
}

static bool read_checkpoint(struct replay *replay, struct buffer *out, struct failure *failure)
{
    size_t length = out->length;
    uint64_t position = replay->checkpoint.chain.position;
    if (!stream_read_records(&replay->checkpoint, out, failure))
        return false;
    replay->bytes_done += replay->checkpoint.chain.position - position;
    return is_sound_from(replay, out, length) ||
           disk_damaged(&replay->checkpoint.file, position, "a record is malformed", failure);
}

static bool read_redo(struct replay *replay, struct buffer *out, struct failure *failure)
{
    size_t length = out->length;
    uint64_t position = replay->redo.chain.position;
    if (!redo_reader_next(&replay->redo, out, failure))
        return false;
    replay->bytes_done += replay->redo.chain.position - position;
    return is_sound_from(replay, out, length) ||
           redo_reader_damaged(&replay->redo, position, "a record is malformed", failure);
}

static uint64_t redo_due(const struct replay *replay)
{
    return replay->checkpoint.ended ? replay->redo_end : MIN(replay->checkpoint.synced, replay->redo_end);
}

bool replay_read(struct replay *replay, struct buffer *out, size_t wanted, struct failure *failure)
{
    /* Small epochs are mostly padding, so the bytes read from the files have a bound as well. */
    uint64_t bytes_limit = replay->bytes_done + 4 * wanted;
    while (!replay->ended && out->length < wanted && replay->bytes_done < bytes_limit) {
        if (replay->redo.chain.position < redo_due(replay)) {
            if (!read_redo(replay, out, failure))
                return false;
        } else if (replay->checkpoint.ended) {
            replay->ended = true;
        } else if (!read_checkpoint(replay, out, failure)) {
            return false;
        }
    }
    return true;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    stream_reader_close(&replay->checkpoint);
    redo_reader_close(&replay->redo);
    catalog_free(&replay->seen);
    free(replay);
}
