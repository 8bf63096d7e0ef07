/* Reads what another node lacks from this one's files, as messages for the link: the epochs after its last,
 * or a copy of all. Only the thread that has the storage. */
#pragma once

#include "disk/epoch_reader.h"

struct feed {
    uint64_t sent_epoch;      /* the last that is whole in the messages so far */
    uint64_t committed_epoch; /* which the messages pass on; set it before a read */
    uint64_t record_bytes;    /* in the last read */
    bool is_at_head;
    bool is_inside_epoch;

    bool has_reader;
    struct epoch_reader reader; /* after a copy, it stands where that ends */
    struct replay *copy;
    struct buffer records;
};

/* Both append the next messages, and return an enum baton_status. */
int feed_read_epochs(struct feed *feed, struct storage *storage, struct buffer *out, struct failure *failure);
int feed_read_copy(struct feed *feed, struct storage *storage, struct buffer *out, struct failure *failure);

/* The oldest position of redo that it still needs, or UINT64_MAX. */
uint64_t feed_position(const struct feed *feed);
/* For a node that has joined again, with all up to that epoch. It goes on where it was, if it can. */
void feed_resume(struct feed *feed, uint64_t last_epoch);
/* All zeros afterwards. */
void feed_close(struct feed *feed);
