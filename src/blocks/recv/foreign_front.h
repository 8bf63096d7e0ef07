/* Binary protocols that are not ours, such as STUN, or TLS where it is not set up. A web page can make a
 * browser open them with lines of its choice inside, which RESP would take for inline commands. */
#pragma once

#include "blocks/recv/recv.h"

bool foreign_starts_with(uint8_t first_byte);
void foreign_front_open(struct connection *connection);
