/* Gives fragmented memory back. When most rows of one size have gone, the few that are left keep all their
 * pages alive, and DataMemory does not count that. So once it adds up, the rows of sparse pages are moved
 * together, a slice at a time. Only the partition's owner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct partition;

struct compaction {
    bool is_under_way;
    unsigned slot; /* of the fragment that it walks */
    uint64_t position;
    size_t moved_bytes;
    size_t lasting_waste_bytes; /* what moving rows did not win back, so it is no reason to try again */
};

/* False if there was nothing to do. */
bool compaction_run_slice(struct partition *partition);
