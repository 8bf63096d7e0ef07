/* What this process has taken so far. Any thread; it reads /proc. */
#pragma once

#include <stdint.h>

struct process_usage {
    uint64_t resident_bytes; /* 0 if /proc can't be read */
    uint64_t user_ns, system_ns;
};

struct process_usage process_usage_read(void);
