/* tc's side of interactive transactions.
 *
 * Operations go on to their ldms, which lock, keep the changes aside, and answer the client themselves. A
 * commit that has changed rows on several ldms takes two phases, of which the second has a ticket; any other
 * takes one. The first error rolls a transaction back at once, and its record stays to tell the client so. */
#pragma once

#include "blocks/tc/tc.h"
#include "signals/transaction_signal.h"

enum { OPEN_TRANSACTIONS_MAX = 1 << 16 };

void transactions_on_operation(struct tc *tc, const struct request *request, struct block *ldm);
void transactions_on_end_request(struct tc *tc, const struct request *request);
void transactions_on_operation_done(struct tc *tc, const struct transaction_signal *signal);
void transactions_on_phase_done(struct tc *tc, const struct transaction_signal *signal);
void transactions_on_client_gone(struct tc *tc, struct connection *connection);
void transactions_on_redo_space(struct tc *tc);
void transactions_on_timer(struct tc *tc);

/* When the oldest began that the client has still to end, or CLOCK_NEVER. While the threads stand still. */
uint64_t transactions_open_since_ns(const struct connection *connection);

/* For a reshape: only records of failed ones are left then, and a missing record says the same. */
void transactions_forget_all(struct tc *tc);
