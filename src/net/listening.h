/* The sockets on which the node listens: one for each address of BindAddress, all on one port, and then that
 * of UnixSocket. */
#pragma once

#include "config/settings.h"
#include "net/network.h"
#include "net/unix_listener.h"

struct listening {
    int sockets[BIND_ADDRESSES_MAX + 1];
    size_t count;
    struct peer_name first; /* as bound: "127.0.0.1:7186" */
    unsigned port;
    struct unix_listener unix_listener;
};

bool listening_open(struct listening *listening, const struct settings *settings, struct failure *failure);
/* For the connections that are accepted from now on. */
void listening_follow_settings(const struct listening *listening, const struct settings *settings);
void listening_close(struct listening *listening);
