#include "blocks/recv/session_commands.h"

#include "blocks/recv/clients.h"
#include "blocks/recv/greeting.h"
#include "blocks/recv/multi.h"
#include "blocks/recv/replication.h"
#include "blocks/recv/sentinel.h"
#include "blocks/recv/subscribing.h"
#include "script/script_commands.h"

#define FAST COMMAND_IS_FAST
#define ADMIN COMMAND_IS_ADMIN
#define BARRIER COMMAND_IS_A_BARRIER
#define NOT_IN_MULTI COMMAND_IS_NEVER_IN_MULTI
#define SUBSCRIPTION (COMMAND_SUITS_SUBSCRIBERS | NOT_IN_MULTI | COMMAND_PASSES_OPERANDS)
#define SUBSCRIBES .issue = subscribing_issue, .traits = SUBSCRIPTION | COMMAND_SUBSCRIBES
#define UNSUBSCRIBES .issue = subscribing_issue, .traits = SUBSCRIPTION

static int kill_script(struct session_call *call, struct buffer *reply)
{
    return script_commands_kill(&call->recv->pipeline->scripts, reply);
}

/* clang-format off */
static const struct command client_subcommands[] = {
    {"client|id",      2, "connection", "Gives the connection's number", .answer = greeting_client_id},
    {"client|setname", 3, "connection", "Names the connection",          .answer = greeting_client_setname},
    {"client|getname", 2, "connection", "Gives the connection's name",   .answer = greeting_client_getname},
    {"client|setinfo", 4, "connection", "Names the client's library", .answer = greeting_client_setinfo},
    {"client|info",    2, "connection", "Describes the connection",      .answer = clients_info},
    {"client|list",   -2, "connection", "Describes all connections",     .issue = clients_list, .traits = ADMIN | NOT_IN_MULTI},
    {"client|kill",   -3, "connection", "Closes connections",            .issue = clients_kill, .traits = ADMIN | NOT_IN_MULTI},
    {"client|unblock", -3, "connection", "Ends a blocking command's wait", .issue = clients_unblock, .traits = ADMIN | NOT_IN_MULTI},
    {"client|help",    2, "connection", "Lists the subcommands",         .answer = catalog_help},
    {.name = ""},
};

static const struct command config_subcommands[] = {
    {"config|get", -3, "server", "Gives the settings that match", .answer = config_commands_get, .traits = ADMIN},
    {"config|set", -4, "server", "Changes settings", .issue = config_commands_set,
        .traits = COMMAND_HAS_SECRETS | ADMIN | NOT_IN_MULTI | COMMAND_PASSES_OPERANDS},
    {"config|resetstat", 2, "server", "Starts INFO's counts anew", .answer = config_commands_resetstat, .traits = ADMIN | BARRIER},
    {"config|help", 2, "server", "Lists the subcommands",         .answer = catalog_help},
    {.name = ""},
};

static const struct command slowlog_subcommands[] = {
    {"slowlog|get",  -2, "server", "Lists the slow commands, the newest first", .answer = slow_log_commands_get, .traits = ADMIN | BARRIER},
    {"slowlog|len",   2, "server", "Counts them",           .answer = slow_log_commands_len, .traits = ADMIN | BARRIER},
    {"slowlog|reset", 2, "server", "Forgets them",          .answer = slow_log_commands_reset, .traits = ADMIN | BARRIER},
    {"slowlog|help",  2, "server", "Lists the subcommands", .answer = catalog_help},
    {.name = ""},
};

static const struct command latency_subcommands[] = {
    {"latency|latest", 2, "server", "Gives the last slow event of each kind", .answer = slow_log_commands_latest, .traits = ADMIN | BARRIER},
    {"latency|reset", -2, "server", "Forgets them",          .answer = slow_log_commands_reset_latency, .traits = ADMIN | BARRIER},
    {"latency|histogram", -2, "server", "Gives no histogram: /metrics has one", .answer = slow_log_commands_histogram, .traits = ADMIN},
    {"latency|help",   2, "server", "Lists the subcommands", .answer = catalog_help},
    {.name = ""},
};

static const struct command acl_subcommands[] = {
    {"acl|whoami", 2, "server", "Names the connection's user", .answer = acl_commands_whoami},
    {"acl|users",  2, "server", "Names the users",             .answer = acl_commands_users, .traits = ADMIN},
    {"acl|list",   2, "server", "Gives each user's rules",     .answer = acl_commands_list, .traits = ADMIN},
    {"acl|cat",   -2, "server", "Names the categories, or the commands of one", .answer = acl_commands_cat},
    {"acl|help",   2, "server", "Lists the subcommands",       .answer = catalog_help},
    {.name = ""},
};

