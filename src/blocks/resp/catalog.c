#include "blocks/resp/catalog.h"

#include <stdio.h>

#include "blocks/resp/reply.h"

static size_t count_of(const struct command *commands)
{
    size_t count = 0;
    while (commands && commands[count].name[0])
        count++;
    return count;
}

/* The arguments after the subcommand, if there is one. */
static struct bytes operands_of(const struct call *call)
{
    return resp_request_after(&call->request, call->request.count > 1);
}

/* Takes "get" or "client|id". */
static const struct command *find_by_full_name(struct bytes name)
{
    const uint8_t *bar = memchr(name.data, '|', name.length);
    size_t length = bar ? (size_t)(bar - name.data) : name.length;
    const struct command *command = command_find(bytes_of(name.data, length));
    return command && bar ? command_find_subcommand(command, bytes_of(bar + 1, name.length - length - 1))
                          : command;
}

int catalog_count(struct call *call, struct buffer *reply)
{
    (void)call;
    return reply_integer(reply, (int64_t)count_of(COMMANDS));
}

int catalog_list(struct call *call, struct buffer *reply)
{
    (void)call;
    reply_array(reply, count_of(COMMANDS));
    for (const struct command *command = COMMANDS; command->name[0]; command++)
        reply_string(reply, command->name);
    return BATON_OK;
}

static void write_flags(const struct command *command, enum dialect dialect, struct buffer *reply)
{
    const char *flag = NULL;
    if (command->flags & COMMAND_NEEDS_NO_PASSWORD)
        flag = "no_auth";
    else if (!command->answer && !command->subcommands)
        flag = command_writes(command) ? "write" : "readonly";
    reply_set(reply, dialect, flag != NULL);
    if (flag)
        reply_status(reply, flag);
}

static void write_info(const struct command *command, enum dialect dialect, struct buffer *reply)
{
    enum { ELEMENTS = 10, EMPTY_SETS = 3 /* ACL categories, tips and key specifications */ };
    reply_array(reply, ELEMENTS);
    reply_string(reply, command->name);
    reply_integer(reply, command->arity);
    write_flags(command, dialect, reply);
    reply_integer(reply, command->keys.first);
    reply_integer(reply, command->keys.last);
    reply_integer(reply, command->keys.step);
    for (int i = 0; i < EMPTY_SETS; i++)
        reply_set(reply, dialect, 0);

    size_t subcommand_count = count_of(command->subcommands);
    reply_array(reply, subcommand_count);
    for (size_t i = 0; i < subcommand_count; i++)
        write_info(&command->subcommands[i], dialect, reply);
}

int catalog_info(struct call *call, struct buffer *reply)
{
    struct bytes names = operands_of(call), name;
    reply_array(reply, names.length ? call->request.count - 2 : count_of(COMMANDS));
    for (const struct command *command = COMMANDS; names.length == 0 && command->name[0]; command++)
        write_info(command, call_dialect(call), reply);

    while (resp_arguments_next(&names, &name)) {
        const struct command *command = find_by_full_name(name);
        if (command)
            write_info(command, call_dialect(call), reply);
        else
            reply_null(reply, call_dialect(call));
    }
    return BATON_OK;
}

static void write_docs(const struct command *command, enum dialect dialect, struct buffer *reply)
{
    reply_string(reply, command->name);
    reply_map(reply, dialect, command->subcommands ? 3 : 2);
    reply_string(reply, "summary");
    reply_string(reply, command->summary);
    reply_string(reply, "group");
    reply_string(reply, command->group);
    if (!command->subcommands)
        return;
    reply_string(reply, "subcommands");
    reply_map(reply, dialect, count_of(command->subcommands));
    for (const struct command *each = command->subcommands; each->name[0]; each++)
        write_docs(each, dialect, reply);
}

int catalog_docs(struct call *call, struct buffer *reply)
{
    struct bytes names = operands_of(call), name;
    size_t count = names.length ? 0 : count_of(COMMANDS);
    for (struct bytes rest = names; resp_arguments_next(&rest, &name);)
        count += find_by_full_name(name) != NULL;

    reply_map(reply, call_dialect(call), count);
    for (const struct command *command = COMMANDS; names.length == 0 && command->name[0]; command++)
        write_docs(command, call_dialect(call), reply);
    while (resp_arguments_next(&names, &name))
        if (find_by_full_name(name))
            write_docs(find_by_full_name(name), call_dialect(call), reply);
    return BATON_OK;
}

int catalog_getkeys(struct call *call, struct buffer *reply)
{
    const struct command *command = command_find(call->request.leading[2]);
    if (!command)
        return reply_error(reply, "ERR Invalid command specified");
    if (command->keys.first == 0)
        return reply_error(reply, "ERR The command has no key arguments");
    if (!command_takes(command, call->request.count - 2))
        return reply_error(reply, "ERR Invalid number of arguments specified for command");

    struct bytes arguments = resp_request_after(&call->request, 2), key, values;
    size_t count = 0;
    for (struct bytes rest = arguments; command_next_key(command, &rest, &key, &values);)
        count++;
    reply_array(reply, count);
    while (command_next_key(command, &arguments, &key, &values))
        reply_bulk(reply, key);
    return BATON_OK;
}

int catalog_help(struct call *call, struct buffer *reply)
{
    const struct command *subcommands = command_find(call->request.leading[0])->subcommands;
    reply_array(reply, count_of(subcommands));
    for (const struct command *each = subcommands; each->name[0]; each++) {
        char line[128];
        snprintf(line, sizeof line, "%s: %s", strchr(each->name, '|') + 1, each->summary);
        reply_status(reply, line);
    }
    return BATON_OK;
}
