/* The end of a connection that takes no more requests. On recv's thread.
 *
 * Its client may still be writing, and may read no reply before it has finished. And the kernel answers input
 * for a closed socket with a reset, which drops the replies that are still on their way. So the input is read
 * and thrown away, and after the last reply the socket lingers until the client has closed its end. */
#pragma once

#include "blocks/recv/recv.h"

/* For an ended connection whose socket may hold input. */
void closing_note_input(struct recv *recv, struct connection *connection);
void closing_on_timer(struct recv *recv);

/* For SIGNAL_CLOSED. The connection may be gone afterwards. */
void closing_on_all_sent(struct recv *recv, struct connection *connection);
/* Ends it without waiting for its client, as soon as its requests are answered. It may be gone afterwards. */
void closing_cut_off(struct recv *recv, struct connection *connection);
/* For a connection that leaves this recv. */
void closing_forget(struct recv *recv, struct connection *connection);
