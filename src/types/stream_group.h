/* A stream's consumer group: how far it has read, its consumers, and its *pending* entries, which were
 * delivered to a consumer and are not yet acknowledged. A pending entry names its consumer by a serial
 * number, so that either can be moved. No change can fail. Only the partition's owner. */
#pragma once

#include "types/rank_tree.h"
#include "types/stream_id.h"
#include "types/stream_part.h"

enum { STREAM_NAME_BYTES_MAX = 4 << 10, STREAM_UNKNOWN = -1 };

struct stream_position {
    struct stream_id last_id;
    int64_t entries_read; /* or STREAM_UNKNOWN */
};

struct stream_times {
    int64_t seen_ms;   /* when it last asked for entries */
    int64_t active_ms; /* when it last got some, or STREAM_UNKNOWN */
};

struct stream_delivery {
    struct stream_id id;
    int64_t time_ms;
    uint64_t count;
};

/* Each tree after the first of a pair has the same parts, with a consumer's serial as the number. */
struct stream_group {
    struct stream_position position;
    struct rank_tree consumers, consumers_by_serial;
    struct rank_tree pending, pending_by_consumer;
    uint64_t last_serial;
    struct body_size size; /* the most that its records come to */
};

struct stream_consumer {
    uint64_t serial;
    struct stream_times times;
    uint64_t pending_count;
};

struct stream_pending {
    uint64_t consumer_serial;
    int64_t time_ms;
    uint64_t count;
};

static inline struct bytes stream_group_name(const struct stream_group *group)
{
    return row_key(STREAM_PART_OF(group));
}

static inline struct bytes stream_consumer_name(const struct stream_consumer *consumer)
{
    return row_key(STREAM_PART_OF(consumer));
}

static inline struct stream_delivery stream_pending_delivery(const struct stream_pending *pending)
{
    return (struct stream_delivery){stream_id_of(row_key(STREAM_PART_OF(pending))), pending->time_ms,
                                    pending->count};
}

static inline struct stream_group *stream_group_at(const struct rank_cursor *cursor)
{
    return STREAM_HEAD_OF(struct stream_group, rank_cursor_entry(cursor).part);
}

static inline struct stream_consumer *stream_consumer_at(const struct rank_cursor *cursor)
{
    return STREAM_HEAD_OF(struct stream_consumer, rank_cursor_entry(cursor).part);
}

struct stream_group *stream_group_create(struct arena *arena, struct bytes name);
/* False once only the group's own block is left, for stream_group_free(). */
bool stream_group_free_slice(struct stream_group *group);
void stream_group_free(struct stream_group *group);

/* NULL if there is none. */
struct stream_consumer *stream_group_find_consumer(struct stream_group *group, struct bytes name);
struct stream_pending *stream_group_find_pending(struct stream_group *group, struct stream_id id);
struct stream_consumer *stream_group_owner(struct stream_group *group, const struct stream_pending *pending);

/* Over the pending entries from that id on, in order: the consumer's, or all if that is NULL. It holds until
 * one comes, goes or changes hands. */
struct stream_pending_walk {
    struct rank_cursor cursor;
    const struct stream_consumer *consumer;
};

void stream_pending_walk_start(struct stream_pending_walk *walk, struct stream_group *group,
                               const struct stream_consumer *consumer, struct stream_id first);
struct stream_pending *stream_pending_walk_next(struct stream_pending_walk *walk);
/* There must be one. */
struct stream_id stream_group_last_pending(struct stream_group *group);

struct stream_consumer *stream_group_put_consumer(struct stream_group *group, struct bytes name,
                                                  struct stream_times times);
/* Its pending entries go with it. */
void stream_group_drop_consumer(struct stream_group *group, struct bytes name);
void stream_group_put_pending(struct stream_group *group, struct stream_consumer *consumer,
                              struct stream_delivery delivery);
void stream_group_drop_pending(struct stream_group *group, struct stream_id id);
