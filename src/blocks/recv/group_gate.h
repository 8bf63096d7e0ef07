/* Which requests a node of a group takes, by its stance. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

enum data_need {
    NEEDS_NO_DATA,
    NEEDS_FILES,   /* any node that has joined will do */
    NEEDS_ROWS,    /* a backup will do, if it may serve reads */
    NEEDS_PRIMARY, /* locks, or messages */
    NEEDS_COPIES,  /* it writes */
};

/* Returns an enum baton_status, or INTAKE_PAUSES. A connection that is served as by a primary needs the
 * node's lease for every reply from then on. */
int group_gate_check(struct recv *recv, struct connection *connection, enum data_need need);

/* Whether that would pass any request of this connection, and change nothing. It usually would, which spares
 * working out the request's need. */
static inline bool group_gate_is_open(const struct recv *recv, const struct connection *connection)
{
    const struct membership *membership = recv->pipeline->membership;
    return membership && atomic_load(&membership->stance) == STANCE_LEADS &&
           !atomic_load_explicit(&membership->lacks_copies, memory_order_relaxed) &&
           atomic_load_explicit(&connection->needs_lease, memory_order_relaxed);
}

/* Both for the supervisor, while the threads stand still. They close connections that a primary has served:
 * those that wait or hold something in the node, or all. */
void group_gate_end_open_work(struct block *recv);
void group_gate_dismiss_clients(struct block *recv);
