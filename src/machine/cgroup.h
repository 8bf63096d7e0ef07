/* The limits that control groups, v1 or v2, put on a process: the tightest of its own group's and of the
 * groups above it. Any thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroup_limits {
    uint64_t memory_bytes; /* UINT64_MAX: no limit */
    double cpu_quota;      /* in CPUs; 0: no quota */

    /* Of the group that sets the quota. */
    char quota_directory[PATH_MAX];
    bool is_v2;
    uint64_t periods;
    uint64_t throttled_periods;
};

/* `process` is a pid or "self". `root` stands before every path: "", but for a copy of /proc and /sys. */
void cgroup_read_limits(struct cgroup_limits *limits, const char *root, const char *process);
