/* Blocking commands. To the model, each is a command that happens at some moment before its reply, so the
 * search for an order shows that an element is taken once, and none is lost. This checks the waiting itself.
 */
#pragma once

#include "client.h"

/* For a call that has just been sent. */
void waits_begin(struct client_call *call);
/* For its reply, instead of client_end_step(). */
void waits_end(struct client_call *call, struct outcome outcome);

/* While the node is settled. A client that it keeps blocked must still be there, be within its timeout, not
 * have been passed over, and have nothing to take. The last goes into the history as VERB_STILL_BLOCKED. */
void waits_check(void);
