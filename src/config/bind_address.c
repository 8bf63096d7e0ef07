#include "config/bind_address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Host names aren't taken, because whether one is loopback could change between this check and the bind. */
static bool add(struct bind_addresses *addresses, const char *text, struct failure *failure)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    struct bind_address address = {0};
    if (inet_pton(AF_INET, text, &ipv4) == 1) {
        address.is_loopback = ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        inet_ntop(AF_INET, &ipv4, address.text, sizeof address.text);
    } else if (inet_pton(AF_INET6, text, &ipv6) == 1) {
        address = (struct bind_address){.is_ipv6 = true, .is_loopback = IN6_IS_ADDR_LOOPBACK(&ipv6)};
        inet_ntop(AF_INET6, &ipv6, address.text, sizeof address.text);
    } else {
        return failure_set(failure,
                           "BindAddress: \"%.64s\" is not an IP address; use one such as 127.0.0.1, ::1 or "
                           "0.0.0.0, or several with commas between them",
                           text);
    }
    for (size_t i = 0; i < addresses->count; i++)
        if (strcmp(addresses->list[i].text, address.text) == 0)
            return true;
    if (addresses->count == BIND_ADDRESSES_MAX)
        return failure_set(failure, "BindAddress: there may be %d addresses at most", BIND_ADDRESSES_MAX);
    addresses->list[addresses->count++] = address;
    return true;
}

bool bind_addresses_parse(struct bind_addresses *addresses, const char *text, struct failure *failure)
{
    addresses->count = 0;
    bool is_added = true;
    for (char *word; is_added && (word = text_take_item(&text)); free(word))
        is_added = strcasecmp(word, "localhost") == 0
                       ? add(addresses, "127.0.0.1", failure) && add(addresses, "::1", failure)
                       : add(addresses, word, failure);
    return is_added;
}

bool bind_addresses_are_reachable(const struct bind_addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (!addresses->list[i].is_loopback)
            return true;
    return false;
}
