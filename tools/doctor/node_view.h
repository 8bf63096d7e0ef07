/* A running node's threads over a span of time, from its stats at both ends. One thread at a time. */
#pragma once

#include <jansson.h>

#include "machine/cpu_list.h"

struct node_thread {
    char name[16];
    cpu_set_t cpus; /* where it may run; empty if the node is elsewhere */
    bool is_pinned;
    double busy_share;
    double run_delay_share; /* of the time, it was ready to run but had no CPU */
};

/* All zeros is no node. */
struct node_view {
    pid_t pid;
    bool is_local; /* its threads show in this /proc */
    struct node_thread *threads;
    size_t thread_count;
};

void node_view_from_stats(struct node_view *node, const json_t *before, const json_t *after);
void node_view_free(struct node_view *node);

/* The names of the threads that are pinned to `cpu`, as "recv-0, ldm-0". The caller frees it. */
char *node_view_threads_on(const struct node_view *node, int cpu);

cpu_set_t node_view_pinned_cpus(const struct node_view *node);
