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

static bool names_no_address(const char *host)
{
    return !host || *host == '/' || !host[strspn(host, ", ")];
}

static int open_only(baton_connection **connection, baton_options options, baton_transport_opener *open)
{
    return names_no_address(options.host)
               ? baton_connection_dial(connection, options, open, false)
               : open_at(connection, bytes_of_string(options.host), options, open, false);
}

struct search {
    baton_options options;
    baton_transport_opener *open;
    uint64_t deadline_ns;
    int try_ms;
    bool has_found_group; /* so there is, or will soon be, a primary */
    bool has_found_shards;
};

static bool is_referral(int status)
{
    return status == BATON_NOT_PRIMARY || status == BATON_OTHER_GROUP;
}

static bool may_succeed_elsewhere(int status)
{
    return is_referral(status) || status == BATON_UNREACHABLE || status == BATON_CONNECTION_LOST ||
           status == BATON_TIMED_OUT;
}

/* An address of NULL is the options' one host. */
static int try_at(struct search *search, baton_connection **connection, struct bytes address)
{
    baton_close(*connection);
    baton_options options = search->options;
    options.timeout_ms = deadline_left_ms(MIN(search->deadline_ns, deadline_after(search->try_ms)));
    int status = address.data ? open_at(connection, address, options, search->open, true)
                              : open_only(connection, options, search->open);
    search->has_found_group |= is_referral(status) || status == BATON_TIMED_OUT;
    return status;
}

/* A backup names its primary, and a sharded node the one that has the tables. That may be missing from the
 * list. */
static int follow(struct search *search, baton_connection **connection, int referral)
{
    char primary[HOST_BYTES] = "", cause[BATON_ERROR_BYTES];
    search->has_found_shards |= referral == BATON_OTHER_GROUP;
    if (is_referral(referral))
        snprintf(primary, sizeof primary, "%s", (const char *)baton_last_result(*connection)->data);
    if (!*primary || *primary == '/')
        return referral;
    int status = try_at(search, connection, bytes_of_string(primary));
    if (status != BATON_OK && referral == BATON_OTHER_GROUP && *connection) {
        snprintf(cause, sizeof cause, "the tables are at %s: %.700s", primary, baton_error(*connection));
        memcpy((*connection)->error, cause, sizeof cause);
    }
    return status;
}

static int try_each(struct search *search, baton_connection **connection)
{
    if (!baton_addresses_are_several(search->options.host))
        return follow(search, connection, try_at(search, connection, bytes_of(NULL, 0)));
    int status = BATON_UNREACHABLE;
    for (const char *next = search->options.host; *next && may_succeed_elsewhere(status);) {
        size_t length = strcspn(next, ",");
        if (strspn(next, " ") < length)
            status = follow(search, connection, try_at(search, connection, bytes_of(next, length)));
        next += length + (next[length] == ',');
    }
    return status;
}

static int give_up(const struct search *search, baton_connection *connection)
{
    bool names_tables = search->has_found_shards && !is_referral(connection->state);
    char cause[BATON_ERROR_BYTES];
    snprintf(cause, sizeof cause, "%s%s%.900s",
             search->has_found_shards ? "no primary that has the tables answers just now"
                                      : "none of the nodes is the primary just now",
             names_tables ? "; " : "", names_tables ? connection->error : "");
    return baton_connection_fail_instead(connection, BATON_NOT_PRIMARY, cause);
}

/* `status` is that of the first round. */
static int go_on_searching(struct search *search, baton_connection **connection, int status)
{
    uint64_t end_ns = MIN(search->deadline_ns, deadline_after(FAILOVER_MS_MAX));
    for (int pause_ms = PAUSE_MS_MIN; may_succeed_elsewhere(status);
         pause_ms = MIN(2 * pause_ms, PAUSE_MS_MAX)) {
        if (!search->has_found_group)
            return status;
        if (deadline_passed(end_ns) ||
            baton_dial_await(-1, 0, deadline_after(pause_ms), &search->options) == ECANCELED)
            return give_up(search, *connection);
        search->try_ms += FIRST_TRY_MS / 10;
        status = try_each(search, connection);
    }
    baton_set_timeout(*connection, search->options.timeout_ms);
    return status;
}

int baton_addresses_open(baton_connection **connection, baton_options options, baton_transport_opener *open)
{
    struct search search = {options, open, deadline_after(options.timeout_ms), .try_ms = FIRST_TRY_MS};
    *connection = NULL;
    if (baton_addresses_are_several(options.host) && !names_no_address(options.host))
        return go_on_searching(&search, connection, try_each(&search, connection));
    int status = open_only(connection, options, open);
    if (status != BATON_OTHER_GROUP)
        return status;
    search.has_found_group = true;
    return go_on_searching(&search, connection, follow(&search, connection, status));
}
