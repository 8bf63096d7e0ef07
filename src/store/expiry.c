#include "store/expiry.h"

#include "store/partition.h"

enum { SLICE_BUCKETS = 64 };
#define SUMMED_DEADLINE_MS_MAX (INT64_C(1) << 43)

struct sweep {
    struct expiry_walk *walk;
    int64_t *earliest_ms;
};

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void expiry_reset(struct expiry *expiry)
{
    counter_set(&expiry->count, 0);
    SET(expiry->sum_ms, 0);
    expiry->position = 0;
    for (size_t i = 0; i < EXPIRY_REGIONS; i++) {
        expiry->earliest_ms[i] = INT64_MAX;
        expiry->region_counts[i] = 0;
    }
}

void expiry_swap(struct expiry *one, struct expiry *other)
{
    one->count.value = atomic_exchange(&other->count.value, GET(one->count.value));
    one->base_ms = atomic_exchange(&other->base_ms, GET(one->base_ms));
    one->sum_ms = atomic_exchange(&other->sum_ms, GET(one->sum_ms));
    SWAP(one->position, other->position);
    for (size_t i = 0; i < EXPIRY_REGIONS; i++) {
        SWAP(one->earliest_ms[i], other->earliest_ms[i]);
        SWAP(one->region_counts[i], other->region_counts[i]);
    }
}

/* A deadline that is ages away would drown the others in the sum's rounding. */
static int64_t summed_part(int64_t deadline_ms)
{
    return MIN(MAX(deadline_ms, 0), SUMMED_DEADLINE_MS_MAX);
}

void expiry_note(struct expiry *expiry, uint64_t hash, int64_t deadline_ms)
{
    size_t region = key_hash_position(hash) / EXPIRY_REGION_SPAN;
    expiry->earliest_ms[region] = MIN(expiry->earliest_ms[region], deadline_ms);
    expiry->region_counts[region]++;
    if (counter_get(&expiry->count) == 0) {
        SET(expiry->base_ms, summed_part(deadline_ms));
        SET(expiry->sum_ms, 0);
    }
    SET(expiry->sum_ms, GET(expiry->sum_ms) + (double)(summed_part(deadline_ms) - GET(expiry->base_ms)));
    counter_add(&expiry->count, 1);
}

void expiry_forget(struct expiry *expiry, uint64_t hash, int64_t deadline_ms)
{
    expiry->region_counts[key_hash_position(hash) / EXPIRY_REGION_SPAN]--;
    SET(expiry->sum_ms, GET(expiry->sum_ms) - (double)(summed_part(deadline_ms) - GET(expiry->base_ms)));
    counter_subtract(&expiry->count, 1);
}

double expiry_sum_left_ms(const struct expiry *expiry, int64_t now_ms)
{
    return GET(expiry->sum_ms) +
           (double)counter_get(&expiry->count) * (double)(GET(expiry->base_ms) - now_ms);
}

void expiry_doubt_all(struct expiry *expiry)
{
    for (size_t i = 0; i < EXPIRY_REGIONS; i++)
        expiry->earliest_ms[i] = expiry->region_counts[i] ? 0 : INT64_MAX;
}

bool expiry_remove(struct expiry_walk *walk, struct row *row)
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
    if (fragment->typed)
        partition_note_change_of_table(walk->partition, fragment, row, NULL);
    if (unlikely(walk->partition->ledger) && fragment == &walk->partition->kv)
        slot_ledger_count(walk->partition, name.key, false);
    if (row->has_deadline)
        expiry_forget(fragment->expiry, name.hash, row_deadline(row));
    partition_discard_row(walk->partition, row);
    return true;
}

static bool is_hidden(const struct expiry_walk *walk, const struct row *row)
{
    return !walk->fragment->typed && partition_hides(walk->partition, row_key(row));
}

bool expiry_take(struct expiry_walk *walk, struct row *row)
{
    return !is_hidden(walk, row) && expiry_remove(walk, row);
}

static bool take_if_expired(void *context, struct row *row)
{
    struct sweep *sweep = context;
    if (row_is_expired(row, sweep->walk->now_ms) && expiry_take(sweep->walk, row))
        return true;
    if (row->has_deadline && !is_hidden(sweep->walk, row))
        *sweep->earliest_ms = MIN(*sweep->earliest_ms, row_deadline(row));
    return false;
}

static bool enter_due_region(struct expiry *expiry, int64_t now_ms)
{
    for (size_t i = 0; i < EXPIRY_REGIONS; i++) {
        size_t region = (expiry->position / EXPIRY_REGION_SPAN + i) % EXPIRY_REGIONS;
        if (expiry->earliest_ms[region] < now_ms) {
            expiry->position = region * EXPIRY_REGION_SPAN;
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
    if (expiry->position % EXPIRY_REGION_SPAN == 0 && !enter_due_region(expiry, walk->now_ms))
        return false;

    size_t region = expiry->position / EXPIRY_REGION_SPAN;
    struct sweep sweep = {walk, &expiry->earliest_ms[region]};
    expiry->position =
        hash_index_walk(&walk->fragment->rows, expiry->position, (region + 1) * EXPIRY_REGION_SPAN,
                        SLICE_BUCKETS, take_if_expired, &sweep);
    return !walk->has_left_some;
}
