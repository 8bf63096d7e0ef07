/* Reads all of a directory as a start would, and changes nothing. One thread at a time. */
#pragma once

#include "disk/disk.h"

struct verify_report {
    uint64_t checkpoint_bytes;
    uint64_t redo_bytes;
    uint64_t epoch;
    bool torn; /* a start will drop part of an epoch that was never synced */
};

bool verify_disk(struct disk *disk, struct verify_report *report, struct failure *failure);
