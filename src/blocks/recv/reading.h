/* Where a connection stands with recv: each enum reading_state has its queue, timer or count. On recv's
 * thread. */
#pragma once

#include "blocks/recv/recv.h"

/* For a connection that comes to this recv, or leaves it. */
void reading_enter_state(struct recv *recv, struct connection *connection, enum reading_state state);
void reading_leave_state(struct recv *recv, struct connection *connection);

void reading_set_state(struct recv *recv, struct connection *connection, enum reading_state state);

/* Tells send, if it waits for that. */
void reading_report_writable(struct recv *recv, struct connection *connection);

/* Takes no more requests from it, and has it closed once the last is answered. May be repeated. */
void reading_stop(struct recv *recv, struct connection *connection);
void reading_close_if_answered(struct recv *recv, struct connection *connection);
