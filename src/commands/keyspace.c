#include "commands/keyspace.h"

#include <baton/status.h>

#include "base/memory.h"
#include "store/row_cursor.h"
#include "tables/table_fragment.h"

/* For more redo than this, the log's buffer is grown beforehand, while the command can still be refused. */
#define UNRESERVED_BYTES_MAX (16 * KIB)

#define HEAVY_GROWTH_BYTES (16 * KIB)
enum { OVERDRAFT_SHARE = 64 };

/* `status` is what an ordinary claim has got. */
OFF_PATH static int claim_without_waiting(struct keyspace *keyspace, size_t bytes, enum redo_use use,
                                          int status)
{
    if (redo_try_claim_for_script(keyspace->redo, bytes, use))
        return BATON_OK;
    if (status != REDO_PENDING)
        return status;
    return keyspace->has_redo_reserve ? BATON_REDO_TOO_LARGE : BATON_REDO_FULL;
}

int keyspace_claim_redo(struct keyspace *keyspace, struct partition *partition, size_t redo_bytes,
                        enum redo_use use)
{
    if (!keyspace->redo || redo_bytes == 0)
        return BATON_OK;
    if (use == REDO_FOR_DATA &&
        keyspace->logged_bytes + redo_bytes > keyspace->redo->space->transaction_bytes_max)
        return BATON_REDO_TOO_LARGE;
    size_t bytes = redo_bytes + REDO_CHANGE_OVERHEAD_BYTES;
    int status = redo_claim_copy(keyspace->redo, bytes, use);
    if (status != BATON_OK && keyspace->has_begun)
        status = claim_without_waiting(keyspace, bytes, use, status);
    if (status != BATON_OK)
        return status;
    /* A script's many small changes add up in one buffer. */
    bool is_much = bytes > UNRESERVED_BYTES_MAX || partition->redo->records.length > MEMORY_TRIAL_BYTES_MIN;
    if (is_much && !redo_try_reserve(partition->redo, bytes))
        return BATON_DATA_MEMORY_FULL;
    keyspace->logged_bytes += keyspace->is_admitted ? redo_bytes : 0;
    return BATON_OK;
}

static bool fits_overdraft(const struct quota *data_memory, size_t bytes)
{
    return quota_used(data_memory) + bytes <= data_memory->limit + data_memory->limit / OVERDRAFT_SHARE;
}

int keyspace_claim(struct keyspace *keyspace, struct partition *partition, struct growth growth)
{
    keyspace->was_heavy |= growth.memory_bytes > HEAVY_GROWTH_BYTES;
    if (growth.memory_bytes && !partition_make_room(partition, growth.memory_bytes) &&
        !(keyspace->may_overdraw && fits_overdraft(partition->arena.data_memory, growth.memory_bytes)))
        return BATON_DATA_MEMORY_FULL;
    return keyspace_claim_redo(keyspace, partition, growth.redo_bytes,
                               growth.memory_bytes ? REDO_FOR_DATA : REDO_FOR_FREEING);
}

static size_t delete_bytes(const struct key_name *name)
{
    return name->key.length + REDO_CHANGE_OVERHEAD_BYTES;
}

static void log_delete(struct partition *partition, const struct key_name *name)
{
    redo_stamp(partition->redo, partition, name->hash);
    redo_log(partition->redo, partition, name->table,
             &(struct change){.type = CHANGE_DELETE, .key = name->key});
}

/* For a typed table. A row that a transaction is about to replace stays, since that commit may have its place
 * in the order of changes already. */
static bool log_expiry_of_row(struct keyspace *keyspace, struct partition *partition,
                              const struct key_name *name, enum redo_use use)
{
    const struct fragment *fragment = partition_fragment(partition, name->table);
    struct key_name whole_name = table_fragment_name(fragment, &keyspace->store->hasher, name->key);
    const struct lock *lock = locks_find(keyspace->locks, &whole_name);
    if (lock && lock->has_pending)
        return false;
    if (partition->redo && !fragment->is_temporary) {
        if (!redo_try_claim(keyspace->redo, delete_bytes(name), use))
            return false;
        keyspace_log_order(keyspace, partition->redo);
        log_delete(partition, name);
    }
    return true;
}

