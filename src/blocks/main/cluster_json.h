/* What `baton cluster status --json` prints. Only main's thread. */
#pragma once

#include <jansson.h>

#include "signals/pipeline.h"

/* For a node with an Arbiter. `notice` may be empty. NULL if there is no memory. */
json_t *cluster_json(struct pipeline *pipeline, const char *notice);
