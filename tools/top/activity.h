/* What a node did between two readings of its stats, as rates and shares. Any thread.
 *
 * The result is the JSON that `baton top --json` prints, and the screen is drawn from the same. */
#pragma once

#include <jansson.h>

/* NULL if the two can't be compared: there is no `before`, or a restart or a reshape lies between them. */
json_t *activity_between(const json_t *before, const json_t *after);
