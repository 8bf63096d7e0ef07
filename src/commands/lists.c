/* Redis's commands on lists, but for those that pop. */
#include <baton/wire.h>
#include <stdlib.h>

#include "base/memory.h"
#include "commands/families.h"
#include "commands/list_edit.h"
#include "protocol/resp_reply.h"

enum { STACK_RUN_BYTES = 1024 };

/* Of elements: from the first up to the second. */
struct range {
    size_t from, until;
};

struct search {
    int64_t rank, count, compared_max;
    bool has_count;
};

static bool is_too_long(struct bytes element)
{
    return element.length > BATON_VALUE_BYTES_MAX - 2 * ELEMENT_LONG_FRAME_BYTES;
}

/* The room is as long as the arguments, whose framing is longer than that of elements. */
static int push(struct access *access, enum list_end end, struct bytes arguments, uint8_t *room)
{
    uint8_t *first = end == LIST_HEAD_END ? room + arguments.length : room, *last = first;
    for (struct bytes element; resp_arguments_next(&arguments, &element);) {
        if (unlikely(is_too_long(element)))
            return BATON_TOO_LARGE;
        if (end == LIST_HEAD_END)
            element_run_write(first -= element_run_size_of(element), element);
        else
            last = element_run_write(last, element);
    }
    return list_edit_push(access, end, bytes_of(first, (size_t)(last - first)));
}

int lists_push(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    if (!access->row && (call->command->options & OPTION_IF_PRESENT))
        return reply_integer(reply, 0);
    enum list_end end = call->command->options & OPTION_AT_TAIL ? LIST_TAIL_END : LIST_HEAD_END;
    uint8_t on_stack[STACK_RUN_BYTES];
    uint8_t *room = call->arguments.length <= sizeof on_stack ? on_stack : memory_try(call->arguments.length);
    int status = room ? push(access, end, call->arguments, room) : BATON_DATA_MEMORY_FULL;
    if (room != on_stack)
        free(room);
    reply_integer(reply, (int64_t)list_count(access->row));
    return access_announce_if_done(access, status, EVENT_LIST, end == LIST_HEAD_END ? "lpush" : "rpush");
}

int lists_llen(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    return reply_integer(reply, (int64_t)list_count(access->row));
}

/* A negative one counts from the tail. False if the list has no such element. */
static bool resolve_index(const struct access *access, int64_t *index)
{
    int64_t count = (int64_t)list_count(access->row);
    *index += *index < 0 ? count : 0;
    return *index >= 0 && *index < count;
}

int lists_lindex(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    int64_t index = 0;
    if (access->row && !resp_number_parse(resp_arguments_last(call->arguments), &index))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (!resolve_index(access, &index))
        return reply_null(reply, call->version);
    struct list_reader reader;
    list_reader_start(&reader, access->row, LIST_HEAD_END, (size_t)index);
    return reply_bulk(reply, list_reader_take(&reader));
}

/* False if they are not two numbers. The key may hold anything. */
static bool parse_range(const struct access *access, struct bytes arguments, struct range *range)
{
    int64_t first, last;
    if (!resp_number_parse(resp_arguments_take(&arguments), &first) ||
        !resp_number_parse(resp_arguments_take(&arguments), &last))
        return false;
    int64_t count = access_holds_other_than(access, ROW_LIST) ? 0 : (int64_t)list_count(access->row);
    first = MAX(first < 0 ? first + count : first, 0);
    last = MIN(last < 0 ? last + count : last, count - 1);
    *range = first > last ? (struct range){0} : (struct range){(size_t)first, (size_t)last + 1};
    return true;
}

HOT_LOOP int lists_lrange(struct access *access, const struct call *call, struct buffer *reply)
{
    struct range range;
    if (!parse_range(access, call->arguments, &range))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    reply_array(reply, range.until - range.from);
    if (range.until == 0)
        return BATON_OK;
    struct list_reader reader;
    list_reader_start(&reader, access->row, LIST_HEAD_END, range.from);
    for (size_t i = range.from; i < range.until; i++) {
        if (unlikely(reader.run.length == 0) && keyspace_reply_is_lost(access->keyspace, reply))
            break;
        reply_bulk(reply, list_reader_take(&reader));
    }
    return BATON_OK;
}

int lists_ltrim(struct access *access, const struct call *call, struct buffer *reply)
{
    struct range kept;
    if (!parse_range(access, call->arguments, &kept))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    if (!access->row)
        return reply_ok(reply);
    int status = list_edit_claim_drop(access, list_count(access->row) - (kept.until - kept.from));
    if (status != BATON_OK)
        return status;
    list_edit_keep(access, kept.from, kept.until);
    /* As in Redis, it counts as a change even if it drops nothing. */
    struct key_name name = access_name(access);
    watches_touch(&access->cursor.partition->watches, &name);
    access_announce_removal(access, EVENT_LIST, "ltrim");
    return reply_ok(reply);
}

