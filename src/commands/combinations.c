/* Unions, intersections and differences of sets and of sorted sets. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_kinds.h"
#include "commands/member_list.h"
#include "protocol/resp_double.h"
#include "types/hash.h"
#include "types/score.h"

enum aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX };

struct source {
    const struct row *row;
    size_t count, place;
    double weight;
};

struct combination {
    struct keyspace *keyspace;
    unsigned options;
    struct source *sources;
    size_t source_count;
    enum aggregate aggregate;
    bool with_scores;
    int64_t limit; /* 0 for none */

    const struct source *walked;
    struct member_list result;
    int64_t count; /* in place of that, if it only counts */
};

static double or_zero(double score)
{
    return isnan(score) ? 0 : score;
}

static double weighted_score(const struct source *source, struct bytes value)
{
    return source->weight * (source->row->kind == ROW_SET ? 1 : score_read(value));
}

static double aggregate(const struct combination *combination, double so_far, double score)
{
    if (combination->aggregate == AGGREGATE_SUM)
        return or_zero(so_far + score);
    return (combination->aggregate == AGGREGATE_MIN ? score < so_far : score > so_far) ? score : so_far;
}

static void unite(void *context, struct field field)
{
    struct combination *combination = context;
    double score = or_zero(weighted_score(combination->walked, field.value));
    struct listed_member *member = member_list_find_or_add(
        &combination->result, &combination->keyspace->store->hasher, field.name, score);
    if (member)
        member->score = aggregate(combination, member->score, score);
}

static void intersect(void *context, struct field field)
{
    struct combination *combination = context;
    double score = or_zero(weighted_score(combination->walked, field.value));
    for (size_t i = 1; i < combination->source_count; i++, progress_show()) {
        struct bytes value;
        if (!hash_find(combination->sources[i].row, field.name, &value))
            return;
        score = aggregate(combination, score, weighted_score(&combination->sources[i], value));
    }
    if (combination->options & OPTION_ONLY_COUNTS)
        combination->count++;
    else
        member_list_append(&combination->result, field.name, score);
}

static void subtract(void *context, struct field field)
{
    struct combination *combination = context;
    struct bytes value;
    for (size_t i = 1; i < combination->source_count; i++, progress_show())
        if (hash_find(combination->sources[i].row, field.name, &value))
            return;
    member_list_append(&combination->result, field.name, weighted_score(combination->walked, field.value));
}

static void walk(struct combination *combination, const struct source *source, field_visitor *visit)
{
    combination->walked = source;
    for (uint64_t at = 0; at != ROW_SLICES_END && !member_list_has_failed(&combination->result) &&
                          (combination->limit == 0 || combination->count < combination->limit);
         progress_show())
        at = hash_visit_slice(source->row, at, HASH_INDEX_END, visit, combination);
}

static int smaller_first(const void *one, const void *other)
{
    const struct source *a = one, *b = other;
    return (a->count != b->count ? a->count < b->count : a->place < b->place) ? -1 : 1;
}

/* A sum's rounding depends on its order, so a union too takes the smallest source first, as Redis does. */
static void combine(struct combination *combination)
{
    combination->keyspace->was_heavy = true;
    if (combination->options & OPTION_DIFFERS) {
        walk(combination, combination->sources, subtract);
        return;
    }
    qsort(combination->sources, combination->source_count, sizeof(struct source), smaller_first);
    if (combination->options & OPTION_INTERSECTS)
        walk(combination, combination->sources, intersect);
    else
        for (size_t i = 0; i < combination->source_count; i++)
            walk(combination, &combination->sources[i], unite);
}

/* These three return an error, or NULL. */

static const char *parse_weights(struct combination *combination, struct bytes *arguments)
{
    for (size_t i = 0; i < combination->source_count; i++)
        if (!resp_double_parse(resp_arguments_take(arguments), &combination->sources[i].weight))
            return "ERR weight value is not a float";
    return NULL;
}

static const char *parse_aggregate(struct combination *combination, struct bytes word)
{
    static const char *const NAMES[] = {
        [AGGREGATE_SUM] = "sum", [AGGREGATE_MIN] = "min", [AGGREGATE_MAX] = "max"};
    for (combination->aggregate = 0; combination->aggregate < COUNT_OF(NAMES); combination->aggregate++)
        if (resp_argument_is(word, NAMES[combination->aggregate]))
            return NULL;
    return REPLY_SYNTAX_ERROR;
}

