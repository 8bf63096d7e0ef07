#include "config/node_address.h"

#include <stdint.h>
#include <stdlib.h>

enum { PORT_DIGITS_MAX = 5 };

bool node_address_parse(struct node_address *address, const char *text)
{
    bool has_brackets = *text == '[';
    size_t length =
        strspn(text + has_brackets, has_brackets ? HOST_NAME_CHARACTERS ":%" : HOST_NAME_CHARACTERS);
    const char *end = text + has_brackets + length;
    if (!length || (has_brackets && *end++ != ']') || *end++ != ':' || strlen(text) >= sizeof address->text)
        return false;
    size_t digits = strspn(end, "0123456789");
    if (!digits || digits > PORT_DIGITS_MAX || end[digits] || *end == '0' ||
        strtoul(end, NULL, 10) > UINT16_MAX)
        return false;
    *address = (struct node_address){0};
    memcpy(address->text, text, strlen(text));
    return true;
}

struct host_and_port node_address_split(const struct node_address *address)
{
    struct host_and_port parts = {0};
    const char *colon = strrchr(address->text, ':');
    size_t brackets = *address->text == '[';
    if (!colon)
        return parts;
    memcpy(parts.host, address->text + brackets, (size_t)(colon - address->text) - 2 * brackets);
    parts.port = (unsigned)strtoul(colon + 1, NULL, 10);
    return parts;
}
