#include "store/eviction_round.h"

#include "base/random.h"
#include "store/store.h"

/* A round examines at least this many keys for each that it evicts. By TTL it examines fewer, since a
 * deadline is in the row, and fetching that costs a cache miss. */
enum { KEYS_FOR_A_VICTIM = 8, KEYS_FOR_A_VICTIM_BY_TTL = 4 };
enum {
    VICTIMS_TO_LOOK_FOR_MIN = 128,
    KEYS_FOR_A_ROUND_MAX = 32768,
    SAMPLES_PLANNED = EVICTION_SAMPLES_MAX * 3 / 4
};
/* A round that evicts nothing is *empty*. Chance alone makes at most every second round so, and this many in
 * a row mean that the keys above the threshold can't be evicted. */
enum { EMPTY_ROUNDS_MAX = 32 };
/* With this many rows, no bucket reaches into a second region of expiry.h. */
enum { ROWS_FOR_WHOLE_REGIONS = 64 * EXPIRY_REGIONS };

/* A score is the policy's rank, and below that some bits of chance, which break ties. 0 is no candidate. */
enum { CHANCE_BITS = 16, RANK_BITS = 46 };
#define CANDIDATE (UINT64_C(1) << (CHANCE_BITS + RANK_BITS))
#define THRESHOLD_FOR_NONE UINT64_MAX
#define THRESHOLD_FOR_ALL CANDIDATE

void eviction_round_forget_scores(struct eviction_round *round)
{
    round->threshold = THRESHOLD_FOR_NONE;
    atomic_store(&round->sample_count, 0);
}

/* The score that this share of the samples reach, or the highest if that share is less than one sample. It
 * sorts only as many as it needs. */
static uint64_t find_threshold(struct eviction_round *round, double share)
{
    size_t count = MIN(atomic_load(&round->sample_count), EVICTION_SAMPLES_MAX);
    if (count == 0)
        return THRESHOLD_FOR_NONE;
    uint64_t *samples = round->samples;
    size_t last = (size_t)MAX((double)count * share, 1) - 1;
    for (size_t i = 1; i < count; i++) {
        if (i > last && samples[i] <= samples[last])
            continue;
        uint64_t sample = samples[i];
        size_t place = MIN(i, last);
        for (; place > 0 && samples[place - 1] < sample; place--)
            samples[place] = samples[place - 1];
        samples[place] = sample;
    }
    return samples[last];
}

static double count_victims_wanted(const struct store *store)
{
    uint64_t rows = 1;
    for (unsigned i = 0; i < store->partition_count; i++)
        rows += partition_row_count(store->partitions[i]);
    double used = (double)quota_used(&store->memory);
    return MAX((1 - (double)eviction_low_mark(store) / used) * (double)rows, 1);
}

/* Counts the empty rounds. After too many, plan() lowers the threshold so that any key may go. False once a
 * pass over all positions has evicted nothing even so. */
static bool review_progress(struct eviction_round *round)
{
    bool has_evicted = atomic_exchange(&round->has_evicted, false);
    round->empty_rounds = has_evicted ? 0 : round->empty_rounds + 1;
    round->empty_span =
        round->empty_rounds > EMPTY_ROUNDS_MAX + 1 ? round->empty_span + round->until - round->from : 0;
    if (round->empty_span < HASH_INDEX_END)
        return true;
    round->empty_rounds = 0;
    return false;
}

static enum round_start plan(struct eviction_round *round, const struct store *store)
{
    double candidates = (double)eviction_count_candidates(store);
    if (candidates == 0)
        return ROUND_HAS_NO_CANDIDATE;
    if (!review_progress(round))
        return ROUND_IS_IN_VAIN;
    double wanted = count_victims_wanted(store);
    double keys_for_a_victim =
        store->eviction.policy == EVICT_VOLATILE_TTL ? KEYS_FOR_A_VICTIM_BY_TTL : KEYS_FOR_A_VICTIM;
    double keys =
        MIN(MIN(MAX(wanted, VICTIMS_TO_LOOK_FOR_MIN) * keys_for_a_victim, KEYS_FOR_A_ROUND_MAX), candidates);
    round->from = keys < candidates ? round->until % HASH_INDEX_END : 0;
    round->until = MIN(round->from + (uint64_t)(keys / candidates * HASH_INDEX_END) + 1, HASH_INDEX_END);
    /* A short range at the end would leave too few samples. */
    if (HASH_INDEX_END - round->until < (round->until - round->from) / 2)
        round->until = HASH_INDEX_END;
    keys = candidates * (double)(round->until - round->from) / HASH_INDEX_END;
    round->sample_stride = (uint32_t)(keys / SAMPLES_PLANNED) + 1;
    round->threshold = round->empty_rounds > EMPTY_ROUNDS_MAX
                           ? THRESHOLD_FOR_ALL
                           : find_threshold(round, MIN(wanted / keys, 1 / keys_for_a_victim));
    atomic_store(&round->sample_count, 0);
    return ROUND_BEGUN;
}

