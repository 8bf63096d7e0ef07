/* CLIENT LIST, INFO, KILL and UNBLOCK. Only its own recv block may look at a connection, so a listing goes
 * from one recv block to the next, and the last one answers. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

struct client_listing;

struct client_listing_signal {
    uint8_t kind;
    struct client_listing *listing;
};

SIGNAL_LAYOUT(struct client_listing_signal);

command_answer clients_info;
command_issuer clients_list, clients_kill, clients_unblock;
void clients_on_listing(struct recv *recv, struct client_listing *listing);
