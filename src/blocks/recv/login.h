/* Checks passwords, at a pace that makes guessing slow. On recv's thread.
 *
 * A wrong password is answered late. That alone would not slow a guesser with many connections, or one who
 * takes silence for a no, so for a moment no other password from its address is looked at either. */
#pragma once

#include "blocks/recv/recv.h"

/* Ask before login_attempt(). True means TAKE_PAUSED. */
bool login_must_wait(struct recv *recv, struct connection *connection, struct bytes password);
/* Marks the connection if the password is right. */
bool login_attempt(struct recv *recv, struct connection *connection, struct bytes password);
