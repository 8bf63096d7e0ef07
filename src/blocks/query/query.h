/* The query block: serves committed reads of any partition, beside the ldm that owns it.
 *
 * It takes no lock. While a layout has query threads, published rows never change, and are freed only after
 * an RCU grace period. What it can't be sure of, it forwards to the ldm. */
#pragma once

#include "signals/pipeline.h"

struct block *query_create(struct pipeline *pipeline, unsigned id, unsigned index);
void query_destroy(struct block *block);
