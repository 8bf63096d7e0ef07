/* A task takes effect after all earlier commands of its connection, and before all later ones, whichever ldms
 * they go to.
 *
 * Tickets give that among batches. A request that goes straight to its ldm has none, so where a task and such
 * a request would part ways, tc posts an empty ticket behind whichever came first. Whoever sees the second
 * then follows that ticket, and so finds the first done. Nobody waits for an answer. On tc's thread. */
#pragma once

#include "blocks/tc/tc.h"

/* Posts an empty ticket behind the connection's requests that have none. */
void task_order_ticket_earlier(struct tc *tc, struct connection_routing *routing);

/* Whether they have all gone to that ldm. */
static inline bool task_order_is_kept_by(const struct connection_routing *routing, const struct block *ldm)
{
    return !routing->unticketed.is_spread && (!routing->unticketed.ldm || routing->unticketed.ldm == ldm);
}

/* Before a request goes straight to that ldm. */
static inline void task_order_note(struct tc *tc, struct connection_routing *routing, struct block *ldm)
{
    if (unlikely(routing->unticketed.has_task) && routing->unticketed.ldm != ldm)
        task_order_ticket_earlier(tc, routing);
    routing->unticketed.is_spread = !task_order_is_kept_by(routing, ldm);
    routing->unticketed.ldm = ldm;
}
