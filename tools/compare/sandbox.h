/* Runs one throwaway node at a time, and leaves no process or file behind, however this process ends.
 *
 *   - On SIGINT, SIGTERM or SIGHUP, a thread of the sandbox cleans up, then lets the signal end the process.
 *   - On SIGKILL or a crash, the kernel kills the node. A janitor process removes the directory once the
 *     *lifeline* closes: a pipe that only this process and the node hold open.
 *
 * The main thread only. Open it before any other thread starts. */
#pragma once

#include "base/failure.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>

struct sandbox {
    char batond[PATH_MAX];
    char directory[PATH_MAX];
    char data_dir[PATH_MAX + sizeof "/data"];
    int lifeline;
    pid_t janitor;
    sigset_t caught, original_mask;
    pthread_t signal_thread;

    pthread_mutex_t lock; /* for `node`; a signal's clean-up never gives it back */
    pid_t node;           /* 0: none */
    int node_output, node_log;
};

struct node_launch {
    const char *config_file; /* or NULL */
    char *const *assignments;
    const cpu_set_t *cpus;
};

/* Finds batond, beside this program or else on PATH, and makes a directory in `parent`. */
bool sandbox_create(struct sandbox *sandbox, const char *parent, struct failure *failure);
void sandbox_remove(struct sandbox *sandbox);

/* Waits until the node is ready. Whatever it returns, sandbox_stop_node() must follow. */
bool sandbox_start_node(struct sandbox *sandbox, const struct node_launch *launch, uint16_t *port,
                        struct failure *failure);

/* Ends the node and removes its files. False if it had ended by itself; the failure then quotes its log. */
bool sandbox_stop_node(struct sandbox *sandbox, struct failure *failure);
