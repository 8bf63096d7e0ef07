#include "store/eviction.h"

#include "base/log.h"
#include "base/units.h"
#include "store/store.h"

/* The writes of a turn or two fit between the high mark and DataMemory. */
enum { HEADROOM_SHARE = 128, STEP_SHARE = 256, ALARM_SHARE = 8, PLENTY_SHARE = 10 };
#define HEADROOM_BYTES_MAX (32 * MIB)
#define ALARM_BYTES_MIN (16 * MIB)

enum { CLOCK_FRACTION_BITS = 16, REPORTS_FOR_A_TICK = 4 };

static size_t headroom(const struct store *store)
{
    return MIN(store->memory.limit / HEADROOM_SHARE, HEADROOM_BYTES_MAX);
}

size_t eviction_high_mark(const struct store *store)
{
    return store->memory.limit - headroom(store);
}

size_t eviction_low_mark(const struct store *store)
{
    return eviction_high_mark(store) -
           MIN(store->memory.limit / STEP_SHARE, store->partition_count * EVICTION_STEP_BYTES);
}

static size_t ceiling(const struct store *store)
{
    return atomic_load_explicit(&store->eviction.ceiling, memory_order_relaxed);
}

size_t eviction_alarm(const struct store *store)
{
    return ceiling(store) + MAX(ceiling(store) / ALARM_SHARE, ALARM_BYTES_MIN);
}

void eviction_raise_ceiling(struct store *store)
{
    size_t used = quota_used(&store->memory), limit = store->memory.limit;
    atomic_store(&store->eviction.ceiling, used > limit ? used + headroom(store) : limit);
}

/* Writers get half of what is freed, so they go on, and yet can't keep it from coming down. */
void eviction_lower_ceiling(struct store *store, size_t freed_bytes)
{
    size_t old = ceiling(store), limit = store->memory.limit;
    if (likely(old == limit))
        return;
    size_t lower = MIN(old - MIN(old, freed_bytes / 2), quota_used(&store->memory) + headroom(store));
    atomic_store(&store->eviction.ceiling, MAX(lower, limit));
}

void eviction_set_policy(struct store *store, enum eviction_policy policy)
{
    struct eviction *eviction = &store->eviction;
    if (policy != eviction->policy) {
        eviction_round_forget_scores(&eviction->round);
        atomic_store(&eviction->has_said_full, false);
    }
    eviction->policy = policy;
    atomic_store(&eviction->is_stuck, false);
    eviction_raise_ceiling(store);
}

uint64_t eviction_count_candidates_in(const struct partition *partition)
{
    uint64_t count = 0;
    bool needs_deadline = eviction_needs_deadline(&partition->store->eviction);
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        const struct fragment *fragment = partition_fragment(partition, database_table(database));
        if (fragment)
            count += counter_get(needs_deadline ? &fragment->expiry->count : &fragment->rows.count);
    }
    return count;
}

uint64_t eviction_count_candidates(const struct store *store)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < store->partition_count; i++)
        count += eviction_count_candidates_in(store->partitions[i]);
    return count;
}

static bool can_evict(const struct store *store)
{
    if (!eviction_is_on(&store->eviction) ||
        atomic_load_explicit(&store->eviction.is_stuck, memory_order_relaxed))
        return false;
    for (unsigned i = 0; i < store->partition_count; i++)
        if (eviction_count_candidates_in(store->partitions[i]))
            return true;
    return false;
}

bool eviction_holds_writers(const struct store *store)
{
    return eviction_is_on(&store->eviction) && quota_used(&store->memory) > ceiling(store) &&
           can_evict(store);
}

static void say_full(struct store *store)
{
    struct eviction *eviction = &store->eviction;
    if (atomic_load_explicit(&eviction->has_said_full, memory_order_relaxed) ||
        atomic_exchange(&eviction->has_said_full, true))
        return;
    log_warning("DataMemory (%s) is full, and writes that need more are refused: %s",
                units_describe_bytes(store->memory.limit).text,
                eviction_is_on(eviction)
                    ? "EvictionPolicy finds no key to evict; delete data, or raise DataMemory"
                    : "delete data, raise DataMemory, or set an EvictionPolicy");
}

OFF_PATH bool eviction_covers(struct store *store, size_t bytes)
{
    size_t used = quota_used(&store->memory), limit = store->memory.limit;
    if (bytes > limit)
        return false;
    if (can_evict(store))
        return used + bytes <= eviction_alarm(store) + store->eviction.overdraft_bytes;
    /* The refusal may have been the system's. */
    if (used + bytes + bytes / 4 + KIB > limit)
        say_full(store);
    return false;
}

void eviction_review_fullness(struct store *store)
{
    if (quota_used(&store->memory) < store->memory.limit - store->memory.limit / PLENTY_SHARE)
        atomic_store_explicit(&store->eviction.has_said_full, false, memory_order_relaxed);
}

/* Never 0, which a new key starts with: its first mark would not be new, and the clock could stand still. */
uint16_t eviction_tick(const struct eviction *eviction)
{
    uint64_t ticks = atomic_load_explicit(&eviction->clock, memory_order_relaxed) >> CLOCK_FRACTION_BITS;
    return (uint16_t)MAX(ticks & USAGE_TICK_MASK, 1);
}

static void report_marks(struct store *store, struct usage *usage)
{
    uint64_t keys = USAGE_TICKS_FOR_ALL_KEYS;
    for (unsigned i = 0; i < store->partition_count; i++)
        keys += partition_key_count(store->partitions[i]);
    uint64_t ticks =
        ((uint64_t)MIN(usage->new_marks, keys) * USAGE_TICKS_FOR_ALL_KEYS << CLOCK_FRACTION_BITS) / keys;
    atomic_fetch_add(&store->eviction.clock, ticks);
    usage->new_marks = 0;
    usage->new_marks_max = (uint32_t)MIN(keys / USAGE_TICKS_FOR_ALL_KEYS / REPORTS_FOR_A_TICK, UINT16_MAX);
}

void eviction_refresh_usage(struct store *store, struct usage *usage)
{
    static const enum usage_kind kinds[EVICT_VOLATILE_TTL + 1] = {[EVICT_ANY_LRU] = USAGE_BY_RECENCY,
                                                                  [EVICT_ANY_LFU] = USAGE_BY_FREQUENCY,
                                                                  [EVICT_VOLATILE_LRU] = USAGE_BY_RECENCY,
                                                                  [EVICT_VOLATILE_LFU] = USAGE_BY_FREQUENCY};
    usage->kind = kinds[store->eviction.policy];
    if (usage->new_marks > usage->new_marks_max)
        report_marks(store, usage);
    usage->tick = eviction_tick(&store->eviction);
}
