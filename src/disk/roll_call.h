/* Whether the files that a manifest names are still the ones that the node wrote. An open file takes writes
 * and syncs long after somebody has removed it, so nothing else would tell. One thread at a time. */
#pragma once

#include "disk/manifest.h"

/* See `identify` in disk.h. 0 stands for one that could not be had. */
struct roll {
    uint64_t manifest;
    uint64_t checkpoint;
    uint64_t segments[MANIFEST_SEGMENTS_MAX];
};

/* Both are false if a file is gone, and `failure` then names it. */
bool roll_note_segments(struct roll *roll, struct disk *disk, const struct manifest *manifest,
                        struct failure *failure);
bool roll_note_all(struct roll *roll, struct disk *disk, const struct manifest *manifest,
                   struct failure *failure);

/* Both are false if a file is gone or is another, and `failure` then names it. */
bool roll_call_segments(const struct roll *roll, struct disk *disk, const struct manifest *manifest,
                        struct failure *failure);
bool roll_call_all(const struct roll *roll, struct disk *disk, const struct manifest *manifest,
                   struct failure *failure);

/* False if there is a manifest that the node did not write. The data that it names is not the node's to
 * overwrite. */
bool roll_finds_no_stranger(const struct roll *roll, struct disk *disk, struct failure *failure);
