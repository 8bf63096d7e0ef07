/* Redis's stream. It is always a large row, and stays when its last entry goes. Commands read its body, and
 * change it through the records of stream_record.h. Only the partition's owner. */
#pragma once

#include "types/stream_entries.h"
#include "types/stream_record.h"

extern const struct row_type STREAM_TYPE;

struct stream {
    struct stream_entries entries;
    struct stream_counters counters;
    struct rank_tree groups;      /* by name */
    struct body_size groups_size; /* the sum of theirs */
    struct rank_tree bookmarks;   /* see stream_copy.h */
    uint64_t last_bookmark;
};

/* Both give NULL for NULL. */
static inline struct stream *stream_of(const struct row *row)
{
    return row ? row_body(row) : NULL;
}

struct stream_group *stream_find_group(struct stream *stream, struct bytes name);
