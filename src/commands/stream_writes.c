/* Redis's commands that change a stream's entries: XADD, XTRIM, XDEL and XSETID. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/families.h"
#include "commands/stream_edit.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

/* What "~" removes at most, unless LIMIT is given. */
enum { TRIM_LIMIT = 100 * STREAM_CHUNK_ENTRIES_MAX, STACK_FIELDS_BYTES = 4 * KIB };

enum id_choice { ID_BY_CLOCK, ID_BY_MS, ID_GIVEN };

/* The options of XADD, of which XTRIM has some. */
struct options {
    struct bytes rest;
    uint32_t left; /* arguments in `rest` */
    bool trims, has_limit, needs_stream;
    struct stream_trim trim;
    enum id_choice choice;
    struct stream_id id;
};

static struct bytes take(struct options *options)
{
    options->left--;
    return resp_arguments_take(&options->rest);
}

static bool parse_amount(struct bytes text, const char *error, uint64_t *amount, struct buffer *reply)
{
    int64_t number;
    if (!stream_syntax_integer(text, &number, reply))
        return false;
    *amount = (uint64_t)number;
    return number >= 0 || stream_syntax_refuse(reply, error);
}

static bool parse_threshold(struct options *options, bool is_by_id, struct buffer *reply)
{
    if (options->trims)
        return stream_syntax_refuse(
            reply, "syntax error, MAXLEN and MINID options at the same time are not compatible");
    struct stream_trim *trim = &options->trim;
    struct bytes text = take(options);
    options->trims = true;
    trim->is_by_id = is_by_id;
    if (options->left > 0 && (stream_syntax_is(text, '~') || stream_syntax_is(text, '='))) {
        trim->is_by_chunks = stream_syntax_is(text, '~');
        text = take(options);
    }
    return is_by_id ? stream_syntax_id(text, STREAM_ID_PLAIN, &trim->id_min, reply)
                    : parse_amount(text, "The MAXLEN argument must be >= 0.", &trim->length_max, reply);
}

static bool parse_new_id(struct options *options, struct bytes text, struct buffer *reply)
{
    size_t ms_length = text.length - strlen("-*");
    bool is_by_ms = text.length > strlen("-*") && memcmp(text.data + ms_length, "-*", 2) == 0 &&
                    stream_syntax_try_id(bytes_of(text.data, ms_length), STREAM_ID_PLAIN, &options->id) &&
                    !memchr(text.data, '-', ms_length);
    options->choice = is_by_ms ? ID_BY_MS : ID_GIVEN;
    return is_by_ms || stream_syntax_id(text, STREAM_ID_PLAIN, &options->id, reply);
}

/* For XADD it stops after the id. */
static bool parse_words(struct options *options, bool is_add, struct buffer *reply)
{
    bool is_right = true;
    while (is_right && options->left > 0) {
        struct bytes word = take(options);
        if (is_add && stream_syntax_is(word, '*'))
            return true;
        if (options->left > 0 && (resp_argument_is(word, "maxlen") || resp_argument_is(word, "minid"))) {
            is_right = parse_threshold(options, resp_argument_is(word, "minid"), reply);
        } else if (options->left > 0 && resp_argument_is(word, "limit")) {
            options->has_limit = true;
            is_right = parse_amount(take(options), "The LIMIT argument must be >= 0.",
                                    &options->trim.removed_max, reply);
        } else if (is_add && resp_argument_is(word, "nomkstream")) {
            options->needs_stream = true;
        } else {
            return is_add ? parse_new_id(options, word, reply) : stream_syntax_refuse(reply, "syntax error");
        }
    }
    return is_right;
}

