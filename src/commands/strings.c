/* Redis's commands on strings. A command may write its reply before its change: if that fails, the error
 * takes the reply's place. */
#include <baton/wire.h>
#include <math.h>

#include "base/progress.h"
#include "commands/deadlines.h"
#include "commands/families.h"
#include "protocol/resp_arguments.h"
#include "protocol/resp_float.h"
#include "protocol/resp_reply.h"
#include "types/string.h"

enum set_flag {
    IF_ABSENT = 1 << 0,
    IF_PRESENT = 1 << 1,
    RETURNS_OLD = 1 << 2,
    KEEPS_DEADLINE = 1 << 3,
    REMOVES_DEADLINE = 1 << 4,
    IN_SECONDS = 1 << 5,
    IN_MS = 1 << 6,
    AT_SECONDS = 1 << 7,
    AT_MS = 1 << 8,

    CONDITIONS = IF_ABSENT | IF_PRESENT,
    TIMES = IN_SECONDS | IN_MS | AT_SECONDS | AT_MS,
    DEADLINE_CHOICES = KEEPS_DEADLINE | REMOVES_DEADLINE | TIMES,
};

/* The options of SET and GETEX. One may be repeated, but not joined by another of its family. */
static const struct set_keyword {
    const char *word;
    unsigned flag, family, time_form;
} set_keywords[] = {
    {"ex", IN_SECONDS, DEADLINE_CHOICES, 0},
    {"px", IN_MS, DEADLINE_CHOICES, OPTION_TIME_IN_MS},
    {"nx", IF_ABSENT, CONDITIONS, 0},
    {"xx", IF_PRESENT, CONDITIONS, 0},
    {"get", RETURNS_OLD, RETURNS_OLD, 0},
    {"exat", AT_SECONDS, DEADLINE_CHOICES, OPTION_TIME_IS_ABSOLUTE},
    {"pxat", AT_MS, DEADLINE_CHOICES, OPTION_TIME_IS_ABSOLUTE | OPTION_TIME_IN_MS},
    {"keepttl", KEEPS_DEADLINE, DEADLINE_CHOICES, 0},
    {"persist", REMOVES_DEADLINE, DEADLINE_CHOICES, 0},
};

struct set_options {
    unsigned flags;
    unsigned time_form;
    struct bytes time;
};

static bool parse_set_options(struct bytes arguments, unsigned allowed, struct set_options *options)
{
    *options = (struct set_options){0};
    for (struct bytes word; resp_arguments_next(&arguments, &word);) {
        const struct set_keyword *keyword = set_keywords, *end = set_keywords + COUNT_OF(set_keywords);
        while (keyword < end && !resp_argument_is(word, keyword->word))
            keyword++;
        if (keyword == end || !(keyword->flag & allowed) ||
            (options->flags & keyword->family & ~keyword->flag))
            return false;
        if ((keyword->flag & TIMES) && !resp_arguments_next(&arguments, &options->time))
            return false;
        options->flags |= keyword->flag;
        options->time_form |= keyword->time_form;
    }
    return true;
}

static struct bytes first_argument(const struct call *call)
{
    struct bytes arguments = call->arguments;
    return resp_arguments_take(&arguments);
}

OFF_PATH static int reply_large_value(struct access *access, struct buffer *reply)
{
    REPLY_ENCODE(reply, 0, resp_encode_header, '$', access->row->value_length);
    access_append_value(access, reply);
    buffer_append(reply, bytes_of_string("\r\n"));
    return BATON_OK;
}

int strings_get(struct access *access, const struct call *call, struct buffer *reply)
{
    if (unlikely(access_holds_other_than(access, ROW_STRING)))
        return BATON_WRONG_TYPE;
    if (!access->row)
        return reply_null(reply, call->version);
    if (unlikely(large_block_is_for(row_size(access->row))))
        return reply_large_value(access, reply);
    return reply_bulk(reply, row_value(access->row));
}

int strings_mget(struct access *access, const struct call *call, struct buffer *reply)
{
    return access_holds_other_than(access, ROW_STRING) ? reply_null(reply, call->version)
                                                       : strings_get(access, call, reply);
}

int strings_strlen(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    return reply_integer(reply, access->row ? access->row->value_length : 0);
}

static int put(struct access *access, struct bytes value, int64_t deadline_ms, const char *event)
{
    return access_announce_if_done(access, access_put(access, ROW_STRING, value, deadline_ms), EVENT_STRING,
                                   event);
}

