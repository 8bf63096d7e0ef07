/* baton cluster rebalance: moves slots until all groups have equal shares. The main thread only.
 *
 * The nodes make each move by themselves, and the slot map alone says what has been done. So this keeps no
 * state that matters: before every move it takes a census of the cluster and plans anew, which is also how it
 * gets over a failover, and how a second run goes on where one was killed. */
#pragma once

#include "cluster/contacts.h"

struct rebalance_options {
    unsigned drained; /* or NO_SUCH_GROUP */
    bool is_dry_run;
    bool may_claim;
};

/* Returns an exit status, and reports a failure. */
int rebalance_run(struct contacts *contacts, struct rebalance_options options);
