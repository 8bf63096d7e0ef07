/* Rows in a sort order: a B+tree of pointers to them, in the partition's arena.
 *
 *                 [ a | m ]              An entry is a row and its abbreviation. An inner node's entries are
 *                  /     \               copies of the first entry under each child, so the tree holds no
 *        [ a | d | g ]  [ m | t ]        keys of its own, and every change refreshes the copies on its path.
 *
 * No change can fail: nodes may pass DataMemory, and it is the next row that is refused. Only the partition's
 * owner. */
#pragma once

#include "store/arena.h"
#include "tables/sort_order.h"

enum { ORDERED_INDEX_DEPTH_MAX = 16 };

struct ordered_entry {
    struct abbreviation abbreviation;
    const struct row *row;
};

struct ordered_node;

struct ordered_index {
    struct sort_order order;
    struct arena *arena;
    struct ordered_node *root; /* NULL while it is empty */
    size_t bytes;
};

/* Adds the row, or puts it in the place of the one that sorts as it does. */
void ordered_index_put(struct ordered_index *index, const struct row *row);
/* For a row that sorts after all others. Nodes fill up as they do for rows that are put in order. */
void ordered_index_append(struct ordered_index *index, struct ordered_entry entry);
/* How much memory to set aside for a row that will be put later. Leaves count the rows that are foreseen for
 * them with the same `round`, so the sum is enough for all of those together, except for the first splits of
 * inner nodes. The caller starts a new round when it gives some of that memory back. */
size_t ordered_index_foresee(struct ordered_index *index, const struct row *row, uint32_t round);
/* Does nothing if no row sorts as this one does. */
void ordered_index_remove(struct ordered_index *index, const struct row *row);
/* Either may be NULL. */
void ordered_index_replace(struct ordered_index *index, const struct row *old_row, const struct row *new_row);

enum { ORDERED_INDEX_PATH_BITS = 56 };

/* One slice of moving the nodes that are stranded (arena.h). `path` says where it is, and is 0 at first. Any
 * path is safe on any tree, but one that changes between slices may have nodes passed over. After the last
 * slice, it returns false. */
bool ordered_index_compact(struct ordered_index *index, uint64_t *path);

/* Frees up to that many leaves, and reads no row. False once nothing is left. Until then, the index is good
 * for nothing else. */
bool ordered_index_dismantle(struct ordered_index *index, size_t leaf_limit);

static inline int ordered_entry_compare(const struct sort_order *order, const struct ordered_entry *a,
                                        const struct ordered_entry *b)
{
    int result = abbreviation_compare(a->abbreviation, b->abbreviation);
    return likely(result) ? result : sort_order_compare_rows(order, a->row, b->row);
}

static inline int sort_point_compare_entry(const struct sort_point *point, const struct sort_order *order,
                                           const struct ordered_entry *entry)
{
    int result = point->is_abbreviated ? abbreviation_compare(point->abbreviation, entry->abbreviation) : 0;
    return likely(result) ? result : sort_point_compare_row(point, order, entry->row);
}

/* It holds until the index changes. */
struct ordered_cursor {
    const struct ordered_index *index;
    const struct ordered_entry *entry; /* NULL past the end */
    int direction;                     /* 1 or -1 */
    bool is_seeking;
    int leaf_depth;
    const struct ordered_node *nodes[ORDERED_INDEX_DEPTH_MAX];
    int slots[ORDERED_INDEX_DEPTH_MAX];
};

/* Takes each cursor, of which only `index` is set, to the first entry beyond the point in that direction. The
 * point is not SORT_AT. They go down their trees side by side, so that their cache misses overlap. */
void ordered_cursors_seek(struct ordered_cursor *cursors, size_t count, const struct sort_point *point,
                          int direction);
void ordered_cursor_advance(struct ordered_cursor *cursor);
