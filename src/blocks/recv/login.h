/* Gives a connection its user. It checks passwords at a pace that makes guessing slow. On recv's thread.
 *
 * A wrong password is answered late. That alone would not slow a guesser with many connections, or one who
 * takes silence for a no, so for a moment no other password from its address is looked at either. */
#pragma once

#include "blocks/recv/recv.h"

/* Ask before login_attempt(). True means TAKE_PAUSED. */
bool login_must_wait(struct recv *recv, struct connection *connection, struct bytes name,
                     struct bytes password);
/* False, with nothing changed, if the password is wrong. An empty name is `default`. */
bool login_attempt(struct recv *recv, struct connection *connection, struct bytes name,
                   struct bytes password);

/* For a new connection, and RESET. */
void login_start_over(struct recv *recv, struct connection *connection);

/* For a reload, while the threads stand still and the old users still exist. A connection is closed if its
 * user is gone or off, or has lost a right that it may be using just now. */
void login_follow_users(struct recv *recv, struct connection *connection);
