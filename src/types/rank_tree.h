/* The parts of a large row in order, with ranks: a B+tree in the partition's arena. An entry is a number and
 * a part, and sorts by the number and then by the bytes of the part's key. No two entries sort alike.
 *
 *            [ a:3 | m:2 ]          An inner node has a copy of the first entry under each child, and the
 *             /        \            weight of all that is under it. An entry's rank is the weight of those
 *     [ a | d | g ]  [ m | t ]      before it.
 *
 * An empty tree has no node, and a lone leaf is only as large as it needs to be. No change can fail: nodes
 * may pass DataMemory, and it is the next part that is refused. Only the partition's owner. */
#pragma once

#include "store/arena.h"
#include "store/row_type.h"

enum { RANK_TREE_DEPTH_MAX = 10, RANK_TREE_POSITION_BITS = 54 };

struct rank_entry {
    uint64_t number;
    struct row *part;
};

/* Its cells are columns of `capacity` each: numbers, parts, weights and children. A leaf has no children, and
 * no weights if each is 1. */
struct rank_node {
    uint16_t count, capacity, columns, height;
    union rank_cell {
        uint64_t number, weight;
        struct row *part;
        struct rank_node *child;
    } cells[];
};

/* It is asked when a part is inserted or replaced. It may say 0. */
typedef uint64_t rank_weigher(const struct row *part);

/* An empty one has only `arena` and `weigh` set. No node points to it, so it may be moved. */
struct rank_tree {
    struct arena *arena;
    rank_weigher *weigh; /* NULL if each entry weighs 1 */
    struct rank_node *root;
    uint64_t count, weight; /* of all entries */
};

/* It is at an entry, or at the end, which is behind the last one. It holds until the tree is changed through
 * another cursor. */
struct rank_cursor {
    struct rank_tree *tree;
    struct rank_node *nodes[RANK_TREE_DEPTH_MAX]; /* by height, so the leaf comes first */
    unsigned slots[RANK_TREE_DEPTH_MAX];
};

static inline bool rank_cursor_is_at_end(const struct rank_cursor *cursor)
{
    return !cursor->nodes[0] || cursor->slots[0] == cursor->nodes[0]->count;
}

/* Not at the end. */
static inline struct rank_entry rank_cursor_entry(const struct rank_cursor *cursor)
{
    const union rank_cell *cell = &cursor->nodes[0]->cells[cursor->slots[0]];
    return (struct rank_entry){cell->number, cell[cursor->nodes[0]->capacity].part};
}

/* Each of these sets up the cursor. One that returns false has left it at the end, unless it says
 * otherwise. */

/* To the first entry that does not sort before that number and key. */
bool rank_cursor_seek(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t number, struct bytes key);
/* The same, but true only if that entry has just this number and key. If not, the cursor is where such an
 * entry belongs, which need not be the end. */
bool rank_cursor_find(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t number, struct bytes key);
/* To the entry whose weight covers that rank. `offset`, unless it is NULL, gets how far into it that is. */
bool rank_cursor_seek_rank(struct rank_cursor *cursor, struct rank_tree *tree, uint64_t rank,
                           uint64_t *offset);
bool rank_cursor_first(struct rank_cursor *cursor, struct rank_tree *tree);
bool rank_cursor_last(struct rank_cursor *cursor, struct rank_tree *tree);
void rank_cursor_end(struct rank_cursor *cursor, struct rank_tree *tree);

/* From an entry. False if that brings it to the end. */
bool rank_cursor_next(struct rank_cursor *cursor);
/* From an entry or the end. False, and it stays, if no entry is before it. */
bool rank_cursor_previous(struct rank_cursor *cursor);

/* Whether it is at the entry with just that number and key. */
bool rank_cursor_is_at(const struct rank_cursor *cursor, uint64_t number, struct bytes key);
uint64_t rank_cursor_rank(const struct rank_cursor *cursor);

/* The entry must belong right before the cursor, which is at the new entry afterwards. */
void rank_cursor_insert(struct rank_cursor *cursor, struct rank_entry entry);
/* The entry must sort between the same neighbours. The old part is not read, so it may be gone already. Also
 * for a part whose weight has changed in place. */
void rank_cursor_replace(struct rank_cursor *cursor, struct rank_entry entry);
/* Goes on to the next entry, or returns false at the end. The caller frees the part, and only afterwards. */
bool rank_cursor_remove(struct rank_cursor *cursor);

/* It reads every node but the leaves. */
uint64_t rank_tree_count_nodes(const struct rank_tree *tree);

/* The rest is for the functions of row_type.h. Each shows the parts to a handler, which returns where the
 * part is now. With a NULL handler, it treats each as a block of row_size() that only the tree points to. */
typedef struct row *rank_part_handler(void *context, struct row *part);

/* A handler that does nothing. */
rank_part_handler rank_part_leave;

/* Frees some entries. False once it is empty; until then the tree is good for nothing else. */
bool rank_tree_free_slice(struct rank_tree *tree, rank_part_handler *free_part, void *context);
/* Returns ROW_SLICES_END, or a position of RANK_TREE_POSITION_BITS. Any position is safe on any tree, but one
 * that changes between slices may have some entries passed over. */
uint64_t rank_tree_compact_slice(struct rank_tree *tree, uint64_t position, rank_part_handler *compact_part,
                                 void *context);
/* The same for the nodes alone, after the caller has seen to the parts at positions of its own, which lie
 * below these. */
#define RANK_TREE_NODE_POSITIONS (UINT64_C(1) << RANK_TREE_POSITION_BITS)
uint64_t rank_tree_compact_nodes_slice(struct rank_tree *tree, uint64_t position);
/* Moves it to another arena. */
void rank_tree_hand_over(struct rank_tree *tree, struct arena *taker, rank_part_handler *hand_part_over,
                         void *context);
