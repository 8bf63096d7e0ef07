/* The front end for a connection from another node. It only reads the preamble, after which that node waits.
 * recv then ends the connection like any other, except that its socket and TLS stream stay open and go to
 * rep. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

bool link_front_starts_with(uint8_t first_byte);
void link_front_open(struct connection *connection);
/* For a connection that `is_link`, when send is done with it. It has no socket afterwards. */
void link_front_hand_over(struct recv *recv, struct connection *connection);