static int set_with_options(struct access *access, const struct call *call, struct bytes value,
                            const struct set_options *options, const char *command_name, struct buffer *reply)
{
    int64_t deadline_ms = options->flags & KEEPS_DEADLINE ? deadlines_present(access) : NO_DEADLINE;
    if ((options->flags & TIMES) &&
        !deadlines_parse(access, options->time, options->time_form, 1, command_name, &deadline_ms, reply))
        return BATON_OK;

    if (options->flags & RETURNS_OLD)
        access_announce_read(access);
    bool applies = !(options->flags & (access->row ? IF_ABSENT : IF_PRESENT));
    int status = options->flags & RETURNS_OLD ? strings_get(access, call, reply)
                 : applies                    ? reply_ok(reply)
                                              : reply_null(reply, call->version);
    if (status != BATON_OK || !applies)
        return status;
    if ((options->flags & TIMES) && deadline_ms < access_now_ms(access))
        return access->row ? access_delete_and_announce(access) : BATON_OK;
    status = put(access, value, deadline_ms, "set");
    return options->flags & TIMES ? access_announce_if_done(access, status, EVENT_GENERIC, "expire") : status;
}

int strings_set(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct bytes value = resp_arguments_take(&arguments);
    if (likely(arguments.length == 0)) {
        reply_ok(reply);
        return put(access, value, NO_DEADLINE, "set");
    }
    struct set_options options;
    if (!parse_set_options(arguments, CONDITIONS | RETURNS_OLD | KEEPS_DEADLINE | TIMES, &options))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    return set_with_options(access, call, value, &options, "set", reply);
}

int strings_setex(struct access *access, const struct call *call, struct buffer *reply)
{
    bool in_ms = call->command->options & OPTION_TIME_IN_MS;
    struct bytes arguments = call->arguments;
    struct set_options options = {in_ms ? IN_MS : IN_SECONDS, call->command->options,
                                  resp_arguments_take(&arguments)};
    struct bytes value = resp_arguments_take(&arguments);
    return set_with_options(access, call, value, &options, call->command->name, reply);
}

int strings_getset(struct access *access, const struct call *call, struct buffer *reply)
{
    struct set_options options = {.flags = RETURNS_OLD};
    return set_with_options(access, call, first_argument(call), &options, "getset", reply);
}

int strings_setnx(struct access *access, const struct call *call, struct buffer *reply)
{
    reply_integer(reply, !access->row);
    return access->row ? BATON_OK : put(access, first_argument(call), NO_DEADLINE, "set");
}

/* Visits each key of an MSETNX but the first, with its value, until the visitor returns false. */
static bool visit_other_pairs(struct keyspace *keyspace, const struct call *call,
                              bool (*visit)(struct access *access, struct bytes value))
{
    struct bytes pairs = call->arguments;
    resp_arguments_take(&pairs);
    bool goes_on = true;
    for (struct bytes key; goes_on && resp_arguments_next(&pairs, &key); progress_show()) {
        struct access access;
        access_open_key(&access, keyspace, call_database(call), key);
        goes_on = visit(&access, resp_arguments_take(&pairs));
    }
    return goes_on;
}

static bool is_absent(struct access *access, struct bytes value)
{
    (void)value;
    return !access->row;
}

static bool put_admitted(struct access *access, struct bytes value)
{
    int status = put(access, value, NO_DEADLINE, "set");
    require(status == BATON_OK);
    return true;
}

int strings_msetnx(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access->row || !visit_other_pairs(access->keyspace, call, is_absent))
        return reply_integer(reply, 0);
    access_refresh(access);
    put_admitted(access, first_argument(call));
    visit_other_pairs(access->keyspace, call, put_admitted);
    return reply_integer(reply, 1);
}

int strings_getex(struct access *access, const struct call *call, struct buffer *reply)
{
    struct set_options options;
    if (!parse_set_options(call->arguments, REMOVES_DEADLINE | TIMES, &options))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    access_announce_read(access);
    if (!access->row || access_holds_other_than(access, ROW_STRING) || !options.flags)
        return strings_get(access, call, reply);

    int64_t deadline_ms = NO_DEADLINE;
    if ((options.flags & TIMES) &&
        !deadlines_parse(access, options.time, options.time_form, 1, "getex", &deadline_ms, reply))
        return BATON_OK;
    reply_bulk(reply, row_value(access->row));
    return options.flags & TIMES ? deadlines_set(access, deadline_ms) : deadlines_remove(access);
}

int strings_getdel(struct access *access, const struct call *call, struct buffer *reply)
{
    access_announce_read(access);
    int status = strings_get(access, call, reply);
    return status == BATON_OK && access->row ? access_delete_and_announce(access) : status;
}

static bool may_grow_to(const struct access *access, size_t length)
{
    return !access->keyspace->redo || (access->row && length <= access->row->value_length) ||
           heap_pool_allows_growth_to(&access->keyspace->store->heaps, length);
}

