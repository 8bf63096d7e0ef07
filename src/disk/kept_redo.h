/* Segments that a checkpoint has released, but that a reader of epochs still needs. They have no name any
 * more, and last only while they are open here, so no start finds them. One thread at a time. */
#pragma once

#include "disk/manifest.h"

enum { KEPT_SEGMENTS_MAX = 64 };

struct kept_segment {
    uint64_t position;
    uint64_t size;
    struct disk_file file;
};

/* All zeros keeps nothing. */
struct kept_redo {
    uint64_t bytes_max;
    uint64_t needed_from; /* a position */
    uint64_t bytes;
    size_t count;
    struct kept_segment segments[KEPT_SEGMENTS_MAX]; /* oldest first */
};

/* Says what to keep from now on, and lets go of the rest. Past `bytes_max`, the oldest go. */
void kept_redo_limit(struct kept_redo *kept, uint64_t needed_from, uint64_t bytes_max);
void kept_redo_release(struct kept_redo *kept);
/* For a segment that is about to be released. True if it is kept, and so must not be overwritten. */
bool kept_redo_offer(struct kept_redo *kept, struct disk *disk, const struct manifest_segment *segment,
                     uint64_t position);
/* NULL if none holds that position. */
struct kept_segment *kept_redo_find(struct kept_redo *kept, uint64_t position);
