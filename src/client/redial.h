/* How to reach the node again: a copy of the options, for all the connections of a socket. It never changes,
 * so any thread may use it. It alone decides how often the addresses are tried. */
#pragma once

#include "client/transport.h"

struct baton_redial;

/* `seeks_primary`: dialling again may lead to another node. NULL if memory is refused. */
struct baton_redial *baton_redial_create(const baton_options *options, baton_transport_opener *open,
                                         bool seeks_primary);
struct baton_redial *baton_redial_share(struct baton_redial *redial);
/* The last one frees it. Takes NULL. */
void baton_redial_release(struct baton_redial *redial);

bool baton_redial_seeks_primary(const struct baton_redial *redial);

/* Opens a connection to a node that has loaded its data. `*fresh` is set as by baton_connect(), and is good
 * only for its socket and its error. */
int baton_redial_open(const struct baton_redial *redial, int timeout_ms, baton_connection **fresh);