/* Each walk's end pairs with the exchange here, and its start with the new number. */
enum round_start eviction_round_begin(struct eviction_round *round, const struct store *store,
                                      unsigned walk_count)
{
    unsigned none = 0;
    if (atomic_load_explicit(&round->unfinished_walks, memory_order_relaxed) ||
        !atomic_compare_exchange_strong(&round->unfinished_walks, &none, walk_count))
        return ROUND_IS_UNDER_WAY;
    enum round_start start = plan(round, store);
    if (start == ROUND_BEGUN)
        atomic_fetch_add(&round->number, 1);
    else
        atomic_store(&round->unfinished_walks, 0);
    return start;
}

bool eviction_walk_join(struct eviction_walk *walk, struct eviction_round *round)
{
    unsigned number = atomic_load(&round->number);
    if (number != walk->number) {
        walk->round = round;
        walk->number = number;
        walk->partition = walk->database = walk->next_sample = 0;
        walk->position = round->from;
    }
    return walk->round;
}

/* What one step has found in one fragment. */
struct gathered {
    struct partition *partition;
    struct fragment *fragment;
    size_t count;
    struct marked_row rows[HASH_GATHERED_MAX];
    uint64_t scores[HASH_GATHERED_MAX];
};

static void keep_those_with_deadline(struct gathered *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (likely(marked_row_mark(found->rows[i]) & USAGE_HAS_DEADLINE))
            found->rows[kept++] = found->rows[i];
    found->count = kept;
}

static void rank_by_deadline(struct gathered *found)
{
    const int64_t latest_ms = (INT64_C(1) << RANK_BITS) - 1;
    for (size_t i = 0; i < found->count; i++)
        __builtin_prefetch(marked_row_address(found->rows[i]));
    for (size_t i = 0; i < found->count; i++) {
        const struct row *row = marked_row_address(found->rows[i]);
        __builtin_prefetch((const char *)row + row_size(row) - 1);
    }
    for (size_t i = 0; i < found->count; i++)
        found->scores[i] =
            (uint64_t)(latest_ms - MIN(MAX(row_deadline(marked_row_address(found->rows[i])), 0), latest_ms));
}

/* The clock is read after the marks, so none of them is ahead of it. */
static void rank(struct gathered *found, const struct eviction *eviction)
{
    uint16_t tick = eviction_tick(eviction);
    if (eviction->policy == EVICT_ANY_LRU || eviction->policy == EVICT_VOLATILE_LRU) {
        for (size_t i = 0; i < found->count; i++)
            found->scores[i] = usage_age(marked_row_mark(found->rows[i]), tick);
    } else if (eviction->policy == EVICT_ANY_LFU || eviction->policy == EVICT_VOLATILE_LFU) {
        for (size_t i = 0; i < found->count; i++) {
            uint16_t mark = marked_row_mark(found->rows[i]);
            found->scores[i] =
                (USAGE_COUNT_MAX - usage_count(mark, tick)) * USAGE_HAS_COUNT + usage_age(mark, tick);
        }
    } else if (eviction->policy == EVICT_VOLATILE_TTL) {
        rank_by_deadline(found);
    } else {
        memset(found->scores, 0, found->count * sizeof *found->scores);
    }
}

/* Makes scores of the ranks, and lists those that reach the threshold. Returns how many. */
static size_t choose_victims(struct eviction_walk *walk, struct gathered *found, uint8_t *victims)
{
    size_t count = 0;
    uint64_t chance = walk->chance, threshold = walk->round->threshold;
    for (size_t i = 0; i < found->count; i++) {
        chance += UINT64_C(0x9e3779b97f4a7c15);
        found->scores[i] = CANDIDATE | found->scores[i] << CHANCE_BITS | chance >> (64 - CHANCE_BITS);
        victims[count] = (uint8_t)i;
        count += found->scores[i] >= threshold;
    }
    walk->chance = random_next(&(struct random){chance});
    return count;
}

/* The samples stand for the keys that the next round will meet. Those are others, like these, unless each
 * round meets all keys: then an evicted key must leave no sample. */
