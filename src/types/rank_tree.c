#include "types/rank_tree.h"

#include "base/progress.h"
#include "base/require.h"

/* With one cell fewer than a power of two in each column, the header fits the block too. */
enum { SLOT_BITS = 6, CAPACITY_MAX = (1 << SLOT_BITS) - 1 };
/* A sparse node joins a neighbour, unless a few insertions would split them again. */
enum { SPARSE_SHARE = 4, JOINED_COUNT_MAX = CAPACITY_MAX * 3 / 4 };
enum { FREE_SLICE_LEAVES = 8 };
enum column { NUMBERS, PARTS, WEIGHTS, CHILDREN, COLUMNS_MAX };

_Static_assert((RANK_TREE_DEPTH_MAX - 1) * SLOT_BITS <= RANK_TREE_POSITION_BITS,
               "a position is a leaf's path");

static union rank_cell *column(const struct rank_node *node, unsigned which)
{
    return (union rank_cell *)node->cells + (size_t)which * node->capacity;
}

static struct rank_node *child_at(const struct rank_node *node, unsigned slot)
{
    return column(node, CHILDREN)[slot].child;
}

static uint64_t weight_at(const struct rank_node *node, unsigned slot)
{
    return node->columns > WEIGHTS ? column(node, WEIGHTS)[slot].weight : 1;
}

static uint64_t weight_before(const struct rank_node *node, unsigned slot)
{
    if (node->columns <= WEIGHTS)
        return slot;
    uint64_t sum = 0;
    for (const union rank_cell *cell = column(node, WEIGHTS), *end = cell + slot; cell < end; cell++)
        sum += cell->weight;
    return sum;
}

static size_t size_of(const struct rank_node *node)
{
    return sizeof *node + sizeof(union rank_cell) * node->columns * node->capacity;
}

static struct rank_node *create_node(const struct rank_tree *tree, unsigned height, unsigned capacity)
{
    struct rank_node header = {.capacity = (uint16_t)capacity,
                               .columns = height > 0    ? COLUMNS_MAX
                                          : tree->weigh ? WEIGHTS + 1
                                                        : PARTS + 1,
                               .height = (uint16_t)height};
    return memcpy(arena_allocate_always(tree->arena, size_of(&header)), &header, sizeof header);
}

static void free_node(const struct rank_tree *tree, struct rank_node *node)
{
    arena_free(tree->arena, node, size_of(node));
}

/* Moves the slots from `slot` on to the end of another node. */
static void move_tail(struct rank_node *from, unsigned slot, struct rank_node *to)
{
    unsigned count = from->count - slot;
    for (unsigned i = 0; i < from->columns; i++)
        memcpy(column(to, i) + to->count, column(from, i) + slot, count * sizeof(union rank_cell));
    from->count -= count;
    to->count += count;
}

static void add_slot(struct rank_node *node, unsigned slot, const union rank_cell cells[COLUMNS_MAX])
{
    for (unsigned i = 0; i < node->columns; i++) {
        union rank_cell *cell = column(node, i) + slot;
        memmove(cell + 1, cell, (node->count - slot) * sizeof *cell);
        *cell = cells[i];
    }
    node->count++;
}

static void remove_slot(struct rank_node *node, unsigned slot)
{
    node->count--;
    for (unsigned i = 0; i < node->columns; i++) {
        union rank_cell *cell = column(node, i) + slot;
        memmove(cell, cell + 1, (node->count - slot) * sizeof *cell);
    }
}

static void copy_first_entry(struct rank_node *parent, unsigned slot)
{
    const struct rank_node *child = child_at(parent, slot);
    column(parent, NUMBERS)[slot] = column(child, NUMBERS)[0];
    column(parent, PARTS)[slot] = column(child, PARTS)[0];
}

/* How many of its entries sort before that number and key. */
static unsigned count_before(const struct rank_node *node, uint64_t number, struct bytes key)
{
    size_t low = 0, high = node->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint64_t found = node->cells[middle].number;
        if (found < number ||
            (found == number && bytes_compare(row_key(column(node, PARTS)[middle].part), key) < 0))
            low = middle + 1;
        else
            high = middle;
    }
    return (unsigned)low;
}