static const char *parse_options(struct combination *combination, struct bytes arguments, size_t left)
{
    unsigned options = combination->options;
    bool may_weigh = !(options & (OPTION_DIFFERS | OPTION_ONLY_COUNTS));
    const char *error = NULL;
    for (struct bytes word; !error && resp_arguments_next(&arguments, &word); left--) {
        if (may_weigh && left > combination->source_count && resp_argument_is(word, "weights")) {
            error = parse_weights(combination, &arguments);
            left -= combination->source_count;
        } else if (may_weigh && left > 1 && resp_argument_is(word, "aggregate")) {
            error = parse_aggregate(combination, resp_arguments_take(&arguments));
            left--;
        } else if (!(options & (OPTION_STORES | OPTION_ONLY_COUNTS)) &&
                   resp_argument_is(word, "withscores")) {
            combination->with_scores = true;
        } else if (options & OPTION_ONLY_COUNTS && left > 1 && resp_argument_is(word, "limit")) {
            if (!resp_number_parse(resp_arguments_take(&arguments), &combination->limit) ||
                combination->limit < 0)
                error = "ERR LIMIT can't be negative";
            left--;
        } else {
            error = REPLY_SYNTAX_ERROR;
        }
    }
    return error;
}

/* Takes their keys off `arguments`. False if one holds a wrong type. A set may stand for a sorted set. */
static bool open_sources(struct combination *combination, const struct call *call, struct bytes *arguments,
                         const struct access *first)
{
    bool types_suit = true;
    for (size_t i = 0; i < combination->source_count; i++, progress_show()) {
        struct access access;
        if (i == 0 && first) {
            access = *first;
        } else {
            access_open_key(&access, combination->keyspace, call_database(call),
                            resp_arguments_take(arguments));
            access_announce_read(&access);
        }
        bool suits = !access.row || access.row->kind == ROW_SET || access.row->kind == hash_kind_of(call);
        combination->sources[i] = (struct source){access.row, suits ? hash_count(access.row) : 0, i, 1};
        types_suit &= suits;
    }
    return types_suit;
}

/* `arguments` start with the sources' keys, but for the one that `access` may be. `option_count` follow. */
static int run(struct combination *combination, struct access *access, const struct call *call,
               struct bytes arguments, size_t option_count, struct buffer *reply)
{
    unsigned options = combination->options;
    bool is_first_source = call->command->keys.first == 1 && !(options & OPTION_STORES);
    bool types_suit = open_sources(combination, call, &arguments, is_first_source ? access : NULL);
    const char *error = parse_options(combination, arguments, option_count);
    if (!types_suit && (!error || options & OPTION_ON_SORTED_SET))
        return BATON_WRONG_TYPE;
    if (error)
        return reply_error(reply, "%s", error);

    combine(combination);
    if (options & OPTION_ONLY_COUNTS)
        return reply_integer(reply, combination->limit ? MIN(combination->count, combination->limit)
                                                       : combination->count);
    if (options & OPTION_ON_SORTED_SET)
        member_list_sort(&combination->result);
    if (options & OPTION_STORES)
        return member_list_store(&combination->result, access, call, reply);
    return member_list_reply(&combination->result, access->keyspace, call, combination->with_scores, reply);
}

/* Returns 0 after it has written an error. */
static size_t parse_key_count(const struct call *call, struct bytes text, struct buffer *reply)
{
    int64_t count;
    bool is_number = resp_number_parse(text, &count), is_for_sets = hash_kind_of(call) == ROW_SET;
    if (is_for_sets && (!is_number || count < 1))
        reply_error(reply, "ERR numkeys should be greater than 0");
    else if (!is_number)
        reply_error(reply, REPLY_NOT_AN_INTEGER);
    else if (count < 1)
        reply_error(reply, "ERR at least 1 input key is needed for '%s' command", call->command->name);
    else if (count >= call->count)
        reply_error(reply, is_for_sets ? "ERR Number of keys can't be greater than number of args"
                                       : REPLY_SYNTAX_ERROR);
    else
        return (size_t)count;
    return 0;
}

int combinations_run(struct access *access, const struct call *call, struct buffer *reply)
{
    struct combination combination = {access->keyspace, .options = call->command->options,
                                      .result = member_list_start(access->keyspace, call)};
    struct bytes arguments = call->arguments;
    bool has_key_count = call->command->keys.count_at;
    combination.source_count = has_key_count ? parse_key_count(call, resp_arguments_take(&arguments), reply)
                                             : call->count + !(combination.options & OPTION_STORES);
    if (combination.source_count == 0)
        return BATON_OK;
    combination.sources = memory_try(combination.source_count * sizeof(struct source));
    if (!combination.sources)
        return BATON_BUFFERS_FULL;
    size_t option_count = has_key_count ? call->count - 1 - combination.source_count : 0;
    int status = run(&combination, access, call, arguments, option_count, reply);
    member_list_free(&combination.result);
    free(combination.sources);
    return status;
}
