/* Scans draw on the memory for requests. They get no more once they hold half of it, so that abandoned ones
 * can't keep other requests out. Any thread. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"
#include "signals/pipeline.h"

static inline bool scan_memory_take(struct pipeline *pipeline, size_t bytes)
{
    if (atomic_load(&pipeline->buffers.scan_bytes) > pipeline->buffers.input.limit / 2 ||
        !quota_take(&pipeline->buffers.input, bytes))
        return false;
    atomic_fetch_add(&pipeline->buffers.scan_bytes, bytes);
    return true;
}

/* For bytes that only move from one of a scan's buffers to another. */
static inline void scan_memory_force(struct pipeline *pipeline, size_t bytes)
{
    quota_force(&pipeline->buffers.input, bytes);
    atomic_fetch_add(&pipeline->buffers.scan_bytes, bytes);
}

static inline void scan_memory_give(struct pipeline *pipeline, size_t bytes)
{
    quota_give(&pipeline->buffers.input, bytes);
    atomic_fetch_sub(&pipeline->buffers.scan_bytes, bytes);
}

/* NULL if there is no room. */
static inline void *scan_memory_allocate(struct pipeline *pipeline, size_t bytes)
{
    if (!scan_memory_take(pipeline, bytes))
        return NULL;
    void *memory = memory_try(bytes);
    if (!memory)
        scan_memory_give(pipeline, bytes);
    return memory;
}

static inline void scan_memory_free(struct pipeline *pipeline, void *memory, size_t bytes)
{
    scan_memory_give(pipeline, bytes);
    free(memory);
}
