/* One client that hears all keyspace events, from before a history's first write. An event doesn't say which
 * write it is for, so they are counted by key and name. That is done for the names that a verb gives exactly
 * when it succeeds, and that no other verb gives. */
#pragma once

#include "client.h"

/* Turns events on, and connects a client that has subscribed to all of them when this returns. */
struct client *events_subscribe(void (*on_message)(struct client *, struct bytes, struct bytes,
                                                   struct bytes));

void events_listen(void);
/* When all writes are answered. The node must deliver all that it owes before it confirms this. */
void events_stop_listening(void);

/* When all clients of a history are closed, and before it is checked. Fails the run if an event was heard too
 * often or too seldom. Where the count needs every unanswered write, it notes in the history that those ran.
 */
void events_check(void);
