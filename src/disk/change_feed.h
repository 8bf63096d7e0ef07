/* One table's changes, out of the epochs and in commit order. Only the thread that has the storage.
 *
 * An epoch's records stand ldm by ldm, so its first change may be the last to be read. The feed therefore
 * holds the table's changes of one epoch. They form a few *runs* of rising order, which it merges as it gives
 * them out, so no call sorts a whole epoch. */
#pragma once

#include "base/merge_heap.h"
#include "disk/epoch_reader.h"

#include <baton/wire_watch.h>

struct change_feed {
    baton_place place; /* after the last change given */
    bool is_caught_up;
    /* The caller sets this to what it may add to each change, so that a slice gives fewer. */
    size_t growth_bytes;
    size_t grown_bytes; /* in this slice */

    bool has_begun;
    struct epoch_reader reader;
    bool is_in_table; /* these two are what the epoch's records have said so far */
    uint64_t order;

    struct buffer held;      /* each change's order, and its record */
    struct buffer runs;      /* where each lies among the held */
    struct buffer heap_room; /* a pointer for each run */
    struct merge_heap heap;  /* of the runs that have changes left; empty until the epoch is whole */
    uint64_t last_held_order;
    uint64_t merged; /* how many of the epoch's changes have been given, or passed over */
};

/* A place with no redo is the start of its epoch, or now for epoch 0. */
struct change_feed *change_feed_open(baton_place place);
/* Does a slice of work, and appends a struct baton_wire_change and a record for each change that it gives.
 * Returns an enum baton_status. After an error the feed can only be closed. */
int change_feed_read(struct change_feed *feed, struct storage *storage, struct buffer *out,
                     struct failure *failure);
/* Any thread. Takes NULL. */
void change_feed_close(struct change_feed *feed);

/* The position of the oldest redo that it needs. */
static inline uint64_t change_feed_position(const struct change_feed *feed)
{
    return feed->place.redo[1];
}
