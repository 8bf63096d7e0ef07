#include "tables/ordered_index.h"

/* A leaf takes 768 bytes, and an inner node 1024. Only the last node of a level may be below the minimum. */
enum { ENTRIES_MAX = 31, ENTRIES_MIN = ENTRIES_MAX / 3, ENTRIES_MIN_AT_END = 2 };
enum { SLOT_BITS = 5 };
/* What a row takes where all nodes have just been split. */
enum { HALF_FULL_ROW_BYTES = 56 };

_Static_assert(ENTRIES_MAX <= 1 << SLOT_BITS, "a path has room for every slot");

struct ordered_node {
    int count;
    bool is_leaf;
    uint8_t foreseen_count; /* of a leaf: the rows that were foreseen for it in `round` */
    uint32_t round;
    struct ordered_entry entries[ENTRIES_MAX];
    struct ordered_node *children[]; /* a leaf has none */
};

static size_t node_size(bool is_leaf)
{
    return roundup(sizeof(struct ordered_node) + (is_leaf ? 0 : ENTRIES_MAX * sizeof(struct ordered_node *)),
                   CACHE_LINE_BYTES);
}

static struct ordered_node *node_create(struct ordered_index *index, bool is_leaf)
{
    struct ordered_node *node = arena_allocate_always(index->arena, node_size(is_leaf));
    index->bytes += node_size(is_leaf);
    node->count = 0;
    node->is_leaf = is_leaf;
    node->foreseen_count = 0;
    node->round = 0;
    return node;
}

static void node_free(struct ordered_index *index, struct ordered_node *node)
{
    index->bytes -= node_size(node->is_leaf);
    arena_free(index->arena, node, node_size(node->is_leaf));
}

/* So that the misses of a binary search overlap. */
static void node_prefetch(const struct ordered_node *node)
{
    for (size_t offset = 0; offset < sizeof *node; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)node + offset);
}

/* Copies entries with their children. The ranges may overlap. */
static void node_copy(struct ordered_node *to, int to_slot, const struct ordered_node *from, int from_slot,
                      int count)
{
    memmove(&to->entries[to_slot], &from->entries[from_slot], (size_t)count * sizeof *to->entries);
    if (!to->is_leaf)
        memmove(&to->children[to_slot], &from->children[from_slot], (size_t)count * sizeof *to->children);
}

static void node_insert(struct ordered_node *node, int slot, struct ordered_entry entry,
                        struct ordered_node *child)
{
    require(node->count < ENTRIES_MAX);
    node_copy(node, slot + 1, node, slot, node->count++ - slot);
    node->entries[slot] = entry;
    if (!node->is_leaf)
        node->children[slot] = child;
}

static void node_erase(struct ordered_node *node, int slot)
{
    node_copy(node, slot, node, slot + 1, --node->count - slot);
}

/* Moves entries between neighbours, so that the left one has that many. */
static void node_share(struct ordered_node *left, struct ordered_node *right, int left_count)
{
    int moved = left_count - left->count;
    if (moved >= 0) {
        node_copy(left, left->count, right, 0, moved);
        node_copy(right, 0, right, moved, right->count - moved);
    } else {
        node_copy(right, -moved, right, 0, right->count);
        node_copy(right, 0, left, left_count, -moved);
    }
    left->count += moved;
    right->count -= moved;
}

