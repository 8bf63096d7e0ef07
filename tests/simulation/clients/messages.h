/* PUBLISH and its subscribers. A message is a step of the history, and its text is a value of its own. */
#pragma once

#include "client.h"

struct step *messages_draw(void);

/* Subscribes to a channel or to a pattern for all of them, or ends that subscription. */
void messages_change_subscriptions(struct client *client);
/* The node must deliver all that it owes before it confirms these. */
void messages_end_subscriptions(void);

/* When all clients of a history are closed, and before it is checked. Fails the run if a subscriber heard a
 * message twice, out of its publisher's order, or that was never published, or if it missed one. Then notes
 * in the history that all which a publisher sent before a message had run when that was first heard. */
void messages_check(void);
