/* The search's memory. A dead end is a position from which no order goes on, for a reason that lies in a few
 * keys. Every position that agrees with it on those keys, in their cells and in which of their pieces are
 * placed, is a dead end too. */
#pragma once

#include "board.h"

/* All zeros is an empty memory. */
struct dead_ends {
    uint64_t *slots;
    size_t count, capacity;
};

/* Both are for the position just after `piece` was placed. */
void dead_ends_add(struct dead_ends *dead_ends, const struct board *board, struct piece *piece,
                   const struct key_set *blame);
/* The keys to blame, or NULL if it isn't known as a dead end. */
const struct key_set *dead_ends_find(const struct dead_ends *dead_ends, const struct board *board,
                                     const struct piece *piece);
