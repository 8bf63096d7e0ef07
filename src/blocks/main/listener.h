/* Accepts connections, and gives each its recv, tc and send block. On main's thread. */
#pragma once

#include "signals/connection.h"
#include "signals/pipeline.h"

struct listener {
    struct watcher watcher;
    struct pipeline *pipeline;
    bool is_ready;
    size_t turn;        /* the listening socket that was asked last */
    uint64_t retry_ns;  /* there is no place or no descriptor, and it waits until then */
    uint64_t warned_ns; /* warnings come at most once in a while */
};

void listener_init(struct listener *listener, struct pipeline *pipeline);
/* Call it whenever main gets a new thread. */
bool listener_watch(struct listener *listener, struct poller *poller);
/* Returns how many connections it took. */
size_t listener_accept(struct listener *listener, struct block *main_block);

/* Chooses the connection's blocks in the present shape. */
void listener_assign(struct pipeline *pipeline, struct connection *connection);
