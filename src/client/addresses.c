#include "client/addresses.h"

#include "client/connection.h"
#include "client/deadline.h"
#include "client/dial.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* A node that is paused takes a connection and says nothing, so each gets only a short time at first. */
enum { HOST_BYTES = 272, FIRST_TRY_MS = 500, PAUSE_MS_MIN = 2, PAUSE_MS_MAX = 100, FAILOVER_MS_MAX = 10000 };

/* HOST, HOST:PORT, an IPv6 address, or that in brackets with or without a port. */
static bool split(struct bytes address, char host[HOST_BYTES], int *port)
{
    const char *start = (const char *)address.data, *end = start + address.length;
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    const char *colon = memrchr(start, ':', (size_t)(end - start));
    if (colon && colon > start && (colon[-1] == ']' || memchr(start, ':', (size_t)(end - start)) == colon)) {
        char *digits_end;
        long number = strtol(colon + 1, &digits_end, 10);
        *port = digits_end == end && number > 0 && number <= UINT16_MAX ? (int)number : -1;
        end = colon;
    }
    bool has_brackets = end - start > 2 && *start == '[' && end[-1] == ']';
    int length = (int)(end - start) - 2 * has_brackets;
    return length > 0 && snprintf(host, HOST_BYTES, "%.*s", length, start + has_brackets) < HOST_BYTES;
}

static int open_at(baton_connection **connection, struct bytes address, baton_options options,
                   baton_transport_opener *open, bool needs_primary)
{
    char host[HOST_BYTES];
    if (split(address, host, &options.port))
        options.host = host;
    return baton_connection_dial(connection, options, open, needs_primary);
}

struct search {
    baton_options options;
    baton_transport_opener *open;
    uint64_t deadline_ns;
    int try_ms;
    bool has_found_group; /* so there is, or will soon be, a primary */
};

static bool says_to_go_on(int status)
{
    return status == BATON_NOT_PRIMARY || status == BATON_UNREACHABLE || status == BATON_CONNECTION_LOST ||
           status == BATON_TIMED_OUT;
}

static int try_at(struct search *search, baton_connection **connection, struct bytes address)
{
    baton_close(*connection);
    baton_options options = search->options;
    options.timeout_ms = deadline_left_ms(MIN(search->deadline_ns, deadline_after(search->try_ms)));
    int status = open_at(connection, address, options, search->open, true);
    search->has_found_group |= status == BATON_NOT_PRIMARY || status == BATON_TIMED_OUT;
    return status;
}

/* A backup names its primary, which may be missing from the list. */
static int try_each(struct search *search, baton_connection **connection)
{
    int status = BATON_UNREACHABLE;
    for (const char *next = search->options.host; *next && says_to_go_on(status);) {
        size_t length = strcspn(next, ",");
        if (strspn(next, " ") < length)
            status = try_at(search, connection, bytes_of(next, length));
        next += length + (next[length] == ',');
        char primary[HOST_BYTES] = "";
        if (status == BATON_NOT_PRIMARY)
            snprintf(primary, sizeof primary, "%s", (const char *)baton_last_result(*connection)->data);
        if (*primary && *primary != '/')
            status = try_at(search, connection, bytes_of_string(primary));
    }
    return status;
}

static int find_primary(baton_connection **connection, baton_options options, baton_transport_opener *open)
{
    struct search search = {options, open, deadline_after(options.timeout_ms), FIRST_TRY_MS, false};
    uint64_t end_ns = MIN(search.deadline_ns, deadline_after(FAILOVER_MS_MAX));
    int status;
    for (int pause_ms = PAUSE_MS_MIN; says_to_go_on(status = try_each(&search, connection));
         pause_ms = MIN(2 * pause_ms, PAUSE_MS_MAX)) {
        if (!search.has_found_group)
            return status;
        if (deadline_passed(end_ns) ||
            baton_dial_await(-1, 0, deadline_after(pause_ms), &options) == ECANCELED) {
            (*connection)->state = BATON_OK;
            return baton_connection_fail(*connection, BATON_NOT_PRIMARY,
                                         "none of the nodes is the primary just now");
        }
        search.try_ms += FIRST_TRY_MS / 10;
    }
    baton_set_timeout(*connection, options.timeout_ms);
    return status;
}

int baton_addresses_open(baton_connection **connection, baton_options options, baton_transport_opener *open)
{
    const char *host = options.host;
    *connection = NULL;
    if (!host || *host == '/' || !host[strspn(host, ", ")])
        return baton_connection_dial(connection, options, open, false);
    return baton_addresses_are_several(host)
               ? find_primary(connection, options, open)
               : open_at(connection, bytes_of_string(host), options, open, false);
}
