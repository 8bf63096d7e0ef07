/* ACL, as far as it only reports: users are changed in UsersFile. */
#include "blocks/recv/session_commands.h"

#include "commands/categories.h"
#include "commands/user_rules.h"

int acl_commands_whoami(struct session_call *call, struct buffer *reply)
{
    return reply_string(reply, call->connection->user->name);
}

int acl_commands_users(struct session_call *call, struct buffer *reply)
{
    const struct users *users = call->recv->pipeline->users;
    reply_array(reply, users->count);
    for (size_t i = 0; i < users->count; i++)
        reply_string(reply, users->list[i].name);
    return BATON_OK;
}

int acl_commands_list(struct session_call *call, struct buffer *reply)
{
    const struct users *users = call->recv->pipeline->users;
    reply_array(reply, users->count);
    for (size_t i = 0; i < users->count; i++) {
        struct buffer line = {0};
        user_rules_describe(&users->list[i], &line);
        reply_bulk(reply, buffer_bytes(&line));
        reply->failed |= line.failed;
        buffer_free(&line);
    }
    return BATON_OK;
}

static int list_categories(struct buffer *reply)
{
    size_t count = 0;
    while (CATEGORIES[count])
        count++;
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++)
        reply_string(reply, CATEGORIES[i]);
    return BATON_OK;
}

static int list_commands(const char *category, struct buffer *reply)
{
    const struct command *members[COMMAND_NUMBERS_MAX], *command;
    size_t count = 0;
    for (unsigned number = 0; (command = command_index_numbered(number)); number++)
        if (command_is_in_category(command, category))
            members[count++] = command;
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++)
        reply_string(reply, members[i]->name);
    return BATON_OK;
}

int acl_commands_cat(struct session_call *call, struct buffer *reply)
{
    if (call->request.count != 3)
        return call->request.count == 2 ? list_categories(reply)
                                        : reply_wrong_arity(reply, call->command->name);
    for (const char *const *category = CATEGORIES; *category; category++)
        if (resp_argument_is(call->request.leading[2], *category))
            return list_commands(*category, reply);
    return reply_error(reply, "ERR Unknown category '%.*s'", REPLY_QUOTE(call->request.leading[2]));
}