/* Leaves are too many to stay in the cache, and a search would meet their lines one after the other. */
static void prefetch_numbers(const struct rank_node *leaf)
{
    for (size_t offset = CACHE_LINE_BYTES; offset < (CAPACITY_MAX + 1) * sizeof(union rank_cell);
         offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)leaf + offset);
}

/* Returns the root. */
static struct rank_node *start(struct rank_cursor *cursor, struct rank_tree *tree)
{
    cursor->tree = tree;
    cursor->nodes[0] = NULL;
    cursor->slots[0] = 0;
    return tree->root;
}

/* Returns the child there, or NULL in a leaf. */
static struct rank_node *enter(struct rank_cursor *cursor, struct rank_node *node, unsigned slot)
{
    cursor->nodes[node->height] = node;
    cursor->slots[node->height] = slot;
    return node->height > 0 ? child_at(node, slot) : NULL;
}

static void descend_to_first(struct rank_cursor *cursor, struct rank_node *node)
{
    while (node)
        node = enter(cursor, node, 0);
}

static void descend_to_last(struct rank_cursor *cursor, struct rank_node *node)
{
    while (node)
        node = enter(cursor, node, node->count - 1U);
}

static bool enter_next_leaf(struct rank_cursor *cursor)
{
    for (unsigned height = 1; height <= cursor->tree->root->height; height++) {
        if (cursor->slots[height] + 1 < cursor->nodes[height]->count) {
            descend_to_first(cursor, child_at(cursor->nodes[height], ++cursor->slots[height]));
            return true;
        }
    }
    return false;
}

/* Only in the last leaf may a cursor stay behind the entries. */
static bool settle(struct rank_cursor *cursor)
{
    return cursor->nodes[0] && (cursor->slots[0] < cursor->nodes[0]->count || enter_next_leaf(cursor));
}

bool rank_cursor_seek(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t number, struct bytes key)
{
    for (struct rank_node *node = start(cursor, tree); node;) {
        unsigned before = count_before(node, number, key);
        bool is_above_leaves = node->height == 1;
        node = enter(cursor, node, before - (node->height > 0 && before > 0));
        if (is_above_leaves)
            prefetch_numbers(node);
    }
    return settle(cursor);
}

bool rank_cursor_find(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t number, struct bytes key)
{
    return rank_cursor_seek(cursor, tree, number, key) && rank_cursor_is_at(cursor, number, key);
}

bool rank_cursor_seek_rank(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t rank,
                           uint64_t *offset)
{
    if (rank >= tree->weight) {
        rank_cursor_end(cursor, tree);
        return false;
    }
    for (struct rank_node *node = start(cursor, tree); node;) {
        size_t slot = 0;
        if (node->columns > WEIGHTS) {
            for (const union rank_cell *weights = column(node, WEIGHTS); rank >= weights[slot].weight; slot++)
                rank -= weights[slot].weight;
        } else {
            slot = rank;
            rank = 0;
        }
        node = enter(cursor, node, (unsigned)slot);
    }
    if (offset)
        *offset = rank;
    return true;
}

bool rank_cursor_first(struct rank_cursor *cursor, struct rank_tree *tree)
{
    descend_to_first(cursor, start(cursor, tree));
    return tree->root;
}

bool rank_cursor_last(struct rank_cursor *cursor, struct rank_tree *tree)
{
    descend_to_last(cursor, start(cursor, tree));
    return tree->root;
}

void rank_cursor_end(struct rank_cursor *cursor, struct rank_tree *tree)
{
    if (rank_cursor_last(cursor, tree))
        cursor->slots[0]++;
}

bool rank_cursor_next(struct rank_cursor *cursor)
{
    return ++cursor->slots[0] < cursor->nodes[0]->count || enter_next_leaf(cursor);
}