/* The last slot whose entry is not after the point, or -1. */
static int node_search(const struct ordered_node *node, const struct sort_order *order,
                       const struct sort_point *point)
{
    int low = 0, high = node->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sort_point_compare_entry(point, order, &node->entries[middle]) >= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static bool node_holds(const struct ordered_node *leaf, int slot, const struct sort_order *order,
                       const struct sort_point *point)
{
    return slot >= 0 && sort_point_compare_entry(point, order, &leaf->entries[slot]) == 0;
}

/* Returns the node's new right neighbour if it had to split. Rows that come in order leave the nodes behind
 * them full. */
static struct ordered_node *insert_or_split(struct ordered_index *index, struct ordered_node *node, int slot,
                                            struct ordered_entry entry, struct ordered_node *child,
                                            bool is_last)
{
    if (node->count < ENTRIES_MAX) {
        node_insert(node, slot, entry, child);
        return NULL;
    }
    struct ordered_node *right = node_create(index, node->is_leaf);
    node_share(node, right,
               is_last && slot == ENTRIES_MAX ? ENTRIES_MAX + 1 - ENTRIES_MIN_AT_END : ENTRIES_MAX / 2);
    if (slot <= node->count)
        node_insert(node, slot, entry, child);
    else
        node_insert(right, slot - node->count, entry, child);
    return right;
}

static struct ordered_node *put_under(struct ordered_index *index, struct ordered_node *node,
                                      const struct sort_point *point, const struct row *row, bool is_last)
{
    node_prefetch(node);
    int slot = node_search(node, &index->order, point);
    if (node->is_leaf) {
        if (!node_holds(node, slot, &index->order, point))
            return insert_or_split(index, node, slot + 1, (struct ordered_entry){point->abbreviation, row},
                                   NULL, is_last);
        node->entries[slot].row = row;
        return NULL;
    }
    slot = MAX(slot, 0);
    struct ordered_node *child = node->children[slot];
    struct ordered_node *split = put_under(index, child, point, row, is_last && slot == node->count - 1);
    node->entries[slot] = child->entries[0];
    return split ? insert_or_split(index, node, slot + 1, split->entries[0], split, is_last) : NULL;
}

static void add_level(struct ordered_index *index, struct ordered_node *split)
{
    struct ordered_node *root = node_create(index, false);
    node_insert(root, 0, index->root->entries[0], index->root);
    node_insert(root, 1, split->entries[0], split);
    index->root = root;
}

void ordered_index_put(struct ordered_index *index, const struct row *row)
{
    struct sort_point point;
    sort_point_of_row(&point, &index->order, row);
    if (!index->root)
        index->root = node_create(index, true);
    struct ordered_node *split = put_under(index, index->root, &point, row, true);
    if (split)
        add_level(index, split);
}

static struct ordered_node *append_under(struct ordered_index *index, struct ordered_node *node,
                                         struct ordered_entry entry)
{
    if (node->is_leaf)
        return insert_or_split(index, node, node->count, entry, NULL, true);
    struct ordered_node *split = append_under(index, node->children[node->count - 1], entry);
    return split ? insert_or_split(index, node, node->count, split->entries[0], split, true) : NULL;
}

void ordered_index_append(struct ordered_index *index, struct ordered_entry entry)
{
    if (!index->root)
        index->root = node_create(index, true);
    struct ordered_node *split = append_under(index, index->root, entry);
    if (split)
        add_level(index, split);
}

/* The rows that fill a leaf share the cost of its split. All later ones come to half-full leaves. */
size_t ordered_index_foresee(struct ordered_index *index, const struct row *row, uint32_t round)
{
    struct ordered_node *node = index->root;
    if (!node)
        return HALF_FULL_ROW_BYTES;
    struct sort_point point;
    sort_point_of_row(&point, &index->order, row);
    while (!node->is_leaf) {
        node_prefetch(node);
        int slot = node_search(node, &index->order, &point);
        node = node->children[MAX(slot, 0)];
    }
    if (node->round != round)
        node->foreseen_count = 0;
    node->round = round;
    int rows_to_split = ENTRIES_MAX + 1 - node->count;
    if (node->foreseen_count >= rows_to_split)
        return HALF_FULL_ROW_BYTES;
    node->foreseen_count++;
    return MAX(node_size(true) / (size_t)rows_to_split, HALF_FULL_ROW_BYTES);
}

/* Merges the children at `slot` and the next, or else evens them out. */
static void rebalance(struct ordered_index *index, struct ordered_node *parent, int slot)
{
    struct ordered_node *left = parent->children[slot], *right = parent->children[slot + 1];
    int total = left->count + right->count;
    node_share(left, right, total <= ENTRIES_MAX ? total : total / 2);
    parent->entries[slot] = left->entries[0];
    if (right->count > 0) {
        parent->entries[slot + 1] = right->entries[0];
    } else {
        node_erase(parent, slot + 1);
        node_free(index, right);
    }
}

static void remove_under(struct ordered_index *index, struct ordered_node *node,
                         const struct sort_point *point)
{
    node_prefetch(node);
    int slot = node_search(node, &index->order, point);
    if (node->is_leaf) {
        if (node_holds(node, slot, &index->order, point))
            node_erase(node, slot);
    } else if (slot >= 0) {
        struct ordered_node *child = node->children[slot];
        remove_under(index, child, point);
        if (child->count < ENTRIES_MIN)
            rebalance(index, node, MIN(slot, node->count - 2));
        else
            node->entries[slot] = child->entries[0];
    }
}

void ordered_index_remove(struct ordered_index *index, const struct row *row)
{
    struct ordered_node *root = index->root;
    if (!root)
        return;
    struct sort_point point;
    sort_point_of_row(&point, &index->order, row);
    remove_under(index, root, &point);
    if (root->count == (root->is_leaf ? 0 : 1)) {
        index->root = root->is_leaf ? NULL : root->children[0];
        node_free(index, root);
    }
}

void ordered_index_replace(struct ordered_index *index, const struct row *old_row, const struct row *new_row)
{
    if (old_row && (!new_row || sort_order_compare_rows(&index->order, old_row, new_row) != 0))
        ordered_index_remove(index, old_row);
    if (new_row)
        ordered_index_put(index, new_row);
}

static struct ordered_node *node_compact(struct ordered_index *index, struct ordered_node **link)
{
    return *link = arena_compact(index->arena, *link, node_size((*link)->is_leaf));
}

/* A slice takes all the leaves of one parent, and the nodes above it. The path has a slot for each of those,
 * the lowest in its last bits, so it keeps its meaning when the root changes. False once all under the node
 * is done. */
static bool compact_under(struct ordered_index *index, struct ordered_node **link, int height, uint64_t *path)
{
    struct ordered_node *node = node_compact(index, link);
    if (height <= 1) {
        for (int slot = 0; height == 1 && slot < node->count; slot++)
            node_compact(index, &node->children[slot]);
        return false;
    }
    int shift = (height - 2) * SLOT_BITS, slot = (int)(*path >> shift & ((1 << SLOT_BITS) - 1));
    require(shift + SLOT_BITS <= ORDERED_INDEX_PATH_BITS);
    if (slot < node->count && compact_under(index, &node->children[slot], height - 1, path))
        return true;
    if (slot + 1 >= node->count)
        return false;
    *path = ((*path >> shift) + 1) << shift;
    return true;
}

bool ordered_index_compact(struct ordered_index *index, uint64_t *path)
{
    if (!index->root)
        return false;
    int height = 0;
    for (const struct ordered_node *node = index->root; !node->is_leaf; node = node->children[0])
        height++;
    return compact_under(index, &index->root, height, path);
}

/* Frees the last leaf under `node`, and all that this leaves empty. True if that includes `node`. */
static bool free_last_leaf(struct ordered_index *index, struct ordered_node *node)
{
    if (!node->is_leaf && (!free_last_leaf(index, node->children[node->count - 1]) || --node->count > 0))
        return false;
    node_free(index, node);
    return true;
}

bool ordered_index_dismantle(struct ordered_index *index, size_t leaf_limit)
{
    for (size_t i = 0; index->root && i < leaf_limit; i++)
        if (free_last_leaf(index, index->root))
            index->root = NULL;
    return index->root;
}

static bool is_off_node(const struct ordered_cursor *cursor, int depth)
{
    return cursor->slots[depth] < 0 || cursor->slots[depth] >= cursor->nodes[depth]->count;
}

/* If the cursor has stepped off its leaf, takes it to the near end of the next. */
static void settle(struct ordered_cursor *cursor)
{
    int depth = cursor->leaf_depth;
    while (is_off_node(cursor, depth)) {
        if (depth == 0) {
            cursor->entry = NULL;
            return;
        }
        cursor->slots[--depth] += cursor->direction;
    }
    while (depth < cursor->leaf_depth) {
        const struct ordered_node *child = cursor->nodes[depth]->children[cursor->slots[depth]];
        node_prefetch(child);
        cursor->nodes[++depth] = child;
        cursor->slots[depth] = cursor->direction > 0 ? 0 : child->count - 1;
    }
    cursor->entry = &cursor->nodes[depth]->entries[cursor->slots[depth]];
}

/* Takes the cursor one level down, and starts to fetch the node there. False once it has found its entry. */
static bool descend(struct ordered_cursor *cursor, const struct sort_point *point)
{
    int depth = cursor->leaf_depth;
    const struct ordered_node *node = cursor->nodes[depth];
    int slot = node_search(node, &cursor->index->order, point);
    if (node->is_leaf) {
        cursor->slots[depth] = slot + (cursor->direction > 0);
        settle(cursor);
        return false;
    }
    require(++cursor->leaf_depth < ORDERED_INDEX_DEPTH_MAX);
    cursor->slots[depth] = MAX(slot, 0);
    cursor->nodes[depth + 1] = node->children[cursor->slots[depth]];
    node_prefetch(cursor->nodes[depth + 1]);
    return true;
}

void ordered_cursors_seek(struct ordered_cursor *cursors, size_t count, const struct sort_point *point,
                          int direction)
{
    require(point->side != SORT_AT);
    for (struct ordered_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        cursor->entry = NULL;
        cursor->direction = direction;
        cursor->leaf_depth = 0;
        cursor->nodes[0] = cursor->index->root;
        cursor->is_seeking = cursor->index->root;
    }
    for (bool is_any_left = true; is_any_left;) {
        is_any_left = false;
        for (struct ordered_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
            cursor->is_seeking = cursor->is_seeking && descend(cursor, point);
            is_any_left |= cursor->is_seeking;
        }
    }
}

void ordered_cursor_advance(struct ordered_cursor *cursor)
{
    cursor->slots[cursor->leaf_depth] += cursor->direction;
    settle(cursor);
}
