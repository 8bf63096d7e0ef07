/* Which connections a CLIENT LIST, KILL or UNBLOCK means. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

enum { CLIENT_FILTER_IDS_MAX = 1024 };

enum client_type {
    CLIENTS_OF_ANY_TYPE,
    CLIENTS_NORMAL,
    CLIENTS_SUBSCRIBED,
    CLIENTS_NATIVE,
    CLIENTS_OF_NO_TYPE
};

/* A connection must meet all that is set. All zeros is met by every one. */
struct client_filter {
    enum client_type type;
    bool has_address, has_user, spares_caller;
    struct peer_name address;
    char user[BATON_USER_BYTES_MAX + 1];
    int64_t least_age_seconds;
    size_t id_count;
    int64_t ids[CLIENT_FILTER_IDS_MAX];
};

/* These write the error, and return false, if the arguments are wrong. */
bool client_filter_parse_list(struct client_filter *filter, const struct session_call *call,
                              struct buffer *error);
bool client_filter_parse_kill(struct client_filter *filter, const struct session_call *call,
                              struct buffer *error);

bool client_filter_matches(const struct client_filter *filter, const struct recv *recv,
                           const struct connection *connection);
