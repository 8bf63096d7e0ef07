/* Whether a piece may come next in the order, and what it then does to the board. A move that fails adds to
 * `blame` the keys that the failure depends on. */
#pragma once

#include "board.h"

/* A piece that its connection promises to run first, and that has no place yet. NULL if there is none. */
struct piece *moves_blocker(const struct piece *piece);
/* The same, but not one that is optional. */
struct piece *moves_firm_blocker(const struct piece *piece);

/* Whether its key's deadline passes during the call, so that the search must guess `is_expired`. */
bool moves_may_expire(const struct board *board, const struct touch *touch);
/* Whether the search must guess `is_refused`. */
bool moves_may_be_refused(const struct piece *piece, const struct part *part);

/* A cheap look at a piece that only reads: a part that surely doesn't fit now, or NULL. Only parts on one of
 * `keys` count, unless that is NULL. */
const struct part *moves_find_misfit(struct board *board, struct piece *piece, const struct key_set *keys);
/* Places the piece if it changes nothing and fits now, in which case no other choice is better. */
bool moves_place_if_harmless(struct board *board, struct piece *piece);
/* Places it as its guesses say. Even if it doesn't fit, the caller must take it back. */
bool moves_play(struct board *board, struct piece *piece, struct key_set *blame);
/* Adds the keys that decide what the piece leaves in those that are blamed already. */
void moves_widen_blame(const struct piece *piece, struct key_set *blame);
