/* The changes to a stream's parts, as they are logged. Their values are written as stream_encoding.h says,
 * with two numbers for an id. Any thread. */
#pragma once

#include <baton/wire.h>

#include "types/stream_chunk.h"
#include "types/stream_group.h"

/* These numbers are in the files on disk. What may be STREAM_UNKNOWN is written with 1 added. */
enum stream_change_type {
    /*                                  part    number          value */
    STREAM_ADD = CHANGE_PUT_PART, /* id      entries added   fields; its id becomes the last id too */
    STREAM_REMOVE,                /*                         ids */
    STREAM_TRIM,                  /* id                      none; all up to that id go */
    STREAM_CHUNK,                 /* base                    a chunk */
    STREAM_COUNTERS,              /*         entries added   the last id, the largest deleted id */
    STREAM_GROUP,                 /* group   entries read    the last id delivered */
    STREAM_DROP_GROUP,            /* group */
    STREAM_CONSUMER,              /* group                   a text of its name, its times, deliveries */
    STREAM_DROP_CONSUMER,         /* group                   its bare name */
    STREAM_ACKNOWLEDGE,           /* group                   ids */
};

enum {
    STREAM_FIELDS_BYTES_MAX = BATON_VALUE_BYTES_MAX - STREAM_CHUNK_OVERHEAD_BYTES,
    STREAM_ID_BYTES_MAX = 2 * STREAM_NUMBER_BYTES_MAX,
    STREAM_DELIVERY_BYTES_MAX = STREAM_ID_BYTES_MAX + 2 * STREAM_NUMBER_BYTES_MAX,
    STREAM_CONSUMER_HEAD_BYTES_MAX = 3 * STREAM_NUMBER_BYTES_MAX, /* without the name's bytes */
    /* Long enough that repeating the longest names for each record does no harm. */
    STREAM_RECORD_BYTES_MAX = 3 * STREAM_NAME_BYTES_MAX,
};

struct stream_counters {
    struct stream_id last_id, max_deleted_id;
    uint64_t entries_added;
};

/* A change that is being written. It points into itself, and to the name that it was given. */
struct stream_record {
    struct change change;
    uint8_t value[STREAM_RECORD_BYTES_MAX];
};

struct change stream_change(enum stream_change_type type, struct bytes part, struct bytes value);

void stream_record_counters(struct stream_record *record, struct stream_counters counters);
void stream_record_group(struct stream_record *record, struct bytes group, struct stream_position position);
/* These two start a list, to which one more can be added unless it is full. */
void stream_record_ids(struct stream_record *record, enum stream_change_type type, struct bytes group);
void stream_record_consumer(struct stream_record *record, struct bytes group, struct bytes name,
                            struct stream_times times);
void stream_record_add_id(struct stream_record *record, struct stream_id id);
void stream_record_add_delivery(struct stream_record *record, struct stream_delivery delivery);

static inline bool stream_record_is_full(const struct stream_record *record)
{
    return record->change.value.length + STREAM_DELIVERY_BYTES_MAX > sizeof record->value;
}

/* Each takes that off the start of any bytes, or returns false. */
bool stream_take_id(struct bytes *rest, struct stream_id *id);
bool stream_take_consumer(struct bytes *rest, struct bytes *name, struct stream_times *times);
bool stream_take_delivery(struct bytes *rest, struct stream_delivery *delivery);

/* For a change that is valid. */
struct stream_counters stream_counters_in(const struct change *change);
struct stream_position stream_position_in(const struct change *change);

bool stream_change_is_valid(const struct change *change);
