/* Looks for one order of all entries in which the model gives every reply that the clients got. An entry that
 * ended before another was called comes before it, and so does one that its connection promises to run first.
 * One that was never answered may be left out.
 *
 * It is Wing and Gong's search: place an entry, go on, and take it back at a dead end. What keeps that from
 * trying every mixture of choices on unrelated keys is that each dead end names the keys to blame. It claims
 * that the entries on those keys have no order from here, whatever the other keys hold. So:
 *
 *   - a choice that touched none of those keys is taken back without a look at its alternatives;
 *   - otherwise only entries on those keys are tried instead, and their own dead ends may blame more keys;
 *   - the dead end is remembered by those keys alone. */
#pragma once

#include "history.h"
#include "key_set.h"

struct refutation {
    struct key_set keys;         /* the entries on these have no order */
    const struct entry *culprit; /* the longest order could not get past it */
};

enum verdict { VERDICT_EXPLAINED, VERDICT_REFUTED, VERDICT_TOO_TANGLED };

/* The problem is NP-complete, so the search gives up after a bounded amount of work. */
enum verdict search_for_order(const struct entries *entries, const struct state *start,
                              struct refutation *refutation);