static const struct command command_subcommands[] = {
    {"command|count",    2, "server", "Counts the commands",           .answer = catalog_count},
    {"command|list",     2, "server", "Names the commands",            .answer = catalog_list},
    {"command|info",    -2, "server", "Gives commands' arity and keys", .answer = catalog_info},
    {"command|docs",    -2, "server", "Gives commands' summaries",     .answer = catalog_docs},
    {"command|getkeys", -3, "server", "Picks the keys from a command", .answer = catalog_getkeys},
    {"command|help",     2, "server", "Lists the subcommands",         .answer = catalog_help},
    {.name = ""},
};

static const struct command sentinel_subcommands[] = {
    {"sentinel|masters",   2, "server", "Describes the primary, in a list", .answer = sentinel_masters},
    {"sentinel|master",    3, "server", "Describes the primary",            .answer = sentinel_master},
    {"sentinel|get-master-addr-by-name", 3, "server", "Gives its address",  .answer = sentinel_master_address},
    {"sentinel|replicas",  3, "server", "Describes the backups",            .answer = sentinel_replicas},
    {"sentinel|slaves",    3, "server", "Describes the backups",            .answer = sentinel_replicas},
    {"sentinel|sentinels", 3, "server", "Describes the group's other nodes", .answer = sentinel_sentinels},
    {"sentinel|myid",      2, "server", "Gives the node's id as a Sentinel", .answer = sentinel_myid},
    {"sentinel|help",      2, "server", "Lists the subcommands",            .answer = catalog_help},
    {.name = ""},
};

static const struct command cluster_subcommands[] = {
    {"cluster|slots",   2, "cluster", "Gives the nodes for each range of slots", .answer = cluster_commands_slots},
    {"cluster|shards",  2, "cluster", "Gives each group's slots and nodes",      .answer = cluster_commands_shards},
    {"cluster|nodes",   2, "cluster", "Describes each node in a line",           .answer = cluster_commands_nodes},
    {"cluster|info",    2, "cluster", "Says whether all slots have a group",     .answer = cluster_commands_info},
    {"cluster|myid",    2, "cluster", "Gives the node's id",                     .answer = cluster_commands_myid},
    {"cluster|keyslot", 3, "cluster", "Gives a key's slot",                      .answer = cluster_commands_keyslot},
    {"cluster|help",    2, "cluster", "Lists the subcommands",                   .answer = catalog_help},
    {.name = ""},
};

static const struct command script_subcommands[] = {
    {"script|load",    3, "scripting", "Puts a script in the cache", script_commands_load, .traits = COMMAND_ADDS_A_SCRIPT},
    {"script|exists", -3, "scripting", "Says which scripts are cached", script_commands_exists, .traits = COMMAND_NEEDS_SCRIPTS},
    {"script|flush",  -2, "scripting", "Empties the cache", script_commands_flush,
        .traits = COMMAND_NEEDS_SCRIPTS | COMMAND_ON_ALL_PARTITIONS},
    {"script|kill",    2, "scripting", "Ends a busy script that has not written", .answer = kill_script},
    {"script|help",    2, "scripting", "Lists the subcommands", .answer = catalog_help},
    {.name = ""},
};

