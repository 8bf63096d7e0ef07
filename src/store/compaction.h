/* Gives fragmented memory back. When most rows of one size have gone, the few that are left keep all their
 * pages alive, and DataMemory does not count that. So once it adds up, all that lies on sparse pages is moved
 * together, a slice at a time. Between slices it holds only positions, so anything may change or go. Only the
 * partition's owner. */
#pragma once

#include "store/arena.h"

struct partition;

/* A pass takes each fragment through these. */
enum compaction_stage {
    COMPACTING_ROWS,    /* with their hash index */
    COMPACTING_BODIES,  /* of the large rows, in the order of their hashes */
    COMPACTING_INDEXES, /* of a typed table */
};

struct compaction {
    bool is_under_way;
    unsigned slot; /* of the fragment that it walks */
    enum compaction_stage stage;
    uint64_t position; /* in that stage */
    bool has_met_large_row;
    uint64_t body_position; /* in the body of the row at `position` */

    size_t waste_bytes_before, moved_bytes_before;
    size_t lasting_waste_bytes;    /* what moving rows did not win back, so it is no reason to try again */
    size_t moved_by_sharers_bytes; /* when that was found */
};

/* What was last seen of the pages of a partition's heaps. */
struct compaction_watch {
    /* At the last look for something to compact. If the heap had grown, another must follow. */
    size_t reviewed_small_bytes;
    bool was_growing;

    /* At the last call of compaction_keep_up(). */
    struct arena_pages pages;
    size_t released_large_bytes;
    size_t freed_bytes; /* of pages that the system may not have got back yet */
};

/* Call it every millisecond or so while rows are written, with no cursor open. In the background, compaction
 * and the return of pages can fall behind a fast writer. Once the node would pass its bound by that, this
 * does both at once, in proportion to the pages that were taken since the last call. */
void compaction_keep_up(struct partition *partition);

/* False if there was nothing to do. */
bool compaction_run_slice(struct partition *partition);
