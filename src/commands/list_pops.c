/* Redis's commands that take elements from the end of a list, and those among them that block. */
#include "commands/blocking.h"
#include "commands/families.h"
#include "commands/list_edit.h"
#include "commands/multi_pop.h"
#include "protocol/resp_reply.h"

const struct blocking LIST_POP_BLOCKING = {blocking_timeout_is_last, .kind = ROW_LIST};
const struct blocking LIST_MPOP_BLOCKING = {blocking_timeout_is_first, .kind = ROW_LIST};
const struct blocking LIST_MOVE_BLOCKING = {blocking_timeout_is_last, ROW_LIST, .is_on_first_key = true};

static enum list_end end_of(const struct call *call)
{
    return call->command->options & OPTION_AT_TAIL ? LIST_TAIL_END : LIST_HEAD_END;
}

static bool parse_end(struct bytes word, enum list_end *end)
{
    *end = resp_argument_is(word, "left") ? LIST_HEAD_END : LIST_TAIL_END;
    return *end == LIST_HEAD_END || resp_argument_is(word, "right");
}

static void drop(struct access *access, enum list_end end, size_t count)
{
    list_edit_drop(access, end, count);
    access_announce_removal(access, EVENT_LIST, end == LIST_HEAD_END ? "lpop" : "rpop");
}

/* Appends that many elements, which the list has. */
static int pop(struct access *access, enum list_end end, size_t count, struct buffer *reply)
{
    int status = count ? list_edit_claim_drop(access, count) : BATON_OK;
    if (count == 0 || status != BATON_OK)
        return status;
    struct list_reader reader;
    list_reader_start(&reader, access->row, end, 0);
    for (size_t i = 0; i < count && !keyspace_reply_is_lost(access->keyspace, reply); i++)
        reply_bulk(reply, list_reader_take(&reader));
    drop(access, end, count);
    return BATON_OK;
}

static int pop_as_array(struct access *access, enum list_end end, size_t count, struct buffer *reply)
{
    count = MIN(count, list_count(access->row));
    reply_array(reply, count);
    return pop(access, end, count, reply);
}

int list_pops_pop(struct access *access, const struct call *call, struct buffer *reply)
{
    int64_t count = 1;
    if (call->count > 1)
        return reply_wrong_arity(reply, call->command->name);
    if (call->count == 1 && (!resp_number_parse(resp_arguments_last(call->arguments), &count) || count < 0))
        return reply_error(reply, REPLY_NOT_POSITIVE);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    if (list_count(access->row) == 0)
        return call->count ? reply_null_array(reply, call->version) : reply_null(reply, call->version);
    return call->count ? pop_as_array(access, end_of(call), (size_t)count, reply)
                       : pop(access, end_of(call), 1, reply);
}

int list_pops_blocking_pop(struct access *access, const struct call *call, struct buffer *reply)
{
    int status = multi_pop_find_by_last_timeout(access, call, ROW_LIST, reply);
    if (status != MULTI_POP_FOUND)
        return status;
    reply_array(reply, 2);
    reply_bulk(reply, access->key);
    return pop(access, end_of(call), MIN(list_count(access->row), 1), reply);
}

int list_pops_mpop(struct access *access, const struct call *call, struct buffer *reply)
{
    struct multi_pop request = {.kind = ROW_LIST, .ends = {"left", "right"}};
    int status = multi_pop_find(access, call, &request, reply);
    if (status != MULTI_POP_FOUND)
        return status;
    reply_array(reply, 2);
    reply_bulk(reply, access->key);
    return pop_as_array(access, request.end == 0 ? LIST_HEAD_END : LIST_TAIL_END, request.count, reply);
}

/* The push comes first, since it may be refused. */
static int move(struct access *source, enum list_end from, struct access *target, enum list_end to,
                struct buffer *reply)
{
    struct list_reader reader;
    list_reader_start(&reader, source->row, from, 0);
    struct bytes element = list_reader_take(&reader);
    struct buffer run = {0};
    int status = element_run_append(&run, element) ? list_edit_claim_drop(source, 1) : BATON_DATA_MEMORY_FULL;
    reply_bulk(reply, element);
    if (status == BATON_OK)
        status = keyspace_claim_redo(target->keyspace, target->cursor.partition, run.length, REDO_FOR_DATA);
    if (status == BATON_OK)
        status = list_edit_push(target, to, buffer_bytes(&run));
    buffer_free(&run);
    if (status != BATON_OK)
        return status;
    access_announce(target, EVENT_LIST, to == LIST_HEAD_END ? "lpush" : "rpush");
    access_refresh(source);
    drop(source, from, 1);
    return BATON_OK;
}

/* Without their ends, these are RPOPLPUSH and BRPOPLPUSH. */
int list_pops_move(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments, target_key = resp_arguments_take(&arguments);
    enum list_end from = LIST_TAIL_END, to = LIST_HEAD_END;
    if (call->count > 2 && !(parse_end(resp_arguments_take(&arguments), &from) &&
                             parse_end(resp_arguments_take(&arguments), &to)))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    const char *error = call->command->blocking
                            ? blocking_parse_seconds(resp_arguments_take(&arguments), &(int64_t){0})
                            : NULL;
    if (error)
        return reply_error(reply, "%s", error);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    if (list_count(access->row) == 0) {
        reply_null(reply, call->version);
        return call->command->blocking ? COMMAND_BLOCKS : BATON_OK;
    }
    if (bytes_equal(target_key, access->key))
        return move(access, from, access, to, reply);
    struct access target;
    access_open_key(&target, access->keyspace, call_database(call), target_key);
    return access_holds_other_than(&target, ROW_LIST) ? BATON_WRONG_TYPE
                                                      : move(access, from, &target, to, reply);
}
