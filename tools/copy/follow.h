/* Keeps TO up with FROM, from the end of the first copy until an interruption.
 *
 * A key that an event names is copied again, whole. Two kinds of change have no event, and are looked for:
 * - FLUSHDB, FLUSHALL and SWAPDB show in the source's counts of commands, or as a number of keys that has
 *   moved by more than the events can explain. As after lost events, everything is then copied again.
 * - Deliveries and acknowledgements in a stream's groups show in a digest of those groups.
 *
 * Both rest on the source alone. So a client that has moved to TO too early can't set off a repair that would
 * undo its writes. */
#pragma once

#include "copy/migration.h"

struct follow_outcome {
    bool has_caught_up;
    bool may_have_missed_changes; /* so that only a comparison can tell whether it has */
};

/* Makes the first copy too. `migration->subscription` must have started. */
struct follow_outcome follow_until_interrupted(struct migration *migration);
