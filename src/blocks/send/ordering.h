/* Puts the replies of a RESP connection back in the order of its requests. recv's window bounds how far ahead
 * a reply can be. Only send. */
#pragma once

#include "signals/connection.h"
#include "signals/reply.h"

/* Keeps a reply whose turn has not come, with its reference to its chunk. */
void ordering_keep(struct connection_writing *writing, const struct reply *reply);
/* Hands out the reply with the id `next_id`, if it is kept. */
bool ordering_take_next(struct connection_writing *writing, struct reply *reply);
/* Frees the bytes of the kept replies. They still count as answers. */
void ordering_drop_bytes(struct connection_writing *writing);