bool rank_cursor_previous(struct rank_cursor *cursor)
{
    for (unsigned height = 0; cursor->nodes[0] && height <= cursor->tree->root->height; height++) {
        if (cursor->slots[height] > 0) {
            descend_to_last(cursor, enter(cursor, cursor->nodes[height], cursor->slots[height] - 1));
            return true;
        }
    }
    return false;
}

bool rank_cursor_is_at(const struct rank_cursor *cursor, uint64_t number, struct bytes key)
{
    return !rank_cursor_is_at_end(cursor) && rank_cursor_entry(cursor).number == number &&
           bytes_equal(row_key(rank_cursor_entry(cursor).part), key);
}

uint64_t rank_cursor_rank(const struct rank_cursor *cursor)
{
    uint64_t rank = 0;
    for (unsigned height = 0; cursor->nodes[0] && height <= cursor->tree->root->height; height++)
        rank += weight_before(cursor->nodes[height], cursor->slots[height]);
    return rank;
}

/* After a change in the cursor's node of that height. A loss of weight wraps around. */
static void update_above(struct rank_cursor *cursor, unsigned height, uint64_t added_weight)
{
    cursor->tree->weight += added_weight;
    for (unsigned top = cursor->tree->root->height; height++ < top;) {
        column(cursor->nodes[height], WEIGHTS)[cursor->slots[height]].weight += added_weight;
        copy_first_entry(cursor->nodes[height], cursor->slots[height]);
    }
}

/* For a tree of one leaf, or none. */
static struct rank_node *resize_root(struct rank_tree *tree, unsigned capacity)
{
    struct rank_node *leaf = create_node(tree, 0, capacity);
    if (tree->root) {
        move_tail(tree->root, 0, leaf);
        free_node(tree, tree->root);
    }
    return tree->root = leaf;
}

static void describe(struct rank_node *child, union rank_cell cells[COLUMNS_MAX])
{
    cells[NUMBERS] = column(child, NUMBERS)[0];
    cells[PARTS] = column(child, PARTS)[0];
    cells[WEIGHTS].weight = weight_before(child, child->count);
    cells[CHILDREN].child = child;
}

static void add_root(struct rank_cursor *cursor)
{
    struct rank_tree *tree = cursor->tree;
    require(tree->root->height + 1 < RANK_TREE_DEPTH_MAX);
    union rank_cell cells[COLUMNS_MAX];
    describe(tree->root, cells);
    tree->root = create_node(tree, tree->root->height + 1U, CAPACITY_MAX);
    add_slot(tree->root, 0, cells);
    enter(cursor, tree->root, 0);
}

/* For a full leaf. At either end of the tree, nodes split right at the new slot, so that they stay full. */
OFF_PATH static void split_and_add(struct rank_cursor *cursor, union rank_cell cells[COLUMNS_MAX])
{
    struct rank_cursor before = *cursor;
    bool is_at_an_end = rank_cursor_is_at_end(cursor) || !rank_cursor_previous(&before);
    uint64_t weight = cells[WEIGHTS].weight;
    unsigned height = 0, slot = cursor->slots[0];
    for (struct rank_node *left; (left = cursor->nodes[height])->count == CAPACITY_MAX;) {
        if (left == cursor->tree->root)
            add_root(cursor);
        struct rank_node *right = create_node(cursor->tree, height, CAPACITY_MAX);
        unsigned kept = is_at_an_end ? slot : CAPACITY_MAX / 2;
        move_tail(left, kept, right);
        if (slot < kept || kept == 0)
            add_slot(left, slot, cells);
        else
            add_slot(right, slot - kept, cells);

        struct rank_node *parent = cursor->nodes[++height];
        slot = cursor->slots[height];
        copy_first_entry(parent, slot);
        column(parent, WEIGHTS)[slot++].weight = weight_before(left, left->count);
        describe(right, cells);
    }
    add_slot(cursor->nodes[height], slot, cells);
    update_above(cursor, height, weight);
}

