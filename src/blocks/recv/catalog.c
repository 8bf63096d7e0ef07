/* COMMAND and the HELP subcommands: the command table, as clients read it. */
#include "blocks/recv/session_commands.h"

#include "commands/categories.h"
#include "commands/command_index.h"

/* The arguments after the subcommand, if there is one. */
static struct bytes operands_of(const struct session_call *call)
{
    return resp_request_after(&call->request, call->request.count > 1);
}

/* Takes "get" or "client|id". */
static const struct command *find_by_full_name(struct bytes name)
{
    const uint8_t *bar = memchr(name.data, '|', name.length);
    size_t length = bar ? (size_t)(bar - name.data) : name.length;
    const struct command *command = command_index_find(bytes_of(name.data, length));
    return command && bar
               ? command_index_find_subcommand(command, bytes_of(bar + 1, name.length - length - 1))
               : command;
}

int catalog_count(struct session_call *call, struct buffer *reply)
{
    (void)call;
    return reply_integer(reply, (int64_t)command_index_count());
}

int catalog_list(struct session_call *call, struct buffer *reply)
{
    (void)call;
    reply_array(reply, command_index_count());
    for (size_t i = 0; i < command_index_count(); i++)
        reply_string(reply, command_index_at(i)->name);
    return BATON_OK;
}

static void write_flags(const struct command *command, enum resp_version version, struct buffer *reply)
{
    const char *flag = NULL;
    if (command->traits & COMMAND_NEEDS_NO_PASSWORD)
        flag = "no_auth";
    else if (strcmp(command->group, "pubsub") == 0)
        flag = "pubsub";
    else if (command->run || command_has_keys(command))
        flag = command->traits & COMMAND_WRITES ? "write" : "readonly";
    /* For these, a cluster's clients ask COMMAND GETKEYS. */
    bool has_movable_keys = command->keys.count_at || *command->keys.keyword;
    reply_set(reply, version, (size_t)(flag != NULL) + has_movable_keys);
    if (flag)
        reply_status(reply, flag);
    if (has_movable_keys)
        reply_status(reply, "movablekeys");
}

static void write_categories(const struct command *command, enum resp_version version, struct buffer *reply)
{
    size_t count = 0;
    for (const char *const *category = CATEGORIES; *category; category++)
        count += command_is_in_category(command, *category);
    reply_set(reply, version, count);
    for (const char *const *category = CATEGORIES; *category; category++)
        if (command_is_in_category(command, *category))
            buffer_printf(reply, "+@%s\r\n", *category);
}

/* Clients find a shard channel's node as they do a key's. */
static struct key_spec routing_keys_of(const struct command *command)
{
    if (strcmp(command->group, "pubsub") != 0 || command_topic_kind(command) != TOPIC_SHARD_CHANNEL ||
        strchr(command->name, '|'))
        return command->keys;
    return (struct key_spec){.first = 1, .last = command->traits & COMMAND_PUBLISHES ? 1 : -1, .step = 1};
}

static void write_info(const struct command *command, enum resp_version version, struct buffer *reply)
{
    enum { ELEMENTS = 10, EMPTY_SETS = 2 /* tips and key specifications */ };
    reply_array(reply, ELEMENTS);
    reply_string(reply, command->name);
    reply_integer(reply, command->arity);
    write_flags(command, version, reply);
    struct key_spec keys = routing_keys_of(command);
    reply_integer(reply, keys.first);
    reply_integer(reply, keys.last);
    reply_integer(reply, keys.step);
    write_categories(command, version, reply);
    for (int i = 0; i < EMPTY_SETS; i++)
        reply_set(reply, version, 0);

    size_t subcommand_count = command_count_subcommands(command);
    reply_array(reply, subcommand_count);
    for (size_t i = 0; i < subcommand_count; i++)
        write_info(&command->subcommands[i], version, reply);
}

int catalog_info(struct session_call *call, struct buffer *reply)
{
    struct bytes names = operands_of(call), name;
    reply_array(reply, names.length ? call->request.count - 2 : command_index_count());
    for (size_t i = 0; names.length == 0 && i < command_index_count(); i++)
        write_info(command_index_at(i), session_version(call), reply);

    while (resp_arguments_next(&names, &name)) {
        const struct command *command = find_by_full_name(name);
        if (command)
            write_info(command, session_version(call), reply);
        else
            reply_null(reply, session_version(call));
    }
    return BATON_OK;
}

static void write_docs(const struct command *command, enum resp_version version, struct buffer *reply)
{
    reply_string(reply, command->name);
    reply_map(reply, version, command->subcommands ? 3 : 2);
    reply_string(reply, "summary");
    reply_string(reply, command->summary);
    reply_string(reply, "group");
    reply_string(reply, command->group);
    if (!command->subcommands)
        return;
    reply_string(reply, "subcommands");
    reply_map(reply, version, command_count_subcommands(command));
    for (const struct command *each = command->subcommands; each->name[0]; each++)
        write_docs(each, version, reply);
}

int catalog_docs(struct session_call *call, struct buffer *reply)
{
    struct bytes names = operands_of(call), name;
    size_t count = names.length ? 0 : command_index_count();
    for (struct bytes rest = names; resp_arguments_next(&rest, &name);)
        count += find_by_full_name(name) != NULL;

    reply_map(reply, session_version(call), count);
    for (size_t i = 0; names.length == 0 && i < command_index_count(); i++)
        write_docs(command_index_at(i), session_version(call), reply);
    while (resp_arguments_next(&names, &name))
        if (find_by_full_name(name))
            write_docs(find_by_full_name(name), session_version(call), reply);
    return BATON_OK;
}

int catalog_getkeys(struct session_call *call, struct buffer *reply)
{
    struct bytes arguments = resp_request_after(&call->request, 2);
    const struct command *command = command_index_resolve(call->request.leading[2], arguments);
    if (!command)
        return reply_error(reply, "ERR Invalid command specified");
    if (!command_has_keys(command))
        return reply_error(reply, "ERR The command has no key arguments");
    if (!command_takes(command, call->request.count - 2))
        return reply_error(reply, "ERR Invalid number of arguments specified for command");

    struct key_walk walk = key_walk_start(command, arguments, call->request.count - 2);
    struct bytes key, values;
    size_t count = 0;
    for (struct key_walk counting = walk; key_walk_next(&counting, &key, &values);)
        count++;
    /* Only a script may have no keys. For any other command, its count of keys or its keyword is wrong. */
    if (count == 0 && !(command->traits & COMMAND_IS_SCRIPT))
        return reply_error(reply, "ERR Invalid arguments specified for command");
    reply_array(reply, count);
    while (key_walk_next(&walk, &key, &values))
        reply_bulk(reply, key);
    return BATON_OK;
}

int catalog_help(struct session_call *call, struct buffer *reply)
{
    return command_write_help(call->command, reply);
}
