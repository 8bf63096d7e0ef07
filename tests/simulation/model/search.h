/* Looks for an order of a group's entries in which the model gives every reply that the clients got. An entry
 * that ended before another was called comes before it, and so does one that its connection promises to run
 * first. One that was never answered may be left out. This is Wing and Gong's search, with a memory of the
 * dead ends. */
#pragma once

#include "history.h"

/* NULL if there is such an order; `audited` is then what the audit saw. Otherwise the entry that the longest
 * order could not get past. */
const struct entry *search_for_order(const struct group *group, struct state *audited);
