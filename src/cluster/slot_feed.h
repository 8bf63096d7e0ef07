/* Follows this node's synced redo, and picks out the changes to the keys of some slots. Only the thread that
 * has the storage. */
#pragma once

#include "disk/epoch_reader.h"
#include "store/partition.h"

struct slot_feed {
    const struct slot_set *slots;
    struct logged_name name; /* database 0's. Set it before the second read */
    bool has_begun;
    bool is_at_head;

    struct epoch_reader reader;
    bool is_in_keys, is_row_picked;
    struct buffer row_key; /* of a picked row whose parts may go on in the next read */
};

/* The first read only takes its place, at the head of redo. Each later one gives records that can be read by
 * themselves. Returns an enum baton_status. */
int slot_feed_read(struct slot_feed *feed, struct storage *storage, struct buffer *out,
                   struct failure *failure);
/* All zeros afterwards. */
void slot_feed_close(struct slot_feed *feed);
