/* tc's side of interactive transactions.
 *
 * Operations go on to their ldms, which lock, keep the changes aside, and answer the client themselves. A
 * commit that has changed rows on several ldms takes two phases, of which the second has a ticket; any other
 * takes one. The first error rolls a transaction back at once, and its record stays to tell the client so.
 *
 * A transaction's operations run side by side, but for those that *run alone*: a scan, and a write or a
 * lookup with a unique index. Those depend on all that came before them, so they wait here, with all behind
 * them. */
#pragma once

#include "blocks/tc/tc.h"
#include "signals/index_job.h"

enum { OPEN_TRANSACTIONS_MAX = 1 << 16 };

struct operation_start {
    struct transaction *transaction;
    struct request request;
    bool runs_alone;
};

/* NULL if the operation is refused, or must wait. Else the caller starts it. */
struct transaction *transactions_admit(struct tc *tc, const struct request *request, bool runs_alone);
/* One that has waited, for the caller to start. False if there is none. */
bool transactions_take_ready(struct tc *tc, struct operation_start *start);

/* Starts an operation that one ldm does and answers. */
void transactions_forward(struct tc *tc, struct transaction *transaction, const struct request *request);
/* For the steps of any other: before each, after each, and after the last. `failure` is BATON_OK, or rolls
 * the transaction back, which may be gone afterwards. */
void transactions_enlist(struct transaction *transaction, struct block *ldm, bool writes);
void transactions_add_up(struct transaction *transaction, const struct transaction_signal *outcome);
void transactions_end_operation(struct tc *tc, struct transaction *transaction, int failure);
/* False once it is being rolled back. */
bool transactions_is_running(const struct transaction *transaction);

/* For a job that this ldm has begun, as its only operation. It commits when that ends, and then ends the job.
 */
struct transaction *transactions_adopt(struct tc *tc, struct index_job *job, struct block *ldm);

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
