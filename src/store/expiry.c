#include "store/expiry.h"

#include "store/partition.h"

#define REGION_SPAN (HASH_INDEX_END / EXPIRY_REGIONS)

enum { SLICE_BUCKETS = 64 };

struct sweep {
    struct expiry_walk *walk;
    int64_t *earliest_ms;
};

void expiry_reset(struct expiry *expiry)
{
    counter_set(&expiry->count, 0);
    expiry->position = 0;
    for (size_t i = 0; i < EXPIRY_REGIONS; i++)
        expiry->earliest_ms[i] = INT64_MAX;
}

void expiry_swap(struct expiry *one, struct expiry *other)
{
    uint64_t count = counter_get(&one->count);
    counter_set(&one->count, counter_get(&other->count));
    counter_set(&other->count, count);
    SWAP(one->position, other->position);
    for (size_t i = 0; i < EXPIRY_REGIONS; i++)
        SWAP(one->earliest_ms[i], other->earliest_ms[i]);
}

void expiry_note(struct expiry *expiry, uint64_t hash, int64_t deadline_ms)
{
    int64_t *earliest_ms = &expiry->earliest_ms[key_hash_position(hash) / REGION_SPAN];
    *earliest_ms = MIN(*earliest_ms, deadline_ms);
    counter_add(&expiry->count, 1);
}

bool expiry_take(struct expiry_walk *walk, struct row *row)
{
    struct fragment *fragment = walk->fragment;
    struct key_name name = {fragment->table, key_hash_tagged(fragment->rows.hasher, row_key(row)),
                            row_key(row)};
    if (!walk->log_delete(walk->context, walk->partition, &name)) {
        walk->has_left_some = true;
        return false;
    }
    if (unlikely(partition_has_observers(walk->partition)))
        partition_tell_observers(walk->partition, &name, key_state_of(row), NULL);
    expiry_forget(fragment->expiry);
    partition_discard_row(walk->partition, row);
    return true;
}

static bool take_if_expired(void *context, struct row *row)
{
    struct sweep *sweep = context;
    if (row_is_expired(row, sweep->walk->now_ms) && expiry_take(sweep->walk, row))
        return true;
    if (row->has_deadline)
        *sweep->earliest_ms = MIN(*sweep->earliest_ms, row_deadline(row));
    return false;
}

static bool enter_due_region(struct expiry *expiry, int64_t now_ms)
{
    for (size_t i = 0; i < EXPIRY_REGIONS; i++) {
        size_t region = (expiry->position / REGION_SPAN + i) % EXPIRY_REGIONS;
        if (expiry->earliest_ms[region] < now_ms) {
            expiry->position = region * REGION_SPAN;
            expiry->earliest_ms[region] = INT64_MAX;
            return true;
        }
    }
    return false;
}

bool expiry_sweep(struct expiry_walk *walk)
{
    struct expiry *expiry = walk->fragment->expiry;
    if (counter_get(&expiry->count) == 0)
        return false;
    if (expiry->position % REGION_SPAN == 0 && !enter_due_region(expiry, walk->now_ms))
        return false;

    size_t region = expiry->position / REGION_SPAN;
    struct sweep sweep = {walk, &expiry->earliest_ms[region]};
    expiry->position = hash_index_walk(&walk->fragment->rows, expiry->position, (region + 1) * REGION_SPAN,
                                       SLICE_BUCKETS, take_if_expired, &sweep);
    return !walk->has_left_some;
}
