/* Redis's commands that give a value another name: RENAME, MOVE and COPY. */
#include "commands/access.h"
#include "commands/databases.h"
#include "commands/families.h"
#include "protocol/resp_reply.h"

#define SAME_OBJECTS "ERR source and destination objects are the same"

static int move(struct access *source, struct access *target, const char *source_event,
                const char *target_event)
{
    access_refresh(source);
    int status = access_announce_if_done(source, access_rename(source, target), EVENT_GENERIC, source_event);
    return access_announce_if_done(target, status, EVENT_GENERIC, target_event);
}

int key_moves_rename(struct access *access, const struct call *call, struct buffer *reply)
{
    if (!access->row)
        return reply_error(reply, REPLY_NO_SUCH_KEY);
    bool keeps_target = call->command->options & OPTION_IF_ABSENT;
    struct access target;
    access_open_key(&target, access->keyspace, call_database(call), resp_arguments_last(call->arguments));
    bool moves = target.row != access->row && !(keeps_target && target.row);
    if (keeps_target)
        reply_integer(reply, moves);
    else
        reply_ok(reply);
    return moves ? move(access, &target, "rename_from", "rename_to") : BATON_OK;
}

int key_moves_move(struct access *access, const struct call *call, struct buffer *reply)
{
    unsigned database;
    if (access->keyspace->store->is_sharded)
        return reply_error(reply, "ERR MOVE is not allowed in cluster mode");
    const char *error = databases_parse(resp_arguments_last(call->arguments), &database);
    if (error || database == call_database(call))
        return reply_error(reply, "%s", error ? error : SAME_OBJECTS);
    struct access target;
    access_open_key(&target, access->keyspace, database, access->key);
    bool moves = access->row && !target.row;
    reply_integer(reply, moves);
    return moves ? move(access, &target, "move_from", "move_to") : BATON_OK;
}

int key_moves_copy(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments, key = resp_arguments_take(&arguments);
    unsigned database = call_database(call);
    bool replaces = false;
    for (struct bytes word, number; resp_arguments_next(&arguments, &word);) {
        const char *error = NULL;
        if (resp_argument_is(word, "replace"))
            replaces = true;
        else if (resp_argument_is(word, "db") && resp_arguments_next(&arguments, &number))
            error = databases_parse(number, &database);
        else
            error = REPLY_SYNTAX_ERROR;
        if (error)
            return reply_error(reply, "%s", error);
    }
    if (database && access->keyspace->store->is_sharded)
        return reply_error(reply, "ERR Copying to another database is not allowed in cluster mode");
    if (database == call_database(call) && bytes_equal(key, access->key))
        return reply_error(reply, SAME_OBJECTS);
    access_announce_read(access);
    struct access target;
    access_open_key(&target, access->keyspace, database, key);
    bool copies = access->row && (replaces || !target.row);
    reply_integer(reply, copies);
    return copies
               ? access_announce_if_done(&target, access_copy(access->row, &target), EVENT_GENERIC, "copy_to")
               : BATON_OK;
}
