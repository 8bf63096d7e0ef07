/* Scans draw on the memory for requests. They get no more once they hold half of it, so that abandoned ones
 * can't keep other requests out. Any thread. */
#pragma once

#include "blocks/pipeline.h"

static inline bool scan_memory_take(struct pipeline *pipeline, size_t bytes)
{
    if (atomic_load(&pipeline->scan_bytes) > pipeline->input_memory.limit / 2 ||
        !quota_take(&pipeline->input_memory, bytes))
        return false;
    atomic_fetch_add(&pipeline->scan_bytes, bytes);
    return true;
}

/* For bytes that only move from one of a scan's buffers to another. */
static inline void scan_memory_force(struct pipeline *pipeline, size_t bytes)
{
    quota_force(&pipeline->input_memory, bytes);
    atomic_fetch_add(&pipeline->scan_bytes, bytes);
}

static inline void scan_memory_give(struct pipeline *pipeline, size_t bytes)
{
    quota_give(&pipeline->input_memory, bytes);
    atomic_fetch_sub(&pipeline->scan_bytes, bytes);
}
