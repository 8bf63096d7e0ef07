/* The one entry point that can bring TLS. It has an object of its own, so that a static link takes OpenSSL
 * only for a program that calls it. */
#include "client/connection.h"

enum { DEFAULT_TIMEOUT_MS = 30000, OPTIONS_BYTES_MAX = 4096 };

/* What 1.1.0, the first release with options, had. It stays when members are added. */
#define OPTIONS_BYTES_MIN (offsetof(baton_options, describe_shards) + sizeof(int))

static_assert(sizeof(baton_options) == offsetof(baton_options, describe_shards) + sizeof(int),
              "a later member could not be told from padding");

/* NULL, or why these options can't be followed. */
static const char *adopt(baton_options *known, const baton_options *given)
{
    if (!given || given->size < OPTIONS_BYTES_MIN || given->size > OPTIONS_BYTES_MAX)
        return "the options' size must be set to sizeof(baton_options)";
    for (size_t i = sizeof *known; i < given->size; i++)
        if (((const uint8_t *)given)[i])
            return "an option is set that only a later libbaton knows";
    memcpy(known, given, MIN(given->size, sizeof *known));
    if (known->timeout_ms == 0)
        known->timeout_ms = DEFAULT_TIMEOUT_MS;
    return NULL;
}

int baton_connect_with(baton_connection **connection, const baton_options *options)
{
    baton_options known = {0};
    const char *fault = adopt(&known, options);
    if (!fault || !connection)
        return baton_connection_open(connection, known, baton_transport_open);
    *connection = baton_connection_create(0);
    return *connection ? baton_connection_fail(*connection, BATON_BAD_CALL, fault)
                       : BATON_CLIENT_OUT_OF_MEMORY;
}
