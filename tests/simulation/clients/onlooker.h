/* A client that reads the keys of the latest atomic write in turn, each after the last has answered. So it
 * sees half an MSET, EXEC or transaction if anybody can. */
#pragma once

#include "client.h"

/* Sends one read. */
void onlooker_look(struct client *client);
