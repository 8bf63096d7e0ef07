/* Every node of a group answers as a Redis Sentinel that watches just that group, under its ClusterName. On
 * recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer sentinel_masters, sentinel_master, sentinel_master_address, sentinel_replicas,
    sentinel_sentinels, sentinel_myid;

/* Whether Redis Sentinel tells of events under that name. */
bool sentinel_has_channel(struct bytes name);
