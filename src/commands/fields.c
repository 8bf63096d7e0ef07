/* The commands that work alike on the fields of a hash and the members of a set or a sorted set. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_edit.h"
#include "commands/hash_kinds.h"
#include "commands/scan_options.h"
#include "protocol/resp_double.h"
#include "protocol/resp_glob.h"
#include "types/score.h"

/* A scan gives this much in one page, as Redis does. */
enum { WHOLE_SCAN_FIELDS_MAX = 128, WHOLE_SCAN_BYTES_MAX = 16 * KIB };

int fields_count(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, hash_kind_of(call)))
        return BATON_WRONG_TYPE;
    return reply_integer(reply, (int64_t)hash_count(access->row));
}

int fields_exists(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, hash_kind_of(call)))
        return BATON_WRONG_TYPE;
    struct bytes names = call->arguments, value;
    return reply_integer(reply, hash_find(access->row, resp_arguments_take(&names), &value));
}

int fields_delete(struct access *access, const struct call *call, struct buffer *reply)
{
    enum row_kind kind = hash_kind_of(call);
    if (access_holds_other_than(access, kind))
        return BATON_WRONG_TYPE;
    size_t old_count = hash_count(access->row);
    int status = hash_edit_delete(access, call->arguments);
    if (status != BATON_OK)
        return status;
    size_t deleted = old_count - hash_count(access->row);
    if (deleted > 0)
        access_announce_removal(access, hash_kind_events(kind), call->command->name);
    return reply_integer(reply, (int64_t)deleted);
}

struct listing {
    struct buffer *reply;
    bool with_names, with_values, has_scores, in_pairs;
    enum resp_version version;
    const struct keyspace *keyspace; /* of a sample */
    struct bytes pattern;            /* of a scan, unless all names match */
    size_t count;                    /* of a scan */
};

static void list_field(void *context, struct field field)
{
    const struct listing *listing = context;
    if (listing->in_pairs)
        reply_array(listing->reply, 2);
    if (listing->with_names)
        reply_bulk(listing->reply, field.name);
    if (listing->with_values && listing->has_scores)
        reply_double(listing->reply, listing->version, score_read(field.value));
    else if (listing->with_values)
        reply_bulk(listing->reply, field.value);
}

static void list_range(const struct access *access, uint64_t from, uint64_t until, field_visitor *visit,
                       struct listing *listing)
{
    for (; from != ROW_SLICES_END && !keyspace_reply_is_lost(access->keyspace, listing->reply);
         progress_show())
        from = hash_visit_slice(access->row, from, until, visit, listing);
}

int fields_list(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, hash_kind_of(call)))
        return BATON_WRONG_TYPE;
    struct listing listing = {reply, .with_names = call->command->options & OPTION_WITH_NAMES,
                              .with_values = call->command->options & OPTION_WITH_VALUES};
    if (listing.with_names && listing.with_values)
        reply_map(reply, call->version, hash_count(access->row));
    else if (hash_kind_of(call) == ROW_SET)
        reply_set(reply, call->version, hash_count(access->row));
    else
        reply_array(reply, hash_count(access->row));
    list_range(access, 0, HASH_INDEX_END, list_field, &listing);
    return BATON_OK;
}

static void list_if_it_matches(void *context, struct field field)
{
    struct listing *listing = context;
    progress_show();
    if (listing->pattern.data && !resp_glob_matches(listing->pattern, field.name))
        return;
    list_field(listing, field);
    listing->count += 1 + listing->with_values;
}

static bool is_scanned_whole(const struct row *row)
{
    struct body_size size = types_measure(row);
    return size.parts <= WHOLE_SCAN_FIELDS_MAX && size.bytes <= WHOLE_SCAN_BYTES_MAX;
}

