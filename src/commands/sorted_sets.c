/* Redis's commands on single members of a sorted set. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_edit.h"
#include "commands/hash_kinds.h"
#include "protocol/resp_double.h"
#include "types/sorted_set.h"

/* In the order of FLAG_NAMES. */
enum { NX = 1 << 0, XX = 1 << 1, GT = 1 << 2, LT = 1 << 3, CH = 1 << 4, INCR = 1 << 5 };
static const char *const FLAG_NAMES[] = {"nx", "xx", "gt", "lt", "ch", "incr"};

struct addition {
    unsigned flags;
    struct bytes pairs;
    uint32_t count; /* of their scores and members */
    double score;   /* of the first pair; then the last one that a member was given */
    int64_t added, changed, passed;
};

static unsigned flag_of(struct bytes word)
{
    for (unsigned i = 0; word.length > 0 && word.data[0] > '9' && i < COUNT_OF(FLAG_NAMES); i++)
        if (resp_argument_is(word, FLAG_NAMES[i]))
            return 1U << i;
    return 0;
}

/* Returns an error, or NULL. */
static const char *parse_addition(struct addition *addition)
{
    unsigned flag;
    for (struct bytes rest = addition->pairs, word;
         resp_arguments_next(&rest, &word) && (flag = flag_of(word)); addition->count--) {
        addition->flags |= flag;
        addition->pairs = rest;
    }
    if (addition->count == 0 || addition->count % 2)
        return REPLY_SYNTAX_ERROR;
    if (addition->flags & NX && addition->flags & XX)
        return "ERR XX and NX options at the same time are not compatible";
    if (!powerof2(addition->flags & (NX | GT | LT)))
        return "ERR GT, LT, and/or NX options at the same time are not compatible";
    if (addition->flags & INCR && addition->count > 2)
        return "ERR INCR option supports a single increment-element pair";
    double later_score, *score = &addition->score;
    for (struct bytes pairs = addition->pairs; pairs.length > 0; score = &later_score, progress_show())
        if (!resp_double_parse(hash_edit_take_field(&pairs).name, score))
            return REPLY_NOT_A_FLOAT;
    return NULL;
}

static void add_member(struct access *access, struct addition *addition, struct bytes member)
{
    unsigned flags = addition->flags;
    struct bytes value;
    bool is_there = hash_find(access->row, member, &value);
    if (flags & (is_there ? NX : XX))
        return;
    double old_score = is_there ? score_read(value) : NAN;
    if (is_there && flags & INCR)
        addition->score += old_score;
    if (isnan(addition->score) || (flags & GT && addition->score <= old_score) ||
        (flags & LT && addition->score >= old_score))
        return;
    addition->passed++;
    if (addition->score == old_score)
        return;
    uint8_t room[SCORE_BYTES_MAX];
    hash_edit_put(access, ROW_SORTED_SET, (struct field){member, score_write(room, addition->score)});
    addition->added += !is_there;
    addition->changed++;
}

int sorted_sets_add(struct access *access, const struct call *call, struct buffer *reply)
{
    struct addition addition = {call->command->options & OPTION_INCREMENTS ? INCR : 0,
                                .pairs = call->arguments, .count = call->count};
    const char *error = parse_addition(&addition);
    if (error)
        return reply_error(reply, "%s", error);
    if (access_holds_other_than(access, ROW_SORTED_SET))
        return BATON_WRONG_TYPE;
    if (!hash_edit_names_fit(addition.pairs, NAMES_AFTER_SCORES, reply))
        return BATON_OK;
    int status = access_begin_changes(
        access, hash_edit_memory_for(ROW_SORTED_SET, addition.count / 2, addition.pairs.length));
    if (status != BATON_OK)
        return status;
    for (struct bytes pairs = addition.pairs; pairs.length > 0; progress_show()) {
        bool is_first = pairs.data == addition.pairs.data;
        struct bytes score = resp_arguments_take(&pairs);
        if (!is_first)
            resp_double_parse(score, &addition.score);
        add_member(access, &addition, resp_arguments_take(&pairs));
    }
    access_end_changes(access);

    if (addition.changed > 0)
        access_announce(access, EVENT_SORTED_SET, addition.flags & INCR ? "zincr" : "zadd");
    if (!(addition.flags & INCR))
        return reply_integer(reply, addition.flags & CH ? addition.changed : addition.added);
    if (isnan(addition.score))
        return reply_error(reply, "ERR resulting score is not a number (NaN)");
    return addition.passed ? reply_double(reply, call->version, addition.score)
                           : reply_null(reply, call->version);
}

static int reply_score(const struct access *access, const struct call *call, struct bytes member,
                       struct buffer *reply)
{
    struct bytes value;
    return hash_find(access->row, member, &value) ? reply_double(reply, call->version, score_read(value))
                                                  : reply_null(reply, call->version);
}

int sorted_sets_score(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_SORTED_SET))
        return BATON_WRONG_TYPE;
    return reply_score(access, call, resp_arguments_last(call->arguments), reply);
}

int sorted_sets_scores(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_SORTED_SET))
        return BATON_WRONG_TYPE;
    reply_array(reply, call->count);
    for (struct bytes members = call->arguments, member;
         resp_arguments_next(&members, &member) && !keyspace_reply_is_lost(access->keyspace, reply);
         progress_show())
        reply_score(access, call, member, reply);
    return BATON_OK;
}

int sorted_sets_rank(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct field field = {.name = resp_arguments_take(&arguments)};
    bool with_score = call->count > 1;
    if (call->count > 2)
        return reply_wrong_arity(reply, call->command->name);
    if (with_score && !resp_argument_is(resp_arguments_take(&arguments), "withscore"))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    if (access_holds_other_than(access, ROW_SORTED_SET))
        return BATON_WRONG_TYPE;
    if (!hash_find(access->row, field.name, &field.value))
        return with_score ? reply_null_array(reply, call->version) : reply_null(reply, call->version);

    size_t rank = sorted_set_count_before(access->row, score_point_of(field));
    if (call->command->options & OPTION_FROM_HIGHEST)
        rank = hash_count(access->row) - 1 - rank;
    if (with_score)
        reply_array(reply, 2);
    reply_integer(reply, (int64_t)rank);
    return with_score ? reply_double(reply, call->version, score_read(field.value)) : BATON_OK;
}
