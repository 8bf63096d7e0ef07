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

/* Both for the supervisor, while the threads stand still. They close connections that a primary has served:
 * those that wait or hold something in the node, or all. */
void group_gate_end_open_work(struct block *recv);
void group_gate_dismiss_clients(struct block *recv);
