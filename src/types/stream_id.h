/* The id of a stream's entry. Any thread. */
#pragma once

#include <endian.h>

#include "base/bytes.h"

struct stream_id {
    uint64_t ms, sequence;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0})
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

static inline bool stream_id_is_before(struct stream_id a, struct stream_id b)
{
    return a.ms != b.ms ? a.ms < b.ms : a.sequence < b.sequence;
}

static inline bool stream_id_equal(struct stream_id a, struct stream_id b)
{
    return a.ms == b.ms && a.sequence == b.sequence;
}

/* Each returns false if the id has wrapped around. */
static inline bool stream_id_increment(struct stream_id *id)
{
    return ++id->sequence != 0 || ++id->ms != 0;
}

static inline bool stream_id_decrement(struct stream_id *id)
{
    return id->sequence-- != 0 || id->ms-- != 0;
}

/* An id as a part's name, whose bytes sort as the ids do. */
struct stream_key {
    uint64_t big_endian[2];
};

static inline struct bytes stream_key_of(struct stream_key *room, struct stream_id id)
{
    *room = (struct stream_key){{htobe64(id.ms), htobe64(id.sequence)}};
    return bytes_of(room, sizeof *room);
}

static inline struct stream_id stream_id_of(struct bytes name)
{
    struct stream_key key;
    memcpy(&key, name.data, sizeof key);
    return (struct stream_id){be64toh(key.big_endian[0]), be64toh(key.big_endian[1])};
}
