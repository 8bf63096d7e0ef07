#include "blocks/recv/session_commands.h"

#include "blocks/recv/catalog.h"
#include "blocks/recv/clients.h"
#include "blocks/recv/config_commands.h"
#include "blocks/recv/greeting.h"
#include "blocks/recv/info.h"
#include "blocks/recv/multi.h"
#include "blocks/recv/saving.h"
#include "blocks/recv/subscribing.h"
#include "script/script_commands.h"

#define SUBSCRIBES              \
    .issue = subscribing_issue, \
    .traits = COMMAND_SUITS_SUBSCRIBERS | COMMAND_IS_NEVER_IN_MULTI | COMMAND_PASSES_OPERANDS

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
    {"client|list",   -2, "connection", "Describes all connections",     .issue = clients_list, .traits = COMMAND_IS_NEVER_IN_MULTI},
    {"client|help",    2, "connection", "Lists the subcommands",         .answer = catalog_help},
    {.name = ""},
};

static const struct command config_subcommands[] = {
    {"config|get", -3, "server", "Gives the settings that match", .answer = config_commands_get},
    {"config|set", -4, "server", "Changes settings", .issue = config_commands_set,
        .traits = COMMAND_IS_NEVER_IN_MULTI | COMMAND_PASSES_OPERANDS},
    {"config|help", 2, "server", "Lists the subcommands",         .answer = catalog_help},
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
        .answer = multi_begin, .traits = COMMAND_IS_NEVER_QUEUED},
    {"exec",    1, "transactions", "Runs the queued commands at one moment",
        .issue = multi_exec, .traits = COMMAND_IS_NEVER_QUEUED | COMMAND_IS_EXEC | COMMAND_WAITS_FOR_DATA},
    {"discard", 1, "transactions", "Drops the queued commands",
        .answer = multi_discard, .traits = COMMAND_IS_NEVER_QUEUED},
    {"watch",  -2, "transactions", "Makes EXEC fail if one of the keys changes",
        .keys = {.first = 1, .last = -1, .step = 1}, .issue = multi_watch,
        .traits = COMMAND_IS_NEVER_QUEUED | COMMAND_WAITS_FOR_DATA},
    {"unwatch", 1, "transactions", "Ends all watches", .answer = multi_unwatch},

    {"subscribe",    -2, "pubsub", "Listens to channels",       SUBSCRIBES},
    {"psubscribe",   -2, "pubsub", "Listens to the channels that match", SUBSCRIBES, .options = OPTION_ON_PATTERNS},
    {"ssubscribe",   -2, "pubsub", "Listens to shard channels", SUBSCRIBES, .options = OPTION_ON_SHARD_CHANNELS},
    {"unsubscribe",  -1, "pubsub", "Undoes SUBSCRIBE",          SUBSCRIBES, .options = OPTION_SUBTRACTS},
    {"punsubscribe", -1, "pubsub", "Undoes PSUBSCRIBE",         SUBSCRIBES, .options = OPTION_SUBTRACTS | OPTION_ON_PATTERNS},
    {"sunsubscribe", -1, "pubsub", "Undoes SSUBSCRIBE",         SUBSCRIBES, .options = OPTION_SUBTRACTS | OPTION_ON_SHARD_CHANNELS},

    {"reset",   1, "connection", "Makes the connection as new", .issue = subscribing_reset,
        .traits = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_QUEUED | COMMAND_SUITS_SUBSCRIBERS},
    {"ping",   -1, "connection", "Answers PONG, or its argument",
        .answer = greeting_ping, .traits = COMMAND_ECHOES | COMMAND_WAITS_FOR_DATA | COMMAND_SUITS_SUBSCRIBERS},
    {"echo",    2, "connection", "Answers its argument", .answer = greeting_echo, .traits = COMMAND_ECHOES},
    {"hello",  -1, "connection", "Picks the protocol, and may log in",
        .answer = greeting_hello, .issue = greeting_hello_in_turn,
        .traits = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_IN_MULTI},
    {"auth",   -2, "connection", "Logs in",
        .answer = greeting_auth, .issue = greeting_auth_in_turn,
        .traits = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_IN_MULTI},
    {"quit",   -1, "connection", "Closes the connection",
        .answer = greeting_quit, .traits = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_QUEUED | COMMAND_SUITS_SUBSCRIBERS},
    {"select",  2, "connection", "Picks a database", .answer = greeting_select},
    {"readonly",  1, "cluster", "Says that the node is in no cluster", .answer = greeting_choose_replica_reads},
    {"readwrite", 1, "cluster", "Says that the node is in no cluster", .answer = greeting_choose_replica_reads},
    {"client", -2, "connection", "Commands about the connection", .subcommands = client_subcommands},
    {"time",    1, "server", "Gives the node's clock", .answer = info_time},
    {"info",   -1, "server", "Describes the node", .answer = info_report, .traits = COMMAND_IS_A_BARRIER},
    {"save",    1, "server", "Makes a checkpoint", .issue = saving_save,
        .traits = COMMAND_IS_NEVER_IN_MULTI | COMMAND_WAITS_FOR_DATA},
    {"bgsave", -1, "server", "Starts a checkpoint", .issue = saving_bgsave,
        .traits = COMMAND_IS_NEVER_IN_MULTI | COMMAND_WAITS_FOR_DATA},
    {"lastsave", 1, "server", "Says when the last checkpoint ended", .answer = saving_lastsave},
    {"script", -2, "scripting", "Commands about scripts", .subcommands = script_subcommands},
    {"config", -2, "server", "Commands about settings", .subcommands = config_subcommands},
    {"command", -1, "server", "Describes the commands", .answer = catalog_info, .subcommands = command_subcommands},
    {.name = ""},
};
/* clang-format on */
