/* The rows that one transaction has written in one ldm and not yet committed, as its scans need them.
 *
 * They hang on its locks, in no order. So the first scan that needs them in some order gets an *overlay*: an
 * index of just these rows, which then follows the transaction's writes. A scan walks it beside the table's
 * own, and passes over the committed rows that it replaces. Only the partitions' owner. */
#pragma once

#include "store/locks.h"
#include "store/store.h"
#include "tables/table_fragment.h"

struct pending_rows {
    const struct store *store;
    const struct locks *locks;
    const struct lock_owner *owner;
    SLIST_HEAD(, overlay) overlays;
};

/* It reads no row. */
void pending_rows_destroy(struct pending_rows *pending);

/* After the row on that lock has changed. `old_row` was pending before, or is NULL. */
void pending_rows_follow(struct pending_rows *pending, const struct lock *lock, const struct row *old_row);

/* Whether the transaction has put another row in this one's place, or deleted it; or the row is not of that
 * partition, which may be NULL for any. */
bool pending_rows_hide(const struct pending_rows *pending, const struct fragment *fragment,
                       const struct row *row, const struct partition *partition);

/* Those of one partition. */
struct hash_index *pending_rows_by_hash(struct pending_rows *pending, struct partition *partition,
                                        uint32_t table);
/* Those of all the ldm's partitions, of which `partition` is any. */
const struct ordered_index *pending_rows_in_order(struct pending_rows *pending, struct partition *partition,
                                                  uint32_t table, const struct table_index *index);
