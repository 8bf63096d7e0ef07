/* CLUSTER's subcommands, by which Redis Cluster's clients find the slots. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer cluster_commands_slots, cluster_commands_shards, cluster_commands_nodes, cluster_commands_info,
    cluster_commands_myid, cluster_commands_keyslot;