static bool evict_victims(struct eviction_walk *walk, struct gathered *found, size_t enough_bytes)
{
    uint8_t victims[HASH_GATHERED_MAX];
    size_t count = choose_victims(walk, found, victims);
    for (size_t i = 0; i < count; i++) {
        const char *row = (const char *)marked_row_address(found->rows[victims[i]]);
        __builtin_prefetch(row);
        __builtin_prefetch(row + CACHE_LINE_BYTES);
    }

    struct partition *partition = found->partition;
    bool meets_all = walk->round->until - walk->round->from == HASH_INDEX_END;
    uint64_t used_before = counter_get(&partition->arena.used_bytes);
    enum eviction_outcome outcome = EVICTION_DONE;
    bool has_evicted = false;
    for (size_t i = 0; i < count && outcome != EVICTION_MUST_WAIT && !partition->is_freeing &&
                       quota_used(&partition->store->memory) > enough_bytes;
         i++) {
        outcome = walk->evict(walk->context, partition, found->fragment,
                              marked_row_address(found->rows[victims[i]]));
        has_evicted |= outcome == EVICTION_DONE;
        if (outcome == EVICTION_REFUSED || (outcome == EVICTION_DONE && meets_all))
            found->scores[victims[i]] = 0;
    }
    /* A wait says nothing about the keys, so the round does not count as empty. */
    if (has_evicted || outcome == EVICTION_MUST_WAIT)
        atomic_store_explicit(&walk->round->has_evicted, true, memory_order_relaxed);
    walk->freed_bytes += used_before - MIN(used_before, counter_get(&partition->arena.used_bytes));
    return outcome != EVICTION_MUST_WAIT;
}

static void leave_samples(struct eviction_walk *walk, const struct gathered *found)
{
    struct eviction_round *round = walk->round;
    size_t i = walk->next_sample;
    for (; i < found->count; i += round->sample_stride) {
        unsigned place = found->scores[i] ? atomic_fetch_add(&round->sample_count, 1) : EVICTION_SAMPLES_MAX;
        if (place < EVICTION_SAMPLES_MAX)
            round->samples[place] = found->scores[i];
    }
    walk->next_sample = (uint32_t)(i - found->count);
}

/* A few keys with a deadline among very many without would otherwise take a look at all. */
static void skip_regions_without_deadline(struct eviction_walk *walk, const struct fragment *fragment)
{
    if (counter_get(&fragment->expiry->count) == 0)
        walk->position = HASH_INDEX_END;
    if (counter_get(&fragment->rows.count) < ROWS_FOR_WHOLE_REGIONS)
        return;
    while (walk->position < walk->round->until &&
           !fragment->expiry->region_counts[walk->position / EXPIRY_REGION_SPAN])
        walk->position = (walk->position | (EXPIRY_REGION_SPAN - 1)) + 1;
}

/* A round may end early, so each partition is the first in turn. */
static struct partition *present_partition(const struct eviction_walk *walk)
{
    return walk->partitions[(walk->partition + walk->number) % walk->partition_count];
}

/* NULL when the walk has been through all. */
static struct fragment *find_fragment(struct eviction_walk *walk)
{
    for (; walk->partition < walk->partition_count; walk->partition++, walk->database = 0) {
        const struct partition *partition = present_partition(walk);
        bool needs_deadline = eviction_needs_deadline(&partition->store->eviction);
        for (; walk->database < DATABASE_COUNT; walk->database++, walk->position = walk->round->from) {
            struct fragment *fragment = partition_fragment(partition, database_table(walk->database));
            if (!fragment || counter_get(&fragment->rows.count) == 0)
                continue;
            if (needs_deadline)
                skip_regions_without_deadline(walk, fragment);
            if (walk->position < walk->round->until)
                return fragment;
        }
    }
    return NULL;
}

HOT_LOOP bool eviction_walk_step(struct eviction_walk *walk, size_t enough_bytes)
{
    struct gathered found;
    if (!(found.fragment = find_fragment(walk))) {
        atomic_fetch_sub(&walk->round->unfinished_walks, 1);
        walk->round = NULL;
        return true;
    }
    found.partition = present_partition(walk);
    const struct eviction *eviction = &found.partition->store->eviction;
    found.count = hash_index_gather(&found.fragment->rows, &walk->position, walk->round->until, found.rows);
    if (eviction_needs_deadline(eviction))
        keep_those_with_deadline(&found);
    rank(&found, eviction);
    bool goes_on = evict_victims(walk, &found, enough_bytes);
    leave_samples(walk, &found);
    return goes_on;
}