static bool parse_options(struct options *options, const struct call *call, bool is_add, struct buffer *reply)
{
    *options = (struct options){.rest = call->arguments, .left = call->count};
    if (!parse_words(options, is_add, reply))
        return false;
    if (options->trim.removed_max && !options->trims)
        return stream_syntax_refuse(
            reply, "syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (!is_add && !options->trims)
        return stream_syntax_refuse(reply, "syntax error, XTRIM must be called with a trimming strategy");
    if (options->has_limit && !options->trim.is_by_chunks)
        return stream_syntax_refuse(reply, "syntax error, LIMIT cannot be used without the special ~ option");
    if (options->trim.is_by_chunks && !options->has_limit)
        options->trim.removed_max = TRIM_LIMIT;
    return true;
}

static uint64_t trim(struct access *access, const struct stream_trim *wanted)
{
    struct stream_id through;
    uint64_t count = stream_entries_plan_trim(&stream_of(access->row)->entries, wanted, &through);
    if (count > 0) {
        struct stream_key key;
        stream_edit_apply(access,
                          stream_change(STREAM_TRIM, stream_key_of(&key, through), bytes_of(NULL, 0)));
        access_announce(access, EVENT_STREAM, "xtrim");
    }
    return count;
}

static bool choose_id(struct access *access, struct options *options, struct stream_id last,
                      struct buffer *reply)
{
    struct stream_id *id = &options->id;
    if (stream_id_equal(last, STREAM_ID_MAX))
        return stream_syntax_refuse(
            reply, "The stream has exhausted the last possible ID, unable to add more items");
    if (options->choice == ID_BY_CLOCK) {
        *id = (struct stream_id){(uint64_t)access_now_ms(access), 0};
        if (id->ms <= last.ms) {
            *id = last;
            stream_id_increment(id);
        }
    } else if (options->choice == ID_BY_MS && id->ms == last.ms) {
        id->sequence = last.sequence + 1;
    }
    return stream_id_is_before(last, *id) ||
           stream_syntax_refuse(
               reply, "The ID specified in XADD is equal or smaller than the target stream top item");
}

/* What write_fields() needs. Texts take less than the arguments that they come from. */
static size_t room_for_fields(struct bytes pairs)
{
    return 2 * (STREAM_NUMBER_BYTES_MAX + pairs.length);
}

/* The values are gathered in the room's second half, and the names' length goes last, before them. */
static struct bytes write_fields(uint8_t *room, struct bytes pairs, uint32_t count)
{
    uint8_t *names = room + STREAM_NUMBER_BYTES_MAX, *values = room + room_for_fields(pairs) - pairs.length;
    uint8_t *names_end = stream_write_number(names, count), *values_end = values;
    while (pairs.length > 0) {
        names_end = stream_write_text(names_end, resp_arguments_take(&pairs));
        values_end = stream_write_text(values_end, resp_arguments_take(&pairs));
    }
    size_t values_length = (size_t)(values_end - values), names_length = (size_t)(names_end - names);
    memmove(names_end, values, values_length);
    uint8_t *start = names - stream_number_size(names_length);
    stream_write_number(start, names_length);
    return bytes_of(start, (size_t)(names_end - start) + values_length);
}

/* Query threads leave a stream to its owner, so only a new one must be hidden from them. */
static int add(struct access *access, struct stream_id id, struct bytes fields)
{
    if (fields.length > STREAM_FIELDS_BYTES_MAX)
        return BATON_TOO_LARGE;
    struct stream_key key;
    struct change change = stream_change(STREAM_ADD, stream_key_of(&key, id), fields);
    change.number = access->row ? stream_of(access->row)->counters.entries_added + 1 : 1;
    if (likely(access->row))
        return access_change(access, &change);

    int status = access_begin_changes(access, sizeof(struct stream) + access->key.length + fields.length);
    if (status == BATON_OK) {
        stream_edit_create(access);
        stream_edit_apply(access, change);
        access_end_changes(access);
    }
    return status;
}

static int add_pairs(struct access *access, const struct options *options)
{
    uint8_t stack[STACK_FIELDS_BYTES];
    size_t size = room_for_fields(options->rest);
    uint8_t *room = size <= sizeof stack ? stack : memory_try(size);
    if (!room)
        return BATON_BUFFERS_FULL;
    int status = add(access, options->id, write_fields(room, options->rest, options->left / 2));
    if (room != stack)
        free(room);
    return status;
}

int streams_xadd(struct access *access, const struct call *call, struct buffer *reply)
{
    struct options options;
    if (!parse_options(&options, call, true, reply))
        return BATON_OK;
    if (options.left == 0 || options.left % 2)
        return reply_wrong_arity(reply, call->command->name);
    if (options.choice == ID_GIVEN && stream_id_equal(options.id, STREAM_ID_MIN))
        return reply_error(reply, "ERR The ID specified in XADD must be greater than 0-0");
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!access->row && options.needs_stream)
        return reply_null(reply, call->version);
    if (!choose_id(access, &options, access->row ? stream_of(access->row)->counters.last_id : STREAM_ID_MIN,
                   reply))
        return BATON_OK;

    int status = add_pairs(access, &options);
    if (status != BATON_OK)
        return status;
    access_announce(access, EVENT_STREAM, "xadd");
    if (options.trims)
        trim(access, &options.trim);
    return stream_reply_id(reply, options.id);
}

