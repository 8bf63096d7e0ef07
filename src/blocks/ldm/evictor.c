#include "blocks/ldm/evictor.h"

#include "base/progress.h"
#include "blocks/ldm/ldm.h"
#include "blocks/ldm/news.h"
#include "store/row_cursor.h"

/* A slice evicts more small keys than the largest usual turn writes. */
enum { STEPS_FOR_A_SLICE = 32 };
#define REDO_REST_NS NS_PER_MS
#define IN_VAIN_REST_NS (100 * NS_PER_MS)

static void rest(struct ldm *ldm, uint64_t ns)
{
    ldm->evictor.rest_until_ns = ldm->block.worker->now_ns + ns;
    block_set_timer(&ldm->block, ldm->evictor.rest_until_ns);
}

static enum eviction_outcome evict(void *context, struct partition *partition, struct fragment *fragment,
                                   const struct row *row)
{
    struct ldm *ldm = context;
    struct key_name name =
        store_name_in_database(partition->store, table_slot(fragment->table), row_key(row));
    if ((unlikely(ldm->locks.table.count) && key_table_find(&ldm->locks.table, &name)) ||
        (partition_hides(partition, name.key) && !partition_has_leftovers(partition)))
        return EVICTION_REFUSED;
    struct row_cursor cursor;
    row_cursor_seek(&cursor, partition, fragment, name.hash, name.key);
    int status = keyspace_evict(&ldm->keyspace, &cursor);
    if (likely(status != REDO_PENDING))
        return status == BATON_OK ? EVICTION_DONE : EVICTION_REFUSED;
    durability_ask_for_space(&ldm->pipeline->durability, &ldm->block, ldm->pipeline->lasting.log);
    rest(ldm, REDO_REST_NS);
    return EVICTION_MUST_WAIT;
}

static struct eviction_walk walk_for(struct ldm *ldm, const struct eviction_round *round)
{
    return (struct eviction_walk){.partitions = ldm->partitions,
                                  .partition_count = ldm->partition_count,
                                  .evict = evict,
                                  .context = ldm,
                                  .chance = random_next(&ldm->keyspace.random),
                                  .number = atomic_load(&round->number)};
}

void evictor_init(struct ldm *ldm)
{
    struct eviction_round *round = &ldm->pipeline->store.eviction.round;
    eviction_round_abandon(round);
    ldm->evictor.walk = walk_for(ldm, round);
}

static void set_stuck(struct eviction *eviction, bool is_stuck)
{
    if (atomic_load_explicit(&eviction->is_stuck, memory_order_relaxed) != is_stuck)
        atomic_store(&eviction->is_stuck, is_stuck);
}

/* What a large key held is freed in slices, and may be all that is needed. */
static void begin_round_if_due(struct ldm *ldm)
{
    struct store *store = &ldm->pipeline->store;
    const struct shape *shape = ldm->pipeline->shape;
    if (likely(quota_used(&store->memory) <= eviction_high_mark(store))) {
        set_stuck(&store->eviction, false);
        eviction_lower_ceiling(store, 0);
        return;
    }
    if (atomic_load(&store->freeing_count))
        return;
    enum round_start start = eviction_round_begin(&store->eviction.round, store, shape->counts[BLOCK_LDM]);
    for (unsigned i = 0; start == ROUND_BEGUN && i < shape->counts[BLOCK_LDM]; i++)
        if (i != ldm->block.index)
            block_wake(&ldm->block, shape->blocks[BLOCK_LDM][i]);
    if (start == ROUND_IS_IN_VAIN) {
        set_stuck(&store->eviction, true);
        rest(ldm, IN_VAIN_REST_NS);
    }
}

static bool has_work(struct ldm *ldm)
{
    struct eviction_round *round = &ldm->pipeline->store.eviction.round;
    if (eviction_walk_join(&ldm->evictor.walk, round))
        return true;
    begin_round_if_due(ldm);
    return eviction_walk_join(&ldm->evictor.walk, round);
}

/* False if it must wait. */
static bool take_step(struct ldm *ldm, struct eviction_walk *walk, size_t enough_bytes)
{
    return partition_free_owners_garbage(ldm->partitions[0]) || eviction_walk_step(walk, enough_bytes);
}

NOT_INLINED bool evictor_work(struct ldm *ldm)
{
    struct store *store = &ldm->pipeline->store;
    struct eviction_walk *walk = &ldm->evictor.walk;
    struct worker *worker = ldm->block.worker;
    if (worker->crew->is_settling || pipeline_is_loading(ldm->pipeline) ||
        !redo_space_allows_removals(ldm->redo.space))
        return false;
    if (unlikely(worker->now_ns < ldm->evictor.rest_until_ns)) {
        block_set_timer(&ldm->block, ldm->evictor.rest_until_ns);
        return false;
    }
    if (!has_work(ldm))
        return false;

    pipeline_refresh_keyspace(ldm->pipeline, &ldm->keyspace);
    uint64_t evicted_before = counter_get(&ldm->keyspace.tally->evicted);
    for (unsigned steps = 0; steps < STEPS_FOR_A_SLICE && (walk->round || has_work(ldm)); steps++)
        if (!take_step(ldm, walk, eviction_low_mark(store)))
            break;
    if (counter_get(&ldm->keyspace.tally->evicted) != evicted_before)
        set_stuck(&store->eviction, false);
    eviction_lower_ceiling(store, walk->freed_bytes);
    walk->freed_bytes = 0;
    /* A long eviction must not keep replies from their sockets. */
    worker->has_long_work |= quota_used(&store->memory) > store->memory.limit;
    news_spread(ldm);
    return true;
}

static bool has_keys(const struct ldm *ldm)
{
    for (unsigned i = 0; i < ldm->partition_count; i++)
        if (eviction_count_candidates_in(ldm->partitions[i]))
            return true;
    return false;
}

/* The other ldms may be busy or lent, so these rounds are its own. */
OFF_PATH void evictor_answer_alarm(struct ldm *ldm)
{
    struct store *store = &ldm->pipeline->store;
    if (!eviction_is_on(&store->eviction) || quota_used(&store->memory) <= eviction_alarm(store) ||
        atomic_load(&store->eviction.is_stuck) || !redo_space_allows_removals(ldm->redo.space))
        return;
    store_note_peak(store);
    struct eviction_round round = {0};
    struct eviction_walk walk = walk_for(ldm, &round);
    while (quota_used(&store->memory) > eviction_alarm(store)) {
        if (!walk.round && !partition_free_owners_garbage(ldm->partitions[0]) &&
            (!has_keys(ldm) || eviction_round_begin(&round, store, 1) != ROUND_BEGUN))
            break;
        if (eviction_walk_join(&walk, &round) && !take_step(ldm, &walk, eviction_alarm(store)))
            break;
        progress_show();
    }
}
