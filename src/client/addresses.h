/* The options' `host`, which may list the nodes of a group, and the search for its primary. Any thread. */
#pragma once

#include "client/transport.h"

#include <string.h>

static inline bool baton_addresses_are_several(const char *host)
{
    return host && *host != '/' && strchr(host, ',');
}

/* Opens a connection to the one address, or to whichever of several is the primary's; with `for_tables`, to
 * where a sharded node refers it. `*connection` is set as by baton_connect(). */
int baton_addresses_open(baton_connection **connection, baton_options options, baton_transport_opener *open);
