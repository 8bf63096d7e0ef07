/* Reads redo an epoch at a time, and tells a torn tail from damage. One thread at a time.
 *
 * A crash can spoil only what was written after the last sync. Each frame, and the manifest, says how far
 * redo was synced when it was written. So a flaw is damage if any of them says that its position was synced,
 * and a torn tail if not. */
#pragma once

#include "disk/manifest.h"

struct redo_reader {
    struct manifest manifest;
    struct disk_file *segments;
    struct frame_reader frames;
    struct frame_chain chain; /* after the last whole epoch */
    uint64_t epoch;           /* that one, or the manifest's if later */
    int64_t unix_ms;          /* when `epoch` was closed */
    bool ended;
    bool torn; /* it ended with part of an epoch */
};

/* Opens every segment now, so that the reader is not disturbed when they are removed. It must be closed
 * either way. */
bool redo_reader_open(struct redo_reader *reader, struct disk *disk, const struct manifest *manifest,
                      enum disk_access access, struct failure *failure);
/* Appends the next epoch's records to `out`, in the present format, or sets `ended`. */
bool redo_reader_next(struct redo_reader *reader, struct buffer *out, struct failure *failure);
/* Always false. */
bool redo_reader_damaged(const struct redo_reader *reader, uint64_t position, const char *what,
                         struct failure *failure);
void redo_reader_close(struct redo_reader *reader);
