/* Which processes use which CPUs, from samples of every thread in /proc. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct busy_process {
    pid_t pid;
    int cpu;
    char name[16]; /* any bytes */
    bool is_kernel;
    double share; /* of that CPU */
};

/* The busiest first. A process is listed once for each CPU that it used. */
struct busy_processes {
    struct busy_process *items; /* the caller frees them */
    size_t count;
};

struct process_watch;

/* The calling process is left out. */
struct process_watch *busy_processes_start(void);

/* The kernel tells only where a thread ran last, so following one that moves takes several samples. */
void busy_processes_sample(struct process_watch *watch);

/* From the start to the last sample. Frees the watch. */
struct busy_processes busy_processes_finish(struct process_watch *watch);
