/* All that the doctor measured, from which it draws its findings. */
#pragma once

#include "doctor/busy_processes.h"
#include "doctor/cpu_probe.h"
#include "doctor/node_view.h"
#include "machine/cgroup.h"

struct examination {
    const char *root; /* stands before /proc and /sys: "", but for a copy of them */
    double seconds;
    int port;
    struct node_view node;
    cpu_set_t cpus;     /* those that the node, or else the doctor, may use */
    cpu_set_t all_cpus; /* those and the doctor's own */
    struct cpu_readings readings;
    struct busy_processes busy;
    struct cgroup_limits limits_before, limits; /* of the node, or else of the doctor */
};
