/* Carries out what an operator asks of the group or of the slot map, one order at a time, and takes a
 * stopping node out of its group. On rep's thread. */
#pragma once

#include "blocks/rep/rep.h"

void orders_on_order(struct rep *rep, struct group_order *order);
void orders_advance(struct rep *rep);