int fields_scan(struct access *access, const struct call *call, struct buffer *reply)
{
    enum row_kind kind = hash_kind_of(call);
    struct bytes arguments = call->arguments;
    struct scan_options options = {0};
    uint64_t from, until = HASH_INDEX_END;
    if (!scan_parse_cursor(resp_arguments_take(&arguments), &from, reply))
        return BATON_OK;
    if (access_holds_other_than(access, kind))
        return BATON_WRONG_TYPE;
    if (access->row && !scan_parse_options(arguments, false, &options, reply))
        return BATON_OK;
    if (access->row && !is_scanned_whole(access->row))
        until = scan_page_end(from, hash_count(access->row), &options);

    struct buffer page = {0};
    struct listing listing = {&page, .with_names = true, .with_values = kind != ROW_SET,
                              .has_scores = kind == ROW_SORTED_SET, .version = RESP2};
    if (!bytes_equal(options.pattern, bytes_of_string("*")))
        listing.pattern = options.pattern;
    list_range(access, from, until, list_if_it_matches, &listing);
    scan_reply_cursor(reply, until);
    reply->failed |= page.failed;
    reply_array(reply, listing.count);
    buffer_append(reply, buffer_bytes(&page));
    buffer_free(&page);
    return BATON_OK;
}

static void list_unless_lost(void *context, struct field field)
{
    struct listing *listing = context;
    if (!keyspace_reply_is_lost(listing->keyspace, listing->reply))
        list_field(listing, field);
}

/* Returns an error, or NULL. */
static const char *parse_random(const struct call *call, int64_t *count, bool *with_values)
{
    enum row_kind kind = hash_kind_of(call);
    struct bytes arguments = call->arguments;
    *with_values = call->count > 1;
    if (*with_values && kind == ROW_SET)
        return REPLY_SYNTAX_ERROR;
    if (!resp_number_parse(resp_arguments_take(&arguments), count))
        return REPLY_NOT_AN_INTEGER;
    if (*count == INT64_MIN)
        return REPLY_NOT_NEGATABLE;
    if (!*with_values)
        return NULL;
    if (call->count > 2 ||
        !resp_argument_is(resp_arguments_take(&arguments), kind == ROW_HASH ? "withvalues" : "withscores"))
        return REPLY_SYNTAX_ERROR;
    return *count < -(INT64_MAX / 2) || *count > INT64_MAX / 2 ? "ERR value is out of range" : NULL;
}

/* A negative count asks for that many picks, each from all the fields. */
int fields_random(struct access *access, const struct call *call, struct buffer *reply)
{
    struct keyspace *keyspace = access->keyspace;
    struct listing listing = {reply, .with_names = true, .has_scores = hash_kind_of(call) == ROW_SORTED_SET,
                              .version = call->version, .keyspace = keyspace};
    int64_t count = 1;
    const char *error = call->count > 0 ? parse_random(call, &count, &listing.with_values) : NULL;
    if (error)
        return reply_error(reply, "%s", error);
    if (access_holds_other_than(access, hash_kind_of(call)))
        return BATON_WRONG_TYPE;
    size_t total = hash_count(access->row);
    size_t picks = count < 0 && total > 0 ? (size_t)-count : MIN((size_t)count, total);
    if (count < 0 && picks > keyspace->reply_bytes_max / strlen("$0\r\n\r\n"))
        return reply_error(reply, "ERR value is out of range: the reply would pass ClientOutputLimit");
    if (call->count == 0 && total == 0)
        return reply_null(reply, call->version);

    listing.in_pairs = listing.with_values && call->version == RESP3;
    if (call->count > 0)
        reply_array(reply, listing.with_values && !listing.in_pairs ? 2 * picks : picks);
    if (count >= 0)
        hash_visit_sample(access->row, picks, &keyspace->random, list_unless_lost, &listing);
    for (; count < 0 && picks > 0 && !keyspace_reply_is_lost(keyspace, reply); picks--, progress_show())
        hash_visit_random(access->row, &keyspace->random, list_field, &listing);
    return BATON_OK;
}