int lists_lset(struct access *access, const struct call *call, struct buffer *reply)
{
    if (!access->row)
        return reply_error(reply, REPLY_NO_SUCH_KEY);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    struct bytes arguments = call->arguments;
    int64_t index;
    if (!resp_number_parse(resp_arguments_take(&arguments), &index))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (!resolve_index(access, &index))
        return reply_error(reply, "ERR index out of range");
    struct bytes element = resp_arguments_take(&arguments);
    int status = is_too_long(element) ? BATON_TOO_LARGE
                                      : list_edit_place(access, (size_t)index, LIST_INSTEAD, element);
    reply_ok(reply);
    return access_announce_if_done(access, status, EVENT_LIST, "lset");
}

int lists_linsert(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments, side = resp_arguments_take(&arguments);
    struct bytes pivot = resp_arguments_take(&arguments), element = resp_arguments_take(&arguments);
    if (!resp_argument_is(side, "before") && !resp_argument_is(side, "after"))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    size_t index = 0, count = list_count(access->row);
    if (count == 0)
        return reply_integer(reply, 0);
    struct list_reader reader;
    list_reader_start(&reader, access->row, LIST_HEAD_END, 0);
    while (!bytes_equal(list_reader_take(&reader), pivot))
        if (++index == count)
            return reply_integer(reply, -1);
    enum list_placing placing = resp_argument_is(side, "before") ? LIST_BEFORE : LIST_AFTER;
    int status = is_too_long(element) ? BATON_TOO_LARGE : list_edit_place(access, index, placing, element);
    reply_integer(reply, (int64_t)count + 1);
    return access_announce_if_done(access, status, EVENT_LIST, "linsert");
}

int lists_lrem(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    int64_t wanted;
    if (!resp_number_parse(resp_arguments_take(&arguments), &wanted))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    size_t count = wanted && wanted != INT64_MIN ? (size_t)llabs(wanted) : SIZE_MAX;
    int status = list_edit_remove(access, resp_arguments_take(&arguments),
                                  wanted < 0 ? LIST_TAIL_END : LIST_HEAD_END, &count);
    if (status == BATON_OK && count > 0)
        access_announce_removal(access, EVENT_LIST, "lrem");
    reply_integer(reply, (int64_t)count);
    return status;
}

/* Returns an error, or NULL. */
static const char *parse_search(struct bytes arguments, struct search *search)
{
    for (struct bytes word, value; resp_arguments_next(&arguments, &word);) {
        if (!resp_arguments_next(&arguments, &value))
            return REPLY_SYNTAX_ERROR;
        if (resp_argument_is(word, "rank")) {
            if (!resp_number_parse(value, &search->rank))
                return REPLY_NOT_AN_INTEGER;
            if (search->rank == INT64_MIN)
                return REPLY_NOT_NEGATABLE;
            if (search->rank == 0)
                return "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... "
                       "or use negative to start from the end of the list";
        } else if (resp_argument_is(word, "count")) {
            search->has_count = true;
            if (!resp_number_parse(value, &search->count) || search->count < 0)
                return "ERR COUNT can't be negative";
        } else if (!resp_argument_is(word, "maxlen")) {
            return REPLY_SYNTAX_ERROR;
        } else if (!resp_number_parse(value, &search->compared_max) || search->compared_max < 0) {
            return "ERR MAXLEN can't be negative";
        }
    }
    return NULL;
}

/* Returns how many it has found, and appends their indexes unless `reply` is NULL. */
static size_t find(struct access *access, struct bytes element, const struct search *search,
                   struct buffer *reply)
{
    size_t count = list_count(access->row), found = 0, passed = (size_t)llabs(search->rank) - 1;
    size_t compared = search->compared_max ? MIN(count, (size_t)search->compared_max) : count;
    struct list_reader reader;
    if (count > 0)
        list_reader_start(&reader, access->row, search->rank < 0 ? LIST_TAIL_END : LIST_HEAD_END, 0);
    for (size_t i = 0; i < compared && (search->count == 0 || found < passed + (size_t)search->count); i++) {
        if (!bytes_equal(list_reader_take(&reader), element) || found++ < passed || !reply)
            continue;
        reply_integer(reply, (int64_t)(search->rank < 0 ? count - 1 - i : i));
        if (keyspace_reply_is_lost(access->keyspace, reply))
            break;
    }
    return found - MIN(found, passed);
}

int lists_lpos(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments, element = resp_arguments_take(&arguments);
    struct search search = {.rank = 1, .count = 1};
    const char *error = parse_search(arguments, &search);
    if (error)
        return reply_error(reply, "%s", error);
    if (access_holds_other_than(access, ROW_LIST))
        return BATON_WRONG_TYPE;
    if (search.has_count)
        reply_array(reply, find(access, element, &search, NULL));
    return find(access, element, &search, reply) || search.has_count ? BATON_OK
                                                                     : reply_null(reply, call->version);
}