bool keyspace_log_expiry(struct keyspace *keyspace, struct partition *partition, const struct key_name *name,
                         enum redo_use use)
{
    if (partition->redo && !redo_space_allows_removals(partition->redo->space))
        return false;
    keyspace->has_written = true;
    if (!table_is_database(name->table))
        return log_expiry_of_row(keyspace, partition, name, use);
    if (partition->redo) {
        if (!redo_try_claim(keyspace->redo, delete_bytes(name), use))
            return false;
        log_delete(partition, name);
    }
    counter_add(&keyspace->tally->expired, 1);
    if (unlikely(keyspace->heard_events & EVENT_EXPIRED))
        events_announce(keyspace, name, EVENT_EXPIRED, "expired");
    return true;
}

int keyspace_evict(struct keyspace *keyspace, struct row_cursor *cursor)
{
    struct key_name name = {cursor->fragment->table, cursor->hash, row_key(cursor->row)};
    if (cursor->partition->redo) {
        int status = redo_claim(keyspace->redo, delete_bytes(&name), REDO_FOR_FREEING);
        if (status != BATON_OK)
            return status;
        log_delete(cursor->partition, &name);
    }
    counter_add(&keyspace->tally->evicted, 1);
    if (unlikely(keyspace->heard_events & EVENT_EVICTED))
        events_announce(keyspace, &name, EVENT_EVICTED, "evicted");
    row_cursor_install(cursor, NULL);
    keyspace->has_written = true;
    return BATON_OK;
}

static bool log_leftover(void *context, struct partition *partition, const struct key_name *name)
{
    struct keyspace *keyspace = context;
    enum redo_use use = redo_space_is_full(keyspace->redo->space) ? REDO_FOR_FREEING : REDO_FOR_DATA;
    if (!redo_try_claim(keyspace->redo, delete_bytes(name), use))
        return false;
    /* With no stamp, since no reply can show that it has gone. */
    redo_await(partition->redo);
    redo_log(partition->redo, partition, name->table,
             &(struct change){.type = CHANGE_DELETE, .key = name->key});
    return keyspace->has_written = true;
}

bool keyspace_drop_leftovers(struct keyspace *keyspace, struct partition *partition)
{
    return partition_has_leftovers(partition) && redo_space_allows_removals(keyspace->redo->space) &&
           slot_ledger_drop_some(partition, log_leftover, keyspace);
}

static bool log_for_a_client(void *keyspace, struct partition *partition, const struct key_name *name)
{
    return keyspace_log_expiry(keyspace, partition, name, REDO_FOR_FREEING);
}

static bool log_in_the_background(void *keyspace, struct partition *partition, const struct key_name *name)
{
    bool is_full = partition->redo && redo_space_is_full(partition->redo->space);
    return keyspace_log_expiry(keyspace, partition, name, is_full ? REDO_FOR_FREEING : REDO_FOR_DATA);
}

struct expiry_walk keyspace_expiry_walk(struct keyspace *keyspace, struct partition *partition,
                                        struct fragment *fragment, int64_t now_ms, bool is_for_a_client)
{
    return (struct expiry_walk){.partition = partition,
                                .fragment = fragment,
                                .now_ms = now_ms,
                                .log_delete = is_for_a_client ? log_for_a_client : log_in_the_background,
                                .context = keyspace};
}

/* Each ldm's later records name the new generation, so one record of it is enough. */
void keyspace_empty_database(struct keyspace *keyspace, unsigned database)
{
    const struct store *store = keyspace->store;
    struct logged_name name = store->partitions[0]->logged_names[database];
    uint32_t generation = name.generation + 1;
    struct key_counts counts = store_count_keys(store, database);
    bool has_keys = counts.keys + counts.hidden > 0;
    if (has_keys && keyspace->redo)
        redo_log_generation(keyspace->redo, name.table, generation);
    for (unsigned i = 0; i < store->partition_count; i++) {
        struct partition *partition = store->partitions[i];
        if (has_keys && partition->redo)
            write_stamps_set_all(&partition->stamps, partition->redo->epoch);
        if (has_keys)
            partition_empty_database(partition, database, generation);
        keyspace_await_partition(keyspace, partition);
    }
    keyspace->has_written |= has_keys;
    events_wake_database(keyspace, database);
}

void keyspace_swap_databases(struct keyspace *keyspace, unsigned first, unsigned second)
{
    const struct store *store = keyspace->store;
    for (unsigned i = 0; i < store->partition_count; i++) {
        struct partition *partition = store->partitions[i];
        if (partition->redo)
            write_stamps_set_all(&partition->stamps, partition->redo->epoch);
        database_map_swap(partition, first, second, partition->map_version + 1);
    }
    if (keyspace->redo)
        redo_log_database_map(keyspace->redo, store->partitions[0]);
    keyspace->has_written = true;
    events_wake_database(keyspace, first);
    events_wake_database(keyspace, second);
}
