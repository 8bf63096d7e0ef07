/* The operator, who orders moves, and the bad luck that follows each through its stages. Only
 * mover_is_amid_a_collection() is for an actor to call. */
#pragma once

#include "errands.h"

void mover_begin(const struct group_plan *plan);
/* Often it takes back what the last move gave, as soon as it can. */
void mover_move_with_mishaps(void);
/* One try. True if the slots have moved. */
bool mover_moves_calmly(void);
/* No move is open, nothing is frozen, and no node hides a key. */
bool mover_is_all_cleared(void);
/* Whether a move has copied only a part of that range's collection. */
bool mover_is_amid_a_collection(unsigned range);
