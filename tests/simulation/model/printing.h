/* Prints the part of a history that no order explains. */
#pragma once

#include "search.h"

void printing_show(const struct entries *entries, const struct state *start,
                   const struct refutation *refutation);
