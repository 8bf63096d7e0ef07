/* Redis's commands on a range of a sorted set. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_kinds.h"
#include "commands/member_list.h"
#include "commands/score_ranges.h"

struct query {
    unsigned options;
    bool with_scores;
    int64_t offset, limit;
};

/* Returns an error, or NULL. */
static const char *parse_options(struct bytes arguments, struct query *query)
{
    for (struct bytes word, offset, limit; resp_arguments_next(&arguments, &word);) {
        bool may_choose = query->options & OPTION_ANY_RANGE;
        bool is_by_rank = !(query->options & (OPTION_BY_SCORE | OPTION_BY_LEX));
        if (!(query->options & OPTION_STORES) && resp_argument_is(word, "withscores"))
            query->with_scores = true;
        else if (may_choose && !(query->options & OPTION_FROM_HIGHEST) && resp_argument_is(word, "rev"))
            query->options |= OPTION_FROM_HIGHEST;
        else if (may_choose && is_by_rank && resp_argument_is(word, "byscore"))
            query->options |= OPTION_BY_SCORE;
        else if (may_choose && is_by_rank && resp_argument_is(word, "bylex"))
            query->options |= OPTION_BY_LEX;
        else if (!resp_argument_is(word, "limit") || !resp_arguments_next(&arguments, &offset) ||
                 !resp_arguments_next(&arguments, &limit))
            return REPLY_SYNTAX_ERROR;
        else if (!resp_number_parse(offset, &query->offset) || !resp_number_parse(limit, &query->limit))
            return REPLY_NOT_AN_INTEGER;
    }
    if (query->limit != -1 && !(query->options & (OPTION_BY_SCORE | OPTION_BY_LEX)))
        return REPLY_SYNTAX_ERROR ", LIMIT is only supported in combination with either BYSCORE or BYLEX";
    if (query->with_scores && query->options & OPTION_BY_LEX)
        return REPLY_SYNTAX_ERROR ", WITHSCORES not supported in combination with BYLEX";
    return NULL;
}

/* A negative offset or limit counts as a huge one. */
static void apply_limit(const struct query *query, struct rank_span *span)
{
    size_t skipped = MIN((size_t)query->offset, span->count);
    size_t count = MIN((size_t)query->limit, span->count - skipped);
    span->first += query->options & OPTION_FROM_HIGHEST ? span->count - skipped - count : skipped;
    span->count = count;
}

/* False if the command ends here, with `status`. A wrong argument is told before a wrong type. */
static bool find_span(const struct access *access, struct bytes arguments, struct query *query,
                      struct rank_span *span, int *status, struct buffer *reply)
{
    struct bytes start = resp_arguments_take(&arguments), stop = resp_arguments_take(&arguments);
    bool is_wrong_type = access_holds_other_than(access, ROW_SORTED_SET);
    const char *error = parse_options(arguments, query);
    if (!error)
        error = score_range_find(is_wrong_type ? NULL : access->row, query->options, start, stop, span);
    if (error || is_wrong_type) {
        *status = error ? reply_error(reply, "%s", error) : BATON_WRONG_TYPE;
        return false;
    }
    if (query->options & (OPTION_BY_SCORE | OPTION_BY_LEX))
        apply_limit(query, span);
    return true;
}

static struct query query_of(const struct call *call)
{
    return (struct query){.options = call->command->options, .limit = -1};
}

int sorted_ranges_read(struct access *access, const struct call *call, struct buffer *reply)
{
    struct query query = query_of(call);
    struct rank_span span;
    int status;
    if (!find_span(access, call->arguments, &query, &span, &status, reply))
        return status;
    if (query.options & OPTION_ONLY_COUNTS)
        return reply_integer(reply, (int64_t)span.count);
    enum score_layout layout = score_layout_for(call, query.with_scores);
    score_layout_open(layout, span.count, reply);
    score_range_list(access, call, span, query.options & OPTION_FROM_HIGHEST, layout, reply);
    return BATON_OK;
}

int sorted_ranges_remove(struct access *access, const struct call *call, struct buffer *reply)
{
    struct query query = query_of(call);
    struct rank_span span;
    int status;
    if (!find_span(access, call->arguments, &query, &span, &status, reply))
        return status;
    reply_integer(reply, (int64_t)span.count);
    return score_range_remove(access, span, call->command->name);
}

int sorted_ranges_store(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct access source;
    access_open_key(&source, access->keyspace, call_database(call), resp_arguments_take(&arguments));
    access_announce_read(&source);
    struct query query = query_of(call);
    struct rank_span span;
    int status;
    if (!find_span(&source, arguments, &query, &span, &status, reply))
        return status;

    struct member_list list = member_list_start(access->keyspace, call);
    struct sorted_reader reader;
    if (span.count > 0)
        sorted_reader_seek(&reader, source.row, span.first);
    for (size_t i = 0; i < span.count && !member_list_has_failed(&list);
         i++, sorted_reader_step(&reader, false), progress_show()) {
        struct field field = sorted_reader_field(&reader);
        member_list_append(&list, field.name, score_read(field.value));
    }
    access->keyspace->was_heavy = true;
    status = member_list_store(&list, access, call, reply);
    member_list_free(&list);
    return status;
}
