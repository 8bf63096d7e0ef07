/* What a node must have given back: credits, locks and claims when it is at rest, and the heap when it has
 * stopped. */
#pragma once

#include "signals/pipeline.h"

/* For a node that has had no client for a while. */
void leaks_check_at_rest(const struct pipeline *pipeline);

/* Once, before any run. */
void leaks_calibrate(void);
size_t leaks_heap_bytes(void);
void leaks_check_heap(size_t bytes_before, unsigned heap_count);
