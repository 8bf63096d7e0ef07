#include "commands/categories.h"

const char *const CATEGORIES[] = {
    "keyspace",    "read",      "write",  "set",         "sortedset", "list",     "hash",      "string",
    "stream",      "pubsub",    "admin",  "fast",        "slow",      "blocking", "dangerous", "connection",
    "transaction", "scripting", "bitmap", "hyperloglog", "geo",       NULL};

static bool is(const char *name, const char *other)
{
    return strcmp(name, other) == 0;
}

static const char *category_of_group(const struct command *command)
{
    static const char *const renamed[][2] = {
        {"generic", "keyspace"}, {"sorted-set", "sortedset"}, {"transactions", "transaction"}};
    if (is(command->name, "wait") || is(command->name, "readonly") || is(command->name, "readwrite"))
        return "connection";
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (is(command->group, renamed[i][0]))
            return renamed[i][1];
    if (is(command->group, "server") && (command->traits & COMMAND_ON_ALL_PARTITIONS))
        return "keyspace";
    return strncmp(command->name, "command", strlen("command")) == 0 ? "connection" : command->group;
}

/* What a script may do is checked for each of its commands. */
static bool is_on_data(const struct command *command)
{
    return command->run && !is(command->group, "scripting") &&
           (command_has_keys(command) || (command->traits & COMMAND_ON_ALL_PARTITIONS));
}

bool command_is_in_category(const struct command *command, const char *category)
{
    unsigned traits = command->traits;
    if (is(category, "read") || is(category, "write"))
        return is_on_data(command) && is(category, traits & COMMAND_WRITES ? "write" : "read");
    if (is(category, "fast") || is(category, "slow"))
        return is(category, traits & COMMAND_IS_FAST ? "fast" : "slow");
    if (is(category, "admin"))
        return traits & COMMAND_IS_ADMIN;
    if (is(category, "dangerous"))
        return traits & (COMMAND_IS_ADMIN | COMMAND_IS_DANGEROUS);
    if (is(category, "blocking"))
        return command->blocking;
    return (command->run || command->answer || command->issue) && is(category, category_of_group(command));
}
