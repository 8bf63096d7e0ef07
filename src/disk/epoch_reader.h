/* Follows the synced epochs of a running node, a slice at a time. It knows nothing of what the records mean.
 * Only the thread that has the storage.
 *
 * Between two calls a reader holds no file, and looks its position up anew. So a segment that was recycled
 * meanwhile is never read for the old one. Functions that return int return an enum baton_status. */
#pragma once

#include "disk/storage.h"

struct epoch_reader {
    /* These two are its place. A new reader with the same ones starts at the first epoch that this one has
     * not finished. */
    struct frame_chain start;
    uint64_t epoch; /* earlier ones are passed over */

    uint64_t read_bytes;   /* after `start`, of an epoch that is not finished */
    uint64_t previous;     /* the checksum of the last frame of those */
    struct buffer records; /* what is left of them: a part of one record */
    bool is_seeking;
    int64_t unix_ms; /* of the epoch that was last visited */
};

/* Gets whole records of the epoch, in their order. It returns false to stop the read, which it may do only at
 * an epoch's end. */
typedef bool epoch_visitor(void *context, struct frame_chain start, uint64_t epoch, struct bytes records,
                           bool ends_epoch);

/* Sets a new reader before that epoch, or after the last one for 0. */
int epoch_reader_begin(struct epoch_reader *reader, struct storage *storage, uint64_t epoch,
                       struct failure *failure);
/* Reads the next slice. */
int epoch_reader_read(struct epoch_reader *reader, struct storage *storage, epoch_visitor *visit,
                      void *context, struct failure *failure);
void epoch_reader_close(struct epoch_reader *reader);

static inline bool epoch_reader_is_at_head(const struct epoch_reader *reader, const struct storage *storage)
{
    return reader->start.position == storage->redo.synced;
}