static int refuse_long_string(struct buffer *reply)
{
    return reply_error(reply, "ERR string exceeds maximum allowed size (%d MiB)",
                       BATON_VALUE_BYTES_MAX >> 20);
}

int strings_append(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    struct bytes tail = first_argument(call);
    uint32_t offset = access->row ? access->row->value_length : 0;
    if (offset + tail.length > BATON_VALUE_BYTES_MAX)
        return refuse_long_string(reply);
    if (access->row && !may_grow_to(access, offset + tail.length))
        return BATON_DATA_MEMORY_FULL;

    reply_integer(reply, (int64_t)(offset + tail.length));
    if (!access->row)
        return put(access, tail, NO_DEADLINE, "append");
    struct change change = {
        .type = (enum change_type)STRING_EXTEND, .kind = ROW_STRING, .number = offset, .value = tail};
    return access_announce_if_done(access, access_change(access, &change), EVENT_STRING, "append");
}

int strings_setrange(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    int64_t offset;
    if (!resp_number_parse(resp_arguments_take(&arguments), &offset))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (offset < 0)
        return reply_error(reply, "ERR offset is out of range");
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    struct bytes part = resp_arguments_take(&arguments);
    size_t old_length = access->row ? access->row->value_length : 0, end = (size_t)offset + part.length;
    if (part.length == 0)
        return reply_integer(reply, (int64_t)old_length);
    if (end > BATON_VALUE_BYTES_MAX)
        return refuse_long_string(reply);
    if (!may_grow_to(access, end))
        return BATON_DATA_MEMORY_FULL;

    /* The zeros before the part are data that it did not bring. */
    int status = access_claim(
        access, (struct growth){.memory_bytes = (size_t)offset - MIN((size_t)offset, old_length)});
    if (status != BATON_OK || (status = access_begin_changes(access, end - MIN(end, old_length))) != BATON_OK)
        return status;
    if (!access->row)
        status = access_put(access, ROW_STRING, bytes_of(NULL, 0), NO_DEADLINE);
    struct change change = {.type = (enum change_type)STRING_OVERWRITE,
                            .kind = ROW_STRING,
                            .number = (uint64_t)offset,
                            .value = part};
    status = status == BATON_OK ? access_change(access, &change) : status;
    require(status == BATON_OK);
    access_end_changes(access);
    access_announce(access, EVENT_STRING, "setrange");
    return reply_integer(reply, access->row->value_length);
}

int strings_getrange(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    int64_t first, last;
    if (!resp_number_parse(resp_arguments_take(&arguments), &first) ||
        !resp_number_parse(resp_arguments_take(&arguments), &last))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    int64_t length = access->row && !(last < first && first < 0) ? access->row->value_length : 0;
    first = MAX(first < 0 ? first + length : first, 0);
    last = MIN(MAX(last < 0 ? last + length : last, 0), length - 1);
    if (first > last)
        return reply_string(reply, "");
    return reply_bulk(reply, bytes_of(row_value(access->row).data + first, (size_t)(last - first + 1)));
}

int strings_increment_float(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    long double step, number = 0;
    if ((access->row && !resp_float_parse(row_value(access->row), &number)) ||
        !resp_float_parse(first_argument(call), &step))
        return reply_error(reply, REPLY_NOT_A_FLOAT);
    if (!isfinite(number + step))
        return reply_error(reply, "ERR increment would produce NaN or Infinity");
    char room[RESP_FLOAT_BYTES_MAX];
    struct bytes text = resp_float_text(room, number + step);
    reply_bulk(reply, text);
    int status = access_claim(access, (struct growth){.redo_bytes = text.length});
    return status == BATON_OK ? put(access, text, deadlines_present(access), "incrbyfloat") : status;
}

int strings_increment(struct access *access, const struct call *call, struct buffer *reply)
{
    int64_t step = 1, number = 0;
    if (call->count > 0 && !resp_number_parse(first_argument(call), &step))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if ((call->command->options & OPTION_SUBTRACTS) && __builtin_sub_overflow(0, step, &step))
        return reply_error(reply, "ERR decrement would overflow");
    if (access_holds_other_than(access, ROW_STRING))
        return BATON_WRONG_TYPE;
    if (access->row && !resp_number_parse(row_value(access->row), &number))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (__builtin_add_overflow(number, step, &number))
        return reply_error(reply, REPLY_OVERFLOW);

    uint8_t text[RESP_NUMBER_BYTES_MAX];
    reply_integer(reply, number);
    return put(access, resp_number_text(text, number), deadlines_present(access), "incrby");
}
