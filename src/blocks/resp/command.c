#include "blocks/resp/command.h"

#include <endian.h>

#include "blocks/resp/catalog.h"
#include "blocks/resp/greeting.h"
#include "blocks/resp/info.h"
#include "blocks/resp/multi.h"
#include "blocks/resp/planner.h"

#define ON_KEY(name) .keys = {1, 1, 1}, .operation = OP_##name
#define ON_KEYS(name, last, step, planner) .keys = {1, last, step}, .operation = OP_##name, .plan = planner
#define ON_KEYSPACE(name, planner) .operation = OP_##name, .plan = planner

/* clang-format off */
static const struct command client_subcommands[] = {
    {"client|id",      2, "connection", "Gives the connection's number", .answer = greeting_client_id},
    {"client|setname", 3, "connection", "Names the connection",          .answer = greeting_client_setname},
    {"client|getname", 2, "connection", "Gives the connection's name",   .answer = greeting_client_getname},
    {"client|setinfo", 4, "connection", "Accepts a library's name or version", .answer = greeting_client_setinfo},
    {"client|help",    2, "connection", "Lists the subcommands",         .answer = catalog_help},
    {.name = ""},
};

static const struct command config_subcommands[] = {
    {"config|get", -3, "server", "Gives the settings that match", .answer = info_config_get},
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

/* The search is in this order, so the busiest come first. */
const struct command COMMANDS[] = {
    {"get",     2, "string", "Reads a string",                         ON_KEY(GET)},
    {"set",    -3, "string", "Writes a string",                        ON_KEY(SET)},
    {"mget",   -2, "string", "Reads strings at one moment",            ON_KEYS(MGET, -1, 1, planner_mget)},
    {"mset",   -3, "string", "Writes strings at one moment",           ON_KEYS(MSET, -1, 2, planner_mset)},
    {"incr",    2, "string", "Adds 1 to a number",                     ON_KEY(INCREMENT)},
    {"incrby",  3, "string", "Adds to a number",                       ON_KEY(INCREMENT)},
    {"decr",    2, "string", "Subtracts 1 from a number",              ON_KEY(INCREMENT), RESP_SUBTRACTS},
    {"decrby",  3, "string", "Subtracts from a number",                ON_KEY(INCREMENT), RESP_SUBTRACTS},
    {"setex",   4, "string", "Writes a string that lasts for seconds", ON_KEY(SETEX)},
    {"psetex",  4, "string", "Writes a string that lasts for ms",      ON_KEY(SETEX), RESP_TIME_IN_MS},
    {"setnx",   3, "string", "Writes a string if the key is absent",   ON_KEY(SETNX)},
    {"msetnx", -3, "string", "Writes strings if all keys are absent",  ON_KEYS(MSET, -1, 2, planner_msetnx)},
    {"getset",  3, "string", "Reads a string and replaces it",         ON_KEY(GETSET)},
    {"getex",  -2, "string", "Reads a string and sets its deadline",   ON_KEY(GETEX)},
    {"getdel",  2, "string", "Reads a string and deletes it",          ON_KEY(GETDEL)},
    {"append",  3, "string", "Adds to the end of a string",            ON_KEY(APPEND)},
    {"strlen",  2, "string", "Gives a string's length",                ON_KEY(STRLEN)},

    {"hget",    3, "hash", "Reads a field",                  ON_KEY(HGET)},
    {"hmget",  -3, "hash", "Reads fields",                   ON_KEY(HMGET)},
    {"hset",   -4, "hash", "Writes fields",                  ON_KEY(HSET)},
    {"hmset",  -4, "hash", "Writes fields",                  ON_KEY(HSET), RESP_ANSWERS_OK},
    {"hsetnx",  4, "hash", "Writes a field if it is absent", ON_KEY(HSETNX)},
    {"hincrby", 4, "hash", "Adds to the number in a field",  ON_KEY(HINCRBY)},
    {"hdel",   -3, "hash", "Deletes fields",                 ON_KEY(HDEL)},
    {"hgetall", 2, "hash", "Reads all names and values",     ON_KEY(HGETALL), RESP_WITH_NAMES | RESP_WITH_VALUES},
    {"hkeys",   2, "hash", "Reads all names",                ON_KEY(HGETALL), RESP_WITH_NAMES},
    {"hvals",   2, "hash", "Reads all values",               ON_KEY(HGETALL), RESP_WITH_VALUES},
    {"hlen",    2, "hash", "Counts the fields",              ON_KEY(HLEN)},
    {"hexists", 3, "hash", "Says whether a field is there",  ON_KEY(HEXISTS)},

    {"del",    -2, "generic", "Deletes keys", ON_KEYS(DEL, -1, 1, planner_count), .flags = COMMAND_MAY_GO_ALONE},
    {"unlink", -2, "generic", "Deletes keys", ON_KEYS(DEL, -1, 1, planner_count), .flags = COMMAND_MAY_GO_ALONE},
    {"exists", -2, "generic", "Counts those of the keys that are there",
        ON_KEYS(EXISTS, -1, 1, planner_count), .flags = COMMAND_MAY_GO_ALONE},
    {"type",      2, "generic", "Gives a key's type",          ON_KEY(TYPE)},
    {"rename",    3, "generic", "Moves a value to another key", ON_KEYS(RENAME_TO, 2, 1, planner_rename)},
    {"scan",     -2, "generic", "Lists keys, a page at a time", ON_KEYSPACE(LIST_KEYS, planner_scan)},
    {"keys",      2, "generic", "Lists the keys that match",   ON_KEYSPACE(LIST_KEYS, planner_keys)},
    {"dbsize",    1, "server",  "Counts all keys",             ON_KEYSPACE(COUNT_KEYS, planner_dbsize)},
    {"flushdb",  -1, "server",  "Deletes all keys",            ON_KEYSPACE(FLUSH, planner_flush)},
    {"flushall", -1, "server",  "Deletes all keys",            ON_KEYSPACE(FLUSH, planner_flush)},

    {"expire",    -3, "generic", "Sets a deadline, in seconds from now", ON_KEY(EXPIRE)},
    {"pexpire",   -3, "generic", "Sets a deadline, in ms from now",  ON_KEY(EXPIRE), RESP_TIME_IN_MS},
    {"expireat",  -3, "generic", "Sets a deadline, in Unix seconds", ON_KEY(EXPIRE), RESP_TIME_IS_ABSOLUTE},
    {"pexpireat", -3, "generic", "Sets a deadline, in Unix ms",
        ON_KEY(EXPIRE), RESP_TIME_IS_ABSOLUTE | RESP_TIME_IN_MS},
    {"ttl",         2, "generic", "Gives the seconds that a key has left", ON_KEY(TTL)},
    {"pttl",        2, "generic", "Gives the ms that a key has left",  ON_KEY(TTL), RESP_TIME_IN_MS},
    {"expiretime",  2, "generic", "Gives a deadline, in Unix seconds", ON_KEY(TTL), RESP_TIME_IS_ABSOLUTE},
    {"pexpiretime", 2, "generic", "Gives a deadline, in Unix ms",
        ON_KEY(TTL), RESP_TIME_IS_ABSOLUTE | RESP_TIME_IN_MS},
    {"persist",     2, "generic", "Removes a deadline", ON_KEY(PERSIST)},

    {"multi",   1, "transactions", "Starts to queue commands",
        .answer = multi_begin, .flags = COMMAND_IS_NEVER_QUEUED},
    {"exec",    1, "transactions", "Runs the queued commands at one moment",
        .answer = multi_refuse_exec, .flags = COMMAND_IS_NEVER_QUEUED | COMMAND_IS_EXEC | COMMAND_WAITS_FOR_DATA},
    {"discard", 1, "transactions", "Drops the queued commands",
        .answer = multi_discard, .flags = COMMAND_IS_NEVER_QUEUED},
    {"watch",  -2, "transactions", "Makes EXEC fail if one of the keys changes",
        ON_KEYS(WATCH, -1, 1, multi_plan_watch), .flags = COMMAND_IS_NEVER_QUEUED},
    {"unwatch", 1, "transactions", "Ends all watches", .answer = multi_unwatch},

    {"ping",   -1, "connection", "Answers PONG, or its argument",
        .answer = greeting_ping, .flags = COMMAND_ECHOES | COMMAND_WAITS_FOR_DATA},
    {"echo",    2, "connection", "Answers its argument", .answer = greeting_echo, .flags = COMMAND_ECHOES},
    {"hello",  -1, "connection", "Picks the protocol, and may log in",
        .answer = greeting_hello, .flags = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_IN_MULTI},
    {"auth",   -2, "connection", "Logs in",
        .answer = greeting_auth, .flags = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_IN_MULTI},
    {"quit",   -1, "connection", "Closes the connection",
        .answer = greeting_quit, .flags = COMMAND_NEEDS_NO_PASSWORD | COMMAND_IS_NEVER_QUEUED},
    {"select",  2, "connection", "Picks database 0, the only one", .answer = greeting_select},
    {"client", -2, "connection", "Commands about the connection", .subcommands = client_subcommands},
    {"time",    1, "server", "Gives the node's clock", .answer = info_time},
    {"info",   -1, "server", "Describes the node", .answer = info_report, .flags = COMMAND_IS_A_BARRIER},
    {"config", -2, "server", "Commands about settings", .subcommands = config_subcommands},
    {"command", -1, "server", "Describes the commands", .answer = catalog_info, .subcommands = command_subcommands},
    {.name = ""},
};
/* clang-format on */

enum { NAME_BYTES_MIN = 3 };

/* The first eight bytes of a name of three or more, as one number. Setting bit 5 turns only letters into
 * small letters. */
static uint64_t start_in_lower_case(struct bytes name)
{
    uint64_t start = (name.data[0] | name.data[1] << 8 | name.data[2] << 16) | 0x202020;
    for (size_t i = NAME_BYTES_MIN; i < MIN(name.length, sizeof start); i++)
        start |= (uint64_t)(name.data[i] | 0x20) << 8 * i;
    return start;
}

const struct command *command_find(struct bytes name)
{
    if (name.length < NAME_BYTES_MIN)
        return NULL;
    uint64_t wanted = start_in_lower_case(name);

    for (const struct command *command = COMMANDS; command->name[0]; command++) {
        uint64_t start;
        memcpy(&start, command->name, sizeof start);
        if (le64toh(start) == wanted &&
            (name.length < sizeof wanted || resp_argument_is(name, command->name)))
            return command;
    }
    return NULL;
}

const struct command *command_find_subcommand(const struct command *command, struct bytes name)
{
    size_t prefix_length = strlen(command->name) + strlen("|");
    for (const struct command *each = command->subcommands; each && each->name[0]; each++)
        if (resp_argument_is(name, each->name + prefix_length))
            return each;
    return NULL;
}
