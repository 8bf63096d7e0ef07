/* The commands that recv takes care of itself, since they concern the connection or the node, not the data.
 * On recv's thread.
 *
 * A row's `answer` writes the reply at once. Its `issue` is for a command that may have to wait, or that
 * another block answers. If a row has both, `answer` is what runs inside an EXEC. */
#pragma once

#include "blocks/recv/session.h"

/* It ends with an empty name. */
extern const struct command SESSION_COMMANDS[];

/* The functions that it names, from those files that export nothing else. */
command_answer acl_commands_whoami, acl_commands_users, acl_commands_list, acl_commands_cat;
command_answer catalog_count, catalog_list, catalog_info, catalog_docs, catalog_getkeys, catalog_help;
command_answer cluster_commands_slots, cluster_commands_shards, cluster_commands_nodes, cluster_commands_info,
    cluster_commands_myid, cluster_commands_keyslot;
command_answer config_commands_get, config_commands_resetstat;
command_issuer config_commands_set;
command_answer info_report, info_time;
command_issuer saving_save, saving_bgsave;
command_answer saving_lastsave;
command_answer slow_log_commands_get, slow_log_commands_len, slow_log_commands_reset;
command_answer slow_log_commands_latest, slow_log_commands_histogram, slow_log_commands_reset_latency;