void rank_cursor_insert(struct rank_cursor *cursor, struct rank_entry entry)
{
    struct rank_tree *tree = cursor->tree;
    uint64_t weight = tree->weigh ? tree->weigh(entry.part) : 1;
    union rank_cell cells[COLUMNS_MAX] = {{.number = entry.number}, {.part = entry.part}, {.weight = weight}};
    struct rank_node *leaf = cursor->nodes[0];
    tree->count++;
    if (leaf && leaf->count == CAPACITY_MAX) {
        split_and_add(cursor, cells);
        rank_cursor_seek(cursor, tree, entry.number, row_key(entry.part));
        return;
    }
    if (!leaf || leaf->count == leaf->capacity)
        leaf = cursor->nodes[0] = resize_root(tree, leaf ? 2U * leaf->capacity + 1 : 1);
    add_slot(leaf, cursor->slots[0], cells);
    update_above(cursor, 0, weight);
}

void rank_cursor_replace(struct rank_cursor *cursor, struct rank_entry entry)
{
    struct rank_node *leaf = cursor->nodes[0];
    unsigned slot = cursor->slots[0];
    uint64_t old_weight = weight_at(leaf, slot);
    column(leaf, NUMBERS)[slot].number = entry.number;
    column(leaf, PARTS)[slot].part = entry.part;
    if (cursor->tree->weigh)
        column(leaf, WEIGHTS)[slot].weight = cursor->tree->weigh(entry.part);
    update_above(cursor, 0, weight_at(leaf, slot) - old_weight);
}

/* Gives the child at `slot` all that the next one has, if that fits well. */
static bool join_with_next(struct rank_tree *tree, struct rank_node *parent, unsigned slot)
{
    if (slot + 1 >= parent->count)
        return false;
    struct rank_node *left = child_at(parent, slot), *right = child_at(parent, slot + 1);
    if (left->count + right->count > JOINED_COUNT_MAX)
        return false;
    move_tail(right, 0, left);
    column(parent, WEIGHTS)[slot].weight += weight_at(parent, slot + 1);
    free_node(tree, right);
    remove_slot(parent, slot + 1);
    return true;
}

static bool is_sparse(const struct rank_node *node)
{
    return node->count <= node->capacity / SPARSE_SHARE;
}

/* Returns whether a node has gone or moved. */
static bool shrink_root(struct rank_tree *tree)
{
    bool has_shrunk = false;
    for (struct rank_node *root; (root = tree->root) && root->count <= (root->height > 0);
         has_shrunk = true) {
        tree->root = root->count ? child_at(root, 0) : NULL;
        free_node(tree, root);
    }
    if (!tree->root || tree->root->height > 0 || !is_sparse(tree->root))
        return has_shrunk;
    return resize_root(tree, tree->root->capacity / 2U);
}

bool rank_cursor_remove(struct rank_cursor *cursor)
{
    struct rank_tree *tree = cursor->tree;
    struct rank_entry entry = rank_cursor_entry(cursor);
    uint64_t weight = weight_at(cursor->nodes[0], cursor->slots[0]);
    unsigned height = 0, top = tree->root->height;
    for (; height < top && cursor->nodes[height]->count == 1; height++)
        free_node(tree, cursor->nodes[height]);
    remove_slot(cursor->nodes[height], cursor->slots[height]);
    update_above(cursor, height, -weight);
    tree->count--;

    for (; height < top && is_sparse(cursor->nodes[height]); height++) {
        struct rank_node *parent = cursor->nodes[height + 1];
        unsigned slot = cursor->slots[height + 1];
        if (!join_with_next(tree, parent, slot) && !(slot > 0 && join_with_next(tree, parent, slot - 1)))
            break;
    }
    if (shrink_root(tree) || height > 0)
        return rank_cursor_seek(cursor, tree, entry.number, row_key(entry.part));
    return settle(cursor);
}

static uint64_t count_nodes(const struct rank_node *node)
{
    uint64_t count = 1;
    for (unsigned slot = 0; node->height > 0 && slot < node->count; slot++)
        count += node->height > 1 ? count_nodes(child_at(node, slot)) : 1;
    return count;
}

uint64_t rank_tree_count_nodes(const struct rank_tree *tree)
{
    return tree->root ? count_nodes(tree->root) : 0;
}

