/* All the records that make up a directory's data, in the order in which to apply them: the checkpoint's,
 * and those of redo from where the checkpoint began. Recovery, backup and --verify read through this. One
 * thread at a time.
 *
 * The two take turns in the order in which they were written. If the whole checkpoint came first, its last
 * rows would be in memory together with those that were deleted to make room for them. */
#pragma once

#include "disk/redo_reader.h"
#include "disk/stream.h"

struct replay {
    struct stream_reader checkpoint;
    struct redo_reader redo;
    uint64_t redo_end;
    struct catalog seen;
    uint64_t bytes_done; /* of the files */
    uint64_t bytes_total;
    bool ended;
};

/* `redo_end` is the end of an epoch that is known to be whole, and `access` is for redo. NULL if it fails. */
struct replay *replay_open(struct disk *disk, const struct manifest *manifest, uint64_t redo_end,
                           enum disk_access access, struct failure *failure);
/* Appends whole, sound records to `out`, until it has about `wanted` bytes or the replay has `ended`. */
bool replay_read(struct replay *replay, struct buffer *out, size_t wanted, struct failure *failure);
void replay_close(struct replay *replay);
