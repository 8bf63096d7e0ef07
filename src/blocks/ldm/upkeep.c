#include "blocks/ldm/upkeep.h"

#include "blocks/ldm/ldm.h"
#include "tables/table_fragment.h"

#define PASS_INTERVAL_NS (100 * NS_PER_MS)
#define PASS_INTERVAL_NS_MAX (2 * NS_PER_SECOND)
#define KEEP_UP_INTERVAL_NS NS_PER_MS
#define KEEP_UP_NS_FOR_A_PARTITION (100 * NS_PER_US)
#define DROPPED_BYTES_MAX (32 * KIB)
#define RECLAIM_INTERVAL_NS (2 * NS_PER_MS)

/* After a pass, it rests this many times as long, so that a table full of deadlines is not swept without end.
 */
enum { REST_FACTOR = 4 };
enum { REPLAY_WASTE_FACTOR = 4, REPLAY_SLICES_MAX = 1024 };

static void plan_pass(struct ldm *ldm, uint64_t at_ns)
{
    ldm->upkeep.next_pass_ns = MIN(ldm->upkeep.next_pass_ns, at_ns);
    block_set_timer(&ldm->block, ldm->upkeep.next_pass_ns);
}

void upkeep_start(struct ldm *ldm)
{
    ldm->upkeep.next_pass_ns = CLOCK_NEVER;
    plan_pass(ldm, 0);
}

static void hold_writes(struct ldm *ldm, bool holds)
{
    admission_set_hold(&ldm->pipeline->admission.write_holds, &ldm->upkeep.holds_writes, holds);
}

void upkeep_stop(struct ldm *ldm)
{
    hold_writes(ldm, false);
}

/* Writers wait for the query threads to let go, well before the ldm itself would have to. */
static void reclaim(struct ldm *ldm)
{
    bool has_more = false, has_much = false;
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        struct arena *arena = &ldm->partitions[i]->arena;
        has_more |= arena_reclaim(arena);
        has_much |= arena->retired.bytes > arena->retired.bytes_max / 2;
    }
    if (has_more)
        block_set_timer(&ldm->block, ldm->block.worker->now_ns + RECLAIM_INTERVAL_NS);
    hold_writes(ldm, has_much);
}

/* Writers may be waiting for it, so it goes before all else. NULL if no partition has any. */
static struct partition *find_garbage(const struct ldm *ldm)
{
    if (likely(atomic_load_explicit(&ldm->pipeline->store.freeing_count, memory_order_relaxed) == 0))
        return NULL;
    for (unsigned i = 0; i < ldm->partition_count; i++)
        if (ldm->partitions[i]->is_freeing)
            return ldm->partitions[i];
    return NULL;
}

/* A start has no idle time, and the holes may lie in other heaps than those that take new pages. */
static void compact_for_replay(struct ldm *ldm)
{
    unsigned slices = 0;
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        struct arena *arena = &ldm->partitions[i]->arena;
        if (arena_waste_bytes(arena) > REPLAY_WASTE_FACTOR * arena->tolerated_waste_bytes)
            while (slices < REPLAY_SLICES_MAX && compaction_run_slice(ldm->partitions[i]))
                slices++;
    }
}

/* With many partitions it looks less often, so that looking stays a small share of the thread's time. */
void upkeep_keep_up(struct ldm *ldm)
{
    uint64_t now_ns = ldm->block.worker->now_ns;
    if (now_ns < ldm->upkeep.next_keep_up_ns)
        return;
    ldm->upkeep.next_keep_up_ns =
        now_ns + MAX(KEEP_UP_INTERVAL_NS, ldm->partition_count * KEEP_UP_NS_FOR_A_PARTITION);
    if (pipeline_is_loading(ldm->pipeline))
        compact_for_replay(ldm);
    for (unsigned i = 0; i < ldm->partition_count; i++)
        compaction_keep_up(ldm->partitions[i]);
    store_note_peak(&ldm->pipeline->store);
}

void upkeep_after_turn(struct ldm *ldm)
{
    if (ldm->keyspace.has_written) {
        plan_pass(ldm, ldm->block.worker->now_ns + PASS_INTERVAL_NS);
        if (!pipeline_is_loading(ldm->pipeline))
            upkeep_keep_up(ldm);
    }
    ldm->keyspace.has_written = false;
    ldm->block.has_background |= find_garbage(ldm) != NULL;
    /* Failed writes and compaction retire memory too. */
    if (ldm->keyspace.fence)
        reclaim(ldm);
}

