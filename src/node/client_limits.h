/* How many connections fit in the descriptors that this process may open. Before any thread starts. */
#pragma once

#include "config/config.h"

struct client_limits {
    unsigned clients, spare_places;
    unsigned clients_max; /* whatever MaxClients is */
};

/* Raises the limit on descriptors as far as it goes. Adds a notice if MaxClients still doesn't fit. */
struct client_limits client_limits_plan(const struct config *config, struct notices *notices);
