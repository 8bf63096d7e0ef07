/* One side of a copy: a server, what it can do, and what it says of itself. */
#pragma once

#include "copy/resp_client.h"

#define REDIS_VERSION(major, minor) ((major)*1000 + (minor))

struct peer {
    struct url url;
    struct resp_client client;
    int64_t database; /* the selected one */
    char *info;       /* its INFO when it was met */
    int version;      /* as REDIS_VERSION() gives it */
    /* Tried, not told by the version, since an operator may have withheld a command. */
    bool has_deadline_times, has_field_deadlines, has_memory_usage, has_watch;
    /* It would close the connection on a command that passes these. */
    uint64_t word_bytes_max, words_max;
};

/* `url` must be set. Close it after a failure too. */
bool peer_open(struct peer *peer, const struct transport_options *options, struct halt *halt);
/* A new connection, in the same database. */
bool peer_reconnect(struct peer *peer);
void peer_close(struct peer *peer);

/* False if it has no such database. */
bool peer_select(struct peer *peer, int64_t database);
/* NULL if the server won't tell. The caller frees it. */
char *peer_setting(struct peer *peer, const char *name);

/* The server's clock, in milliseconds since 1970. */
void peer_ask_time(struct peer *peer);
int64_t peer_take_time_ms(struct peer *peer);

/* Empty if the server lacks that section. The caller frees it. */
char *peer_info(struct peer *peer, const char *section);
/* The rest of the line that opens with `opening`, such as "role:". Empty if there is none. */
struct bytes info_text(const char *info, const char *opening);
int64_t info_number(const char *info, const char *opening);

/* The databases that have keys, within those that the address names. */
struct census {
    struct database_size {
        int64_t number, keys;
    } * databases;
    size_t count;
    int64_t keys;
    int64_t other_keys; /* in databases that the address leaves out */
};

/* The caller frees `databases`. */
struct census peer_census(struct peer *peer);
