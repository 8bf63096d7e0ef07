/* Looks up the names of other nodes on threads of its own, since a slow resolver would hold up the caller's
 * heartbeats. It keeps each name's last addresses, and renews them when they are asked for. Any thread. */
#pragma once

#include <sys/socket.h>

#include "base/failure.h"
#include "config/node_address.h"

struct endpoint {
    struct sockaddr_storage address;
    socklen_t length;
};

/* 0, or -EAGAIN while a name is looked up for the first time, or -ENOENT. Of a name's addresses, each call
 * takes the next, so that one at which nobody listens is not in the way. */
int name_cache_find(const struct node_address *address, struct endpoint *endpoint, struct failure *failure);
