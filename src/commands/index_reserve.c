#include "commands/index_reserve.h"

#include "tables/table_fragment.h"

/* What a row takes in a hash index that has no memory to grow. */
enum { HASH_ENTRY_BYTES = 16 };

static bool take_memory(struct partition *partition, size_t bytes)
{
    while (!quota_take(&partition->store->memory, bytes)) {
        if (partition_free_owners_garbage(partition))
            continue;
        if (!eviction_covers(partition->store, bytes))
            return false;
        quota_force(&partition->store->memory, bytes);
        break;
    }
    return true;
}

/* A key that is written again keeps the larger amount. */
bool index_reserve_take(struct lock *lock, const struct row_cursor *cursor, const struct row *row)
{
    const struct fragment *fragment = cursor->fragment;
    size_t bytes = (cursor->row ? 0 : HASH_ENTRY_BYTES) +
                   (fragment->typed ? table_fragment_foresee(fragment, cursor->row, row) : 0);
    if (bytes > lock->index_reserve_bytes) {
        if (!take_memory(cursor->partition, bytes - lock->index_reserve_bytes))
            return false;
        lock->index_reserve_bytes = (uint32_t)bytes;
    }
    lock->added_indexes = fragment->typed ? fragment->typed->added_indexes : 0;
    return true;
}

bool index_reserve_is_outdated(const struct lock *lock, const struct fragment *fragment)
{
    return lock->pending && fragment->typed && lock->added_indexes != fragment->typed->added_indexes;
}

/* The rows of one round share the memory for the splits of an index's nodes (ordered_index_foresee()). This
 * row's part is gone now, so later rows must not count on it. */
void index_reserve_give_back(struct lock *lock, struct store *store)
{
    if (lock->index_reserve_bytes == 0)
        return;
    quota_give(&store->memory, lock->index_reserve_bytes);
    lock->index_reserve_bytes = 0;
    const struct key_name *name = &lock->entry.name;
    const struct fragment *fragment = partition_fragment(store_partition(store, name->hash), name->table);
    if (fragment && fragment->typed)
        fragment->typed->round++;
}