void upkeep_on_timer(struct ldm *ldm)
{
    struct upkeep *upkeep = &ldm->upkeep;
    reclaim(ldm);
    if (upkeep->is_in_pass)
        return;
    if (upkeep->next_pass_ns > ldm->block.worker->now_ns) {
        block_set_timer(&ldm->block, upkeep->next_pass_ns);
        return;
    }
    upkeep->is_in_pass = ldm->block.has_background = true;
    upkeep->next_pass_ns = CLOCK_NEVER;
    upkeep->next_partition = 0;
    upkeep->pass_started_ns = ldm->block.worker->now_ns;
    upkeep->pass_unix_ms = worker_unix_ms(ldm->block.worker);
}

static bool has_deadlines(const struct partition *partition)
{
    for (unsigned slot = 0; slot < partition->slot_limit; slot++) {
        const struct fragment *fragment = atomic_load(&partition->fragments[slot]);
        if (fragment && fragment->expiry && counter_get(&fragment->expiry->count))
            return true;
    }
    return false;
}

static void end_pass(struct ldm *ldm)
{
    struct upkeep *upkeep = &ldm->upkeep;
    uint64_t now_ns = ldm->block.worker->now_ns;
    uint64_t rest_ns =
        MIN(MAX(REST_FACTOR * (now_ns - upkeep->pass_started_ns), PASS_INTERVAL_NS), PASS_INTERVAL_NS_MAX);
    bool needs_another = upkeep->next_pass_ns != CLOCK_NEVER || pipeline_is_loading(ldm->pipeline);
    for (unsigned i = 0; i < ldm->partition_count; i++)
        needs_another |= has_deadlines(ldm->partitions[i]) || partition_has_leftovers(ldm->partitions[i]) ||
                         ldm->partitions[i]->compaction_watch.was_growing;
    for (unsigned i = 0; i < ldm->partition_count; i++)
        table_fragment_measure_indexes(ldm->partitions[i]);
    eviction_review_fullness(&ldm->pipeline->store);
    upkeep->is_in_pass = false;
    upkeep->next_pass_ns = needs_another ? now_ns + rest_ns : CLOCK_NEVER;
    block_set_timer(&ldm->block, upkeep->next_pass_ns);
}

static bool sweep(struct ldm *ldm, struct partition *partition)
{
    for (unsigned slot = 0; slot < partition->slot_limit && redo_space_allows_removals(ldm->redo.space);
         slot++) {
        struct fragment *fragment = atomic_load(&partition->fragments[slot]);
        if (!fragment || !fragment->expiry)
            continue;
        struct expiry_walk walk =
            keyspace_expiry_walk(&ldm->keyspace, partition, fragment, ldm->upkeep.pass_unix_ms, false);
        if (expiry_sweep(&walk))
            return true;
    }
    return false;
}

/* During recovery, a later record may still extend a deadline that has passed, and the indexes are sized for
 * rows that are still to come. */
static bool tidy(struct ldm *ldm, struct partition *partition)
{
    return !pipeline_is_loading(ldm->pipeline) &&
           (partition_tidy(partition) || sweep(ldm, partition) || compaction_run_slice(partition));
}

/* Deletes keys of slots that have moved away. Clients' writes wait for the same epochs, so each epoch gets
 * only a few. */
static bool drop_leftovers(struct ldm *ldm)
{
    size_t length_before = ldm->redo.records.length;
    bool has_worked = false;
    for (unsigned i = 0;
         i < ldm->partition_count && !has_worked && ldm->upkeep.dropped_bytes < DROPPED_BYTES_MAX; i++)
        has_worked = keyspace_drop_leftovers(&ldm->keyspace, ldm->partitions[i]);
    ldm->upkeep.dropped_bytes += ldm->redo.records.length - length_before;
    return has_worked;
}

void upkeep_on_new_epoch(struct ldm *ldm)
{
    ldm->block.has_background |= ldm->upkeep.dropped_bytes > 0;
    ldm->upkeep.dropped_bytes = 0;
}

bool upkeep_run_slice(struct ldm *ldm)
{
    struct upkeep *upkeep = &ldm->upkeep;
    struct partition *with_garbage = find_garbage(ldm);
    if (with_garbage) {
        /* What it frees may leave pages to compact. */
        ldm->keyspace.has_written = true;
        return partition_free_garbage(with_garbage);
    }
    if (upkeep->is_in_pass && !tidy(ldm, ldm->partitions[upkeep->next_partition]) &&
        ++upkeep->next_partition == ldm->partition_count)
        end_pass(ldm);
    return (ldm->pipeline->sharding && drop_leftovers(ldm)) || upkeep->is_in_pass;
}
