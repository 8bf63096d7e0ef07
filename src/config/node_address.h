/* Where clients and other nodes reach a node: HOST:PORT, with an IPv6 address in brackets. Any thread. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/characters.h"

enum { NODE_ADDRESS_BYTES = 272 };
#define HOST_NAME_CHARACTERS LETTERS_AND_DIGITS ".-_"

struct node_address {
    char text[NODE_ADDRESS_BYTES];
};

struct host_and_port {
    char host[NODE_ADDRESS_BYTES]; /* without brackets */
    unsigned port;
};

/* It takes only what can stand unquoted in JSON, RESP, a log or a metric's label. */
bool node_address_parse(struct node_address *address, const char *text);
struct host_and_port node_address_split(const struct node_address *address);

static inline bool node_address_equals(const struct node_address *one, const struct node_address *other)
{
    return strcmp(one->text, other->text) == 0;
}
