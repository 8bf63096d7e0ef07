/* How many of a stream's entries a group has read, and how many it has yet to. Neither is always known, since
 * only a count of all additions and the largest deleted id are kept. The cases are those of Redis. */
#pragma once

#include "types/stream.h"

struct stream_facts {
    struct stream_counters counters;
    uint64_t length;
    struct stream_id first_id; /* 0-0 if it is empty */
};

struct stream_facts stream_facts_of(struct stream *stream);

/* Moves a group's position to the next entry, which has that id. */
void stream_lag_advance(const struct stream_facts *facts, struct stream_position *position,
                        struct stream_id id);
/* False if it is not known. */
bool stream_lag(const struct stream_facts *facts, struct stream_position position, int64_t *lag);