const struct command SESSION_COMMANDS[] = {
    {"multi",   1, "transactions", "Starts to queue commands",
        .answer = multi_begin, .traits = FAST | COMMAND_IS_NEVER_QUEUED},
    {"exec",    1, "transactions", "Runs the queued commands at one moment",
        .issue = multi_exec, .traits = COMMAND_IS_NEVER_QUEUED | COMMAND_IS_EXEC | COMMAND_WAITS_FOR_DATA},
    {"discard", 1, "transactions", "Drops the queued commands",
        .answer = multi_discard, .traits = FAST | COMMAND_IS_NEVER_QUEUED},
    {"watch",  -2, "transactions", "Makes EXEC fail if one of the keys changes",
        .keys = {.first = 1, .last = -1, .step = 1}, .issue = multi_watch,
        .traits = FAST | COMMAND_IS_NEVER_QUEUED | COMMAND_WAITS_FOR_DATA},
    {"unwatch", 1, "transactions", "Ends all watches", .answer = multi_unwatch, .traits = FAST},

    {"subscribe",    -2, "pubsub", "Listens to channels",       SUBSCRIBES},
    {"psubscribe",   -2, "pubsub", "Listens to the channels that match", SUBSCRIBES, .options = OPTION_ON_PATTERNS},
    {"ssubscribe",   -2, "pubsub", "Listens to shard channels", SUBSCRIBES, .options = OPTION_ON_SHARD_CHANNELS},
    {"unsubscribe",  -1, "pubsub", "Undoes SUBSCRIBE",          UNSUBSCRIBES, .options = OPTION_SUBTRACTS},
    {"punsubscribe", -1, "pubsub", "Undoes PSUBSCRIBE",         UNSUBSCRIBES, .options = OPTION_SUBTRACTS | OPTION_ON_PATTERNS},
    {"sunsubscribe", -1, "pubsub", "Undoes SSUBSCRIBE",         UNSUBSCRIBES, .options = OPTION_SUBTRACTS | OPTION_ON_SHARD_CHANNELS},

    {"reset",   1, "connection", "Makes the connection as new", .issue = subscribing_reset,
        .traits = FAST | COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_QUEUED | COMMAND_SUITS_SUBSCRIBERS},
    {"ping",   -1, "connection", "Answers PONG, or its argument",
        .answer = greeting_ping, .traits = FAST | COMMAND_ECHOES | COMMAND_WAITS_FOR_DATA | COMMAND_SUITS_SUBSCRIBERS},
    {"echo",    2, "connection", "Answers its argument", .answer = greeting_echo, .traits = FAST | COMMAND_ECHOES},
    {"hello",  -1, "connection", "Picks the protocol, and may log in",
        .issue = greeting_issue_hello,
        .traits = COMMAND_HAS_SECRETS | FAST | COMMAND_NEEDS_NO_PASSWORD | NOT_IN_MULTI},
    {"auth",   -2, "connection", "Logs in",
        .issue = greeting_issue_auth,
        .traits = COMMAND_HAS_SECRETS | FAST | COMMAND_NEEDS_NO_PASSWORD | NOT_IN_MULTI},
    {"quit",   -1, "connection", "Closes the connection",
        .answer = greeting_quit, .traits = FAST | COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_QUEUED | COMMAND_SUITS_SUBSCRIBERS},
    {"select",  2, "connection", "Picks a database", .answer = greeting_select, .traits = FAST},
    {"readonly",  1, "cluster", "Lets the connection read from a backup", .answer = replication_readonly, .traits = FAST},
    {"readwrite", 1, "cluster", "Undoes READONLY", .answer = replication_readwrite, .traits = FAST},
    {"role",    1, "server", "Says whether the node is a primary", .answer = replication_role, .traits = FAST | ADMIN},
    {"wait",    3, "generic", "Counts the backups that have the connection's writes",
        .answer = replication_count_copies, .issue = replication_wait},
    {"sentinel", -2, "server", "Commands to find the primary", .subcommands = sentinel_subcommands},
    {"cluster", -2, "cluster", "Commands to find the slots", .subcommands = cluster_subcommands},
    {"client", -2, "connection", "Commands about the connection", .subcommands = client_subcommands},
    {"time",    1, "server", "Gives the node's clock", .answer = info_time, .traits = FAST},
    {"info",   -1, "server", "Describes the node", .answer = info_report, .traits = COMMAND_IS_DANGEROUS | BARRIER},
    {"save",    1, "server", "Makes a checkpoint", .issue = saving_save,
        .traits = ADMIN | NOT_IN_MULTI | COMMAND_WAITS_FOR_DATA},
    {"bgsave", -1, "server", "Starts a checkpoint", .issue = saving_bgsave,
        .traits = ADMIN | NOT_IN_MULTI | COMMAND_WAITS_FOR_DATA},
    {"lastsave", 1, "server", "Says when the last checkpoint ended", .answer = saving_lastsave, .traits = ADMIN | FAST},
    {"monitor", 1, "server", "Shows each command as it comes", .issue = subscribing_monitor, .traits = ADMIN | NOT_IN_MULTI},
    {"slowlog", -2, "server", "Commands about slow commands", .subcommands = slowlog_subcommands},
    {"latency", -2, "server", "Commands about slow events", .subcommands = latency_subcommands},
    {"acl",    -2, "server", "Commands about users", .subcommands = acl_subcommands},
    {"script", -2, "scripting", "Commands about scripts", .subcommands = script_subcommands},
    {"config", -2, "server", "Commands about settings", .subcommands = config_subcommands},
    {"command", -1, "server", "Describes the commands", .answer = catalog_info, .subcommands = command_subcommands},
    {.name = ""},
};
/* clang-format on */
