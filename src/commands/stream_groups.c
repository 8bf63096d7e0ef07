/* XGROUP's subcommands, which make, move and drop a stream's groups and consumers. */
#include "commands/families.h"
#include "commands/stream_edit.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

enum form { TAKES_POSITION = 1 << 0, CREATES = 1 << 1, NEEDS_GROUP = 1 << 2 };

struct target {
    struct access access;
    struct stream_group *group; /* NULL if there is none */
    struct bytes subcommand, name;
    struct bytes operand; /* an id, or a consumer */
    int64_t entries_read;
    bool makes_stream;
};

typedef int target_function(struct target *target, const struct call *call, struct buffer *reply);

static bool parse_options(struct target *target, struct bytes rest, unsigned form, struct buffer *reply)
{
    for (struct bytes word; resp_arguments_next(&rest, &word);) {
        if ((form & CREATES) && resp_argument_is(word, "mkstream")) {
            target->makes_stream = true;
        } else if ((form & TAKES_POSITION) && rest.length > 0 && resp_argument_is(word, "entriesread")) {
            if (!stream_syntax_integer(resp_arguments_take(&rest), &target->entries_read, reply))
                return false;
            if (target->entries_read < STREAM_UNKNOWN)
                return stream_syntax_refuse(reply, "value for ENTRIESREAD must be positive or -1");
        } else {
            command_refuse_subcommand(reply, "XGROUP", target->subcommand);
            return false;
        }
    }
    return true;
}

static int run(struct keyspace *keyspace, const struct call *call, unsigned form, target_function *function,
               struct buffer *reply)
{
    struct bytes rest = call->arguments;
    struct target target = {.subcommand = resp_arguments_take(&rest), .entries_read = STREAM_UNKNOWN};
    struct bytes key = resp_arguments_take(&rest);
    target.name = resp_arguments_take(&rest);
    resp_arguments_next(&rest, &target.operand);
    if (!parse_options(&target, rest, form, reply))
        return BATON_OK;

    access_open_key(&target.access, keyspace, call_database(call), key);
    if (access_holds_other_than(&target.access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!target.access.row && !target.makes_stream)
        return reply_error(reply,
                           "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you "
                           "may want to use the MKSTREAM option to create an empty stream automatically.");
    target.group = stream_find_group(stream_of(target.access.row), target.name);
    if (!target.group && (form & NEEDS_GROUP))
        return stream_reply_no_group(reply, key, target.name);
    int status = function(&target, call, reply);
    access_close(&target.access);
    return status;
}

static bool parse_position(const struct target *target, unsigned id_form, struct stream_position *position,
                           struct buffer *reply)
{
    const struct stream *stream = stream_of(target->access.row);
    *position =
        (struct stream_position){stream ? stream->counters.last_id : STREAM_ID_MIN, target->entries_read};
    return stream_syntax_is(target->operand, '$') ||
           stream_syntax_id(target->operand, id_form, &position->last_id, reply);
}

static int create(struct target *target, const struct call *call, struct buffer *reply)
{
    enum { ARGUMENTS_MAX = 7 };
    struct access *access = &target->access;
    struct stream_position position;
    if (call->count > ARGUMENTS_MAX)
        return command_refuse_subcommand(reply, "XGROUP", target->subcommand);
    if (!parse_position(target, STREAM_ID_PLAIN, &position, reply) ||
        !stream_syntax_name(target->name, "group", reply))
        return BATON_OK;
    if (target->group)
        return reply_error(reply, "BUSYGROUP Consumer Group name already exists");

    int status = access_begin_changes(access, sizeof(struct stream_group) + target->name.length);
    if (status != BATON_OK)
        return status;
    if (!access->row)
        stream_edit_create(access);
    stream_edit_set_group(access, target->name, position);
    access_end_changes(access);
    access_announce(access, EVENT_STREAM, "xgroup-create");
    return reply_ok(reply);
}

static int set_id(struct target *target, const struct call *call, struct buffer *reply)
{
    enum { ARGUMENTS_MAX = 6 };
    struct stream_position position;
    if (call->count > ARGUMENTS_MAX)
        return command_refuse_subcommand(reply, "XGROUP", target->subcommand);
    if (!parse_position(target, STREAM_ID_OR_EXTREME, &position, reply))
        return BATON_OK;
    stream_edit_set_group(&target->access, target->name, position);
    access_announce(&target->access, EVENT_STREAM, "xgroup-setid");
    return reply_ok(reply);
}

static int destroy(struct target *target, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (!target->group)
        return reply_integer(reply, 0);
    stream_edit_apply(&target->access, stream_change(STREAM_DROP_GROUP, target->name, bytes_of(NULL, 0)));
    access_announce(&target->access, EVENT_STREAM, "xgroup-destroy");
    return reply_integer(reply, 1);
}

static int create_consumer(struct target *target, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (!stream_syntax_name(target->operand, "consumer", reply))
        return BATON_OK;
    if (stream_group_find_consumer(target->group, target->operand))
        return reply_integer(reply, 0);
    stream_edit_create_consumer(&target->access, target->name, target->operand);
    return reply_integer(reply, 1);
}

static int delete_consumer(struct target *target, const struct call *call, struct buffer *reply)
{
    (void)call;
    const struct stream_consumer *consumer = stream_group_find_consumer(target->group, target->operand);
    if (!consumer)
        return reply_integer(reply, 0);
    int64_t pending_count = (int64_t)consumer->pending_count;
    stream_edit_apply(&target->access, stream_change(STREAM_DROP_CONSUMER, target->name, target->operand));
    access_announce(&target->access, EVENT_STREAM, "xgroup-delconsumer");
    return reply_integer(reply, pending_count);
}

int streams_xgroup_create(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, CREATES | TAKES_POSITION, create, reply);
}

int streams_xgroup_setid(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, NEEDS_GROUP | TAKES_POSITION, set_id, reply);
}

int streams_xgroup_destroy(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, 0, destroy, reply);
}

int streams_xgroup_createconsumer(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, NEEDS_GROUP, create_consumer, reply);
}

int streams_xgroup_delconsumer(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, NEEDS_GROUP, delete_consumer, reply);
}
