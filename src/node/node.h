/* A running node: the pipeline, in the real world, on real threads. The process's first thread supervises it:
 * it starts and stops it, and carries out reshapes. */
#pragma once

#include "net/sockets.h"
#include "node/threads.h"
#include "node/watchdog_thread.h"
#include "signals/pipeline.h"

struct node {
    struct pipeline *pipeline;
    struct threads *threads;
    struct threads *io_thread; /* NULL with Durability=none, as is the disk */
    struct disk *disk;
    struct watchdog_thread guard;
    struct network network;
    struct listening_socket listener;
    struct time_source time;
    struct grace_periods grace_periods;

    struct reshaper reshaper;
    pthread_t supervisor;
    /* main's thread writes the two after this one, and then sets it. */
    atomic_bool is_reshape_wanted;
    const char *wanted_layout;
    int wanted_responsiveness;
};

/* Runs until SIGTERM or SIGINT. False if it can't start. */
bool node_run(const struct config *config, struct failure *failure);
