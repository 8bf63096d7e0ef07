#include "store/slot_ledger.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "store/partition.h"

enum { SLICE_BUCKETS = 64 };

OFF_PATH void slot_ledger_count(struct partition *partition, struct bytes key, bool has_come)
{
    unsigned slot = slot_of_key(key);
    partition->ledger->key_counts[slot] += has_come ? 1 : -1U;
    if (!slot_set_has(&partition->ledger->owned.set, slot))
        counter_add(&partition->hidden_keys, has_come ? 1 : UINT64_MAX);
}

void slot_ledger_clear(struct partition *partition)
{
    memset(partition->ledger->key_counts, 0, sizeof partition->ledger->key_counts);
    counter_set(&partition->hidden_keys, 0);
}

static void walk_all_keys(struct partition *partition, hash_visitor *visit, void *context)
{
    for (uint64_t position = 0; position < HASH_INDEX_END; progress_show())
        position =
            hash_index_walk(&partition->kv.rows, position, HASH_INDEX_END, SLICE_BUCKETS, visit, context);
}

static bool count_key(void *partition, struct row *row)
{
    slot_ledger_count(partition, row_key(row), true);
    return false;
}

static bool take_if_hidden(void *context, struct row *row)
{
    struct expiry_walk *walk = context;
    return partition_hides(walk->partition, row_key(row)) && expiry_remove(walk, row);
}

static bool log_nothing(void *context, struct partition *partition, const struct key_name *name)
{
    (void)context, (void)partition, (void)name;
    return true;
}

static void touch_if_gone(void *context, struct key_entry *entry)
{
    struct partition *partition = context;
    if (!slot_set_has_key(&partition->ledger->owned.set, entry->name.key))
        watches_touch(&partition->watches, &entry->name);
}

/* Sweeps have passed over the deadlines of hidden keys, and listings over the keys. */
static void review_keys(struct partition *partition)
{
    const struct slot_ledger *ledger = partition->ledger;
    uint64_t hidden = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        hidden += slot_set_has(&ledger->owned.set, slot) ? 0 : ledger->key_counts[slot];
    counter_set(&partition->hidden_keys, hidden);
    expiry_doubt_all(partition->kv.expiry);
    key_table_visit(&partition->watches, touch_if_gone, partition);
    struct key_snapshot *snapshot;
    LIST_FOREACH (snapshot, &partition->snapshots, in_partition)
        snapshot->was_emptied = true;
}

void slot_ledger_follow(struct partition *partition, const struct owned_slots *owned)
{
    if (!partition->ledger) {
        partition->ledger = memory_need(sizeof *partition->ledger);
        walk_all_keys(partition, count_key, partition);
    }
    partition->ledger->owned = *owned;
    review_keys(partition);
    if (owned->map_id)
        return;
    walk_all_keys(partition, take_if_hidden,
                  &(struct expiry_walk){partition, &partition->kv, .log_delete = log_nothing});
    free(partition->ledger);
    partition->ledger = NULL;
}

bool slot_ledger_drop_some(struct partition *partition, delete_logger *log_delete, void *context)
{
    struct slot_ledger *ledger = partition->ledger;
    if (!partition_has_leftovers(partition))
        return false;
    struct expiry_walk walk = {partition, &partition->kv, .log_delete = log_delete, .context = context};
    uint64_t position = hash_index_walk(&partition->kv.rows, ledger->drop_position, HASH_INDEX_END,
                                        SLICE_BUCKETS, take_if_hidden, &walk);
    if (!walk.has_left_some)
        ledger->drop_position = position % HASH_INDEX_END;
    return !walk.has_left_some;
}