static void handle_parts(struct rank_node *leaf, rank_part_handler *handle, void *context)
{
    for (union rank_cell *cell = column(leaf, PARTS), *end = cell + leaf->count; cell < end; cell++)
        cell->part = handle(context, cell->part);
}

static struct row *free_plain_part(void *arena, struct row *part)
{
    arena_free(arena, part, row_size(part));
    return NULL;
}

bool rank_tree_free_slice(struct rank_tree *tree, rank_part_handler *free_part, void *context)
{
    struct rank_cursor cursor;
    for (int i = 0; i < FREE_SLICE_LEAVES && rank_cursor_last(&cursor, tree); i++) {
        handle_parts(cursor.nodes[0], free_part ? free_part : free_plain_part,
                     free_part ? context : tree->arena);
        unsigned height = 0, top = tree->root->height;
        do
            free_node(tree, cursor.nodes[height++]);
        while (height <= top && --cursor.nodes[height]->count == 0);
        if (height > top)
            *tree = (struct rank_tree){.arena = tree->arena, .weigh = tree->weigh};
    }
    return tree->root;
}

static struct row *compact_plain_part(void *arena, struct row *part)
{
    return arena_compact(arena, part, row_size(part));
}

/* A slice is one leaf, and the nodes above it. */
uint64_t rank_tree_compact_slice(struct rank_tree *tree, uint64_t position, rank_part_handler *compact_part,
                                 void *context)
{
    struct rank_cursor cursor;
    if (!start(&cursor, tree))
        return ROW_SLICES_END;
    for (struct rank_node **link = &tree->root;;) {
        struct rank_node *node = *link = arena_compact(tree->arena, *link, size_of(*link));
        unsigned slot = node->height > 0 ? position >> (node->height - 1) * SLOT_BITS & CAPACITY_MAX : 0;
        if (!enter(&cursor, node, MIN(slot, node->count - 1U)))
            break;
        link = &column(node, CHILDREN)[cursor.slots[node->height]].child;
    }
    handle_parts(cursor.nodes[0], compact_part ? compact_part : compact_plain_part,
                 compact_part ? context : tree->arena);
    update_above(&cursor, 0, 0);

    if (!enter_next_leaf(&cursor))
        return ROW_SLICES_END;
    position = 0;
    for (unsigned height = tree->root->height; height > 0; height--)
        position = position << SLOT_BITS | cursor.slots[height];
    return position;
}

struct row *rank_part_leave(void *context, struct row *part)
{
    (void)context;
    return part;
}

uint64_t rank_tree_compact_nodes_slice(struct rank_tree *tree, uint64_t position)
{
    return RANK_TREE_NODE_POSITIONS |
           rank_tree_compact_slice(tree, position - RANK_TREE_NODE_POSITIONS, rank_part_leave, NULL);
}

struct hand_over {
    struct arena *giver, *taker;
    rank_part_handler *handle;
    void *context;
};

static struct row *hand_plain_part_over(void *context, struct row *part)
{
    const struct hand_over *move = context;
    return arena_hand_over(move->giver, move->taker, part, row_size(part));
}

static struct rank_node *hand_node_over(const struct hand_over *move, struct rank_node *node)
{
    node = arena_hand_over(move->giver, move->taker, node, size_of(node));
    if (node->height == 0)
        handle_parts(node, move->handle, move->context);
    for (unsigned slot = 0; node->height > 0 && slot < node->count; slot++) {
        column(node, CHILDREN)[slot].child = hand_node_over(move, child_at(node, slot));
        copy_first_entry(node, slot);
    }
    progress_show();
    return node;
}

void rank_tree_hand_over(struct rank_tree *tree, struct arena *taker, rank_part_handler *hand_part_over,
                         void *context)
{
    struct hand_over move = {tree->arena, taker, hand_part_over ? hand_part_over : hand_plain_part_over,
                             hand_part_over ? context : &move};
    if (tree->root)
        tree->root = hand_node_over(&move, tree->root);
    tree->arena = taker;
}
