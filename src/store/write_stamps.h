/* The epoch in which each key of a partition was last written, or a later one, since keys share stamps. A
 * reply waits for the disk only if its own key's stamp does. The owner stamps a change before it shows to
 * query threads; any thread may read. */
#pragma once

#include "base/counter.h"
#include "base/hints.h"
#include "store/key_hash.h"

enum { WRITE_STAMP_COUNT = 1024 };

struct write_stamps {
    struct counter latest; /* of all; for listings, counts and scans */
    struct counter by_hash[WRITE_STAMP_COUNT];
};

static inline void write_stamps_set(struct write_stamps *stamps, uint64_t hash, uint64_t epoch)
{
    counter_set(&stamps->by_hash[key_hash_position(hash) % WRITE_STAMP_COUNT], epoch);
    /* Query threads keep this line in their caches. */
    if (counter_get(&stamps->latest) != epoch)
        counter_set(&stamps->latest, epoch);
}

static inline void write_stamps_set_all(struct write_stamps *stamps, uint64_t epoch)
{
    for (size_t i = 0; i < WRITE_STAMP_COUNT; i++)
        counter_set(&stamps->by_hash[i], epoch);
    counter_set(&stamps->latest, epoch);
}

/* The epoch that a reply about this key must wait for, or 0. */
static inline uint64_t write_stamps_awaited(const struct write_stamps *stamps, uint64_t hash,
                                            uint64_t durable_epoch)
{
    return counter_get(&stamps->latest) > durable_epoch
               ? counter_get(&stamps->by_hash[key_hash_position(hash) % WRITE_STAMP_COUNT])
               : 0;
}