int streams_xtrim(struct access *access, const struct call *call, struct buffer *reply)
{
    struct options options;
    if (!parse_options(&options, call, false, reply))
        return BATON_OK;
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    return reply_integer(reply, access->row ? (int64_t)trim(access, &options.trim) : 0);
}

int streams_xdel(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    struct stream *stream = stream_of(access->row);
    if (!stream)
        return reply_integer(reply, 0);
    if (!stream_syntax_all_ids(call->arguments, reply))
        return BATON_OK;

    uint64_t old_count = stream_entries_count(&stream->entries);
    struct stream_counters counters = stream->counters;
    struct stream_batch removals;
    stream_batch_start_ids(&removals, access, STREAM_REMOVE, bytes_of(NULL, 0));
    struct bytes ids = call->arguments;
    for (struct stream_id id; stream_syntax_next_id(&ids, &id); progress_show()) {
        if (!stream_entries_find(&stream->entries, id, &(struct stream_entry){0}))
            continue;
        stream_batch_add_id(&removals, id);
        if (stream_id_is_before(counters.max_deleted_id, id))
            counters.max_deleted_id = id;
    }
    stream_batch_flush(&removals);
    uint64_t removed = old_count - stream_entries_count(&stream->entries);
    if (removed > 0) {
        stream_edit_set_counters(access, counters);
        access_announce(access, EVENT_STREAM, "xdel");
    }
    return reply_integer(reply, (int64_t)removed);
}

/* What isn't given is 0-0, or STREAM_UNKNOWN. */
struct new_counters {
    struct stream_id last_id, max_deleted_id;
    int64_t entries_added;
};

static bool parse_counters(struct bytes rest, struct new_counters *wanted, struct buffer *reply)
{
    *wanted = (struct new_counters){.entries_added = STREAM_UNKNOWN};
    if (!stream_syntax_id(resp_arguments_take(&rest), STREAM_ID_PLAIN, &wanted->last_id, reply))
        return false;
    for (struct bytes word; resp_arguments_next(&rest, &word);) {
        if (rest.length > 0 && resp_argument_is(word, "entriesadded")) {
            if (!stream_syntax_integer(resp_arguments_take(&rest), &wanted->entries_added, reply))
                return false;
            if (wanted->entries_added < 0)
                return stream_syntax_refuse(reply, "entries_added must be positive");
        } else if (rest.length > 0 && resp_argument_is(word, "maxdeletedid")) {
            if (!stream_syntax_id(resp_arguments_take(&rest), STREAM_ID_PLAIN, &wanted->max_deleted_id,
                                  reply))
                return false;
            if (stream_id_is_before(wanted->last_id, wanted->max_deleted_id))
                return stream_syntax_refuse(
                    reply, "The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
        } else {
            return stream_syntax_refuse(reply, "syntax error");
        }
    }
    return true;
}

int streams_xsetid(struct access *access, const struct call *call, struct buffer *reply)
{
    struct new_counters wanted;
    if (!parse_counters(call->arguments, &wanted, reply))
        return BATON_OK;
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    struct stream *stream = stream_of(access->row);
    if (!stream)
        return reply_error(reply, REPLY_NO_SUCH_KEY);
    struct stream_counters counters = stream->counters;
    struct stream_entry last;
    if (stream_id_is_before(wanted.last_id, counters.max_deleted_id))
        return reply_error(reply,
                           "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
    if (stream_entries_last(&stream->entries, &last) && stream_id_is_before(wanted.last_id, last.id))
        return reply_error(reply,
                           "ERR The ID specified in XSETID is smaller than the target stream top item");
    if (wanted.entries_added != STREAM_UNKNOWN &&
        (uint64_t)wanted.entries_added < stream_entries_count(&stream->entries))
        return reply_error(
            reply, "ERR The entries_added specified in XSETID is smaller than the target stream length");

    counters.last_id = wanted.last_id;
    if (wanted.entries_added != STREAM_UNKNOWN)
        counters.entries_added = (uint64_t)wanted.entries_added;
    if (!stream_id_equal(wanted.max_deleted_id, STREAM_ID_MIN))
        counters.max_deleted_id = wanted.max_deleted_id;
    stream_edit_set_counters(access, counters);
    access_announce(access, EVENT_STREAM, "xsetid");
    return reply_ok(reply);
}
