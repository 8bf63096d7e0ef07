/* The way of a request that may have to wait. On the ldm's thread.
 *
 * One that waits is parked: it copies its sections and gives back its credit, so that it can't hold up the
 * commit that would free it. It waits for a key's lock, or in its connection's line. A line forms behind a
 * RESP command that waits, since those must take effect in order, and behind any request that the keyspace
 * lock keeps out. */
#pragma once

#include "blocks/ldm/ldm.h"

enum { PARKED_MAX = 1 << 17 };

/* For a key request or a plan. */
void parking_admit(struct ldm *ldm, const struct request *request);

/* The plan at the head of this connection's line is done on this ldm. */
void parking_on_plan_done(struct ldm *ldm, const struct connection *connection);
void parking_resume_lines(struct ldm *ldm);

/* These end a transaction's parked operations with BATON_TRANSACTION_ABORTED. */
void parking_cancel_waiter(struct ldm *ldm, struct waiter *waiter);
void parking_cancel_in_line(struct ldm *ldm, const struct connection *connection,
                            const struct transaction *transaction);
