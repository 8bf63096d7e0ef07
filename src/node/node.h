/* A running node: the pipeline, in the real world, on real threads. The process's first thread supervises it:
 * it starts and stops it, and carries out reshapes, and changes of its settings and of its stance in a group.
 */
#pragma once

#include "net/listening.h"
#include "net/sockets.h"
#include "node/client_limits.h"
#include "node/reconfigure.h"
#include "node/reload.h"
#include "node/reshape.h"
#include "node/stance.h"
#include "node/watchdog_thread.h"
#include "signals/pipeline.h"

struct node {
    struct pipeline *pipeline;
    struct disk *disk; /* NULL with Durability=none */
    struct watchdog_thread watchdog_thread;
    struct network network;
    struct listening listening;
    struct time_source time;
    struct grace_periods grace_periods;

    pthread_t supervisor;
    struct platform platform;
    struct lifecycle lifecycle;
    struct reshape reshape;
    struct reconfigure reconfigure;
    struct reload reload;
    struct client_limits client_limits;

    /* A node of a group may go through several pipelines. */
    struct arbiter *arbiter;
    struct stance_change stance_change;
    struct ending ending;
    bool is_announced;
};

/* Runs until SIGTERM or SIGINT. False if it can't start, or has to end for another reason. */
bool node_run(struct options *options, struct failure *failure);
