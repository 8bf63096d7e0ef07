#include "tables/pending_rows.h"

#include "base/memory.h"
#include "base/progress.h"

#include <stdlib.h>

struct overlay {
    SLIST_ENTRY(overlay) link;
    uint32_t table;
    uint32_t index;              /* the id of the ordered index that `tree` is like; 0 for `rows` */
    struct partition *partition; /* whose memory it takes */
    struct hash_index rows;
    struct ordered_index tree;
};

static void destroy(struct overlay *overlay)
{
    if (overlay->index == 0)
        hash_index_destroy(&overlay->rows);
    while (overlay->index && ordered_index_dismantle(&overlay->tree, SIZE_MAX)) {
    }
    free(overlay);
}

void pending_rows_destroy(struct pending_rows *pending)
{
    for (struct overlay *overlay; (overlay = SLIST_FIRST(&pending->overlays)); destroy(overlay))
        SLIST_REMOVE_HEAD(&pending->overlays, link);
}

static void follow(const struct pending_rows *pending, struct overlay *overlay, const struct lock *lock,
                   const struct row *old_row)
{
    const struct key_name *name = &lock->entry.name;
    if (overlay->index) {
        ordered_index_replace(&overlay->tree, old_row, lock->pending);
    } else if (store_partition(pending->store, name->hash) == overlay->partition) {
        struct hash_place place;
        if (hash_index_find(&overlay->rows, name->hash, name->key, &place))
            hash_index_remove(&overlay->rows, name->hash, place);
        if (lock->pending)
            hash_index_insert(&overlay->rows, name->hash, lock->pending);
    }
}

/* The table may have been defined anew since the overlay was last used. False if its index is gone. */
static bool renew_order(struct overlay *overlay)
{
    const struct fragment *fragment = partition_fragment_or_blank(overlay->partition, overlay->table);
    const struct table_index *index =
        fragment ? table_fragment_index_with_id(fragment, overlay->index) : NULL;
    if (index)
        overlay->tree.order = index->tree.order;
    return index;
}

void pending_rows_follow(struct pending_rows *pending, const struct lock *lock, const struct row *old_row)
{
    struct overlay *overlay;
    SLIST_FOREACH (overlay, &pending->overlays, link)
        if (overlay->table == lock->entry.name.table && (old_row || lock->pending) &&
            (overlay->index == 0 || renew_order(overlay)))
            follow(pending, overlay, lock, old_row);
}

static bool is_own_change(const struct claim *claim, const struct lock_owner *owner)
{
    return claim->owner == owner && claim->is_granted && claim->mode == LOCK_EXCLUSIVE &&
           claim->lock->has_pending;
}

bool pending_rows_hide(const struct pending_rows *pending, const struct fragment *fragment,
                       const struct row *row, const struct partition *partition)
{
    struct key_name name = table_fragment_name(fragment, &pending->store->hasher, row_key(row));
    if (partition && store_partition(pending->store, name.hash) != partition)
        return true;
    const struct lock *lock = locks_find(pending->locks, &name);
    const struct claim *holder;
    if (lock && lock->pending != row)
        TAILQ_FOREACH (holder, &lock->holders, in_lock)
            if (is_own_change(holder, pending->owner))
                return true;
    return false;
}

static struct overlay *find_or_build(struct pending_rows *pending, struct partition *partition,
                                     uint32_t table, uint32_t index)
{
    struct overlay *overlay;
    SLIST_FOREACH (overlay, &pending->overlays, link)
        if (overlay->table == table && overlay->index == index && (index || overlay->partition == partition))
            break;
    bool is_new = !overlay;
    if (is_new) {
        overlay = memory_need(sizeof *overlay);
        *overlay = (struct overlay){
            .table = table, .index = index, .partition = partition, .tree.arena = &partition->arena};
        SLIST_INSERT_HEAD(&pending->overlays, overlay, link);
    }
    if (index)
        require(renew_order(overlay));
    else if (is_new)
        hash_index_init(&overlay->rows, &partition->arena, &pending->store->hasher);
    for (const struct claim *claim = is_new ? LIST_FIRST(&pending->owner->claims) : NULL; claim;
         claim = LIST_NEXT(claim, in_owner)) {
        if (is_own_change(claim, pending->owner) && claim->lock->entry.name.table == table &&
            claim->lock->pending)
            follow(pending, overlay, claim->lock, NULL);
        progress_show();
    }
    return overlay;
}

struct hash_index *pending_rows_by_hash(struct pending_rows *pending, struct partition *partition,
                                        uint32_t table)
{
    return &find_or_build(pending, partition, table, 0)->rows;
}

const struct ordered_index *pending_rows_in_order(struct pending_rows *pending, struct partition *partition,
                                                  uint32_t table, const struct table_index *index)
{
    return &find_or_build(pending, partition, table, index->definition.id)->tree;
}
