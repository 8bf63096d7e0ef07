/* Keys of one database that are read together, and the SCAN that finds them. */
#pragma once

#include "copy/job.h"
#include "copy/key_set.h"
#include "copy/peer.h"

struct key_batch {
    int64_t database;
    struct job *jobs;
    size_t count;
};

/* Takes entries from `*next` on, and moves that past them. They must outlive the batch. */
struct key_batch key_batch_take(const struct key_entry **next);
void key_batch_free(struct key_batch *batch);

/* Start with `peer` and `database` set. */
struct key_scan {
    struct peer *peer;
    int64_t database;
    struct key_set keys;
    char cursor[JOB_CURSOR_BYTES];
    uint64_t page_size;
};

/* Replaces `keys` with the next page. False at the end and after a halt, with nothing left to free. */
bool key_scan_next(struct key_scan *scan);
