/* The setting BindAddress: IP addresses, with commas between them. Any thread. */
#pragma once

#include <netinet/in.h>

#include "base/failure.h"

enum { BIND_ADDRESSES_MAX = 16 };

struct bind_address {
    char text[INET6_ADDRSTRLEN];
    bool is_ipv6;
    bool is_loopback;
};

struct bind_addresses {
    struct bind_address list[BIND_ADDRESSES_MAX];
    size_t count;
};

/* "localhost" stands for both loopback addresses, and one that is named twice counts once. */
bool bind_addresses_parse(struct bind_addresses *addresses, const char *text, struct failure *failure);
/* From other machines. */
bool bind_addresses_are_reachable(const struct bind_addresses *addresses);
