/* A machine as JSON, so that a client can plan layouts for a node's. Any thread. */
#pragma once

#include <jansson.h>

#include "machine/machine.h"

/* These two return NULL if there is no memory. */
json_t *cpus_to_json(const cpu_set_t *cpus);
json_t *machine_to_json(const struct machine *machine);

/* False unless it is what machine_to_json() makes. */
bool machine_from_json(struct machine *machine, const json_t *json);
