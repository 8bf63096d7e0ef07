/* Redis's commands that take the lowest or highest members of a sorted set. */
#include "commands/blocking.h"
#include "commands/families.h"
#include "commands/hash_kinds.h"
#include "commands/multi_pop.h"
#include "commands/score_ranges.h"

const struct blocking SORTED_POP_BLOCKING = {blocking_timeout_is_last, .kind = ROW_SORTED_SET};
const struct blocking SORTED_MULTI_POP_BLOCKING = {blocking_timeout_is_first, .kind = ROW_SORTED_SET};

static struct rank_span span_at_an_end(const struct access *access, size_t wanted, bool is_highest)
{
    size_t total = hash_count(access->row), count = MIN(wanted, total);
    return (struct rank_span){is_highest ? total - count : 0, count};
}

static int pop(struct access *access, const struct call *call, struct rank_span span, bool is_highest,
               enum score_layout layout, struct buffer *reply)
{
    score_range_list(access, call, span, is_highest, layout, reply);
    return score_range_remove(access, span, is_highest ? "zpopmax" : "zpopmin");
}

int sorted_pops_pop(struct access *access, const struct call *call, struct buffer *reply)
{
    int64_t wanted = 1;
    if (call->count > 1)
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    if (call->count == 1 && (!resp_number_parse(resp_arguments_last(call->arguments), &wanted) || wanted < 0))
        return reply_error(reply, REPLY_NOT_POSITIVE);
    if (access_holds_other_than(access, ROW_SORTED_SET))
        return BATON_WRONG_TYPE;
    bool is_highest = call->command->options & OPTION_FROM_HIGHEST;
    struct rank_span span = span_at_an_end(access, (size_t)wanted, is_highest);
    enum score_layout layout = call->count == 1 ? score_layout_for(call, true) : SCORES_IN_LINE;
    score_layout_open(layout, span.count, reply);
    return pop(access, call, span, is_highest, layout, reply);
}

int sorted_pops_wait(struct access *access, const struct call *call, struct buffer *reply)
{
    int status = multi_pop_find_by_last_timeout(access, call, ROW_SORTED_SET, reply);
    if (status != MULTI_POP_FOUND)
        return status;
    bool is_highest = call->command->options & OPTION_FROM_HIGHEST;
    struct rank_span span = span_at_an_end(access, 1, is_highest);
    reply_array(reply, 1 + 2 * span.count);
    reply_bulk(reply, access->key);
    return pop(access, call, span, is_highest, SCORES_IN_LINE, reply);
}

int sorted_pops_multi(struct access *access, const struct call *call, struct buffer *reply)
{
    struct multi_pop request = {.kind = ROW_SORTED_SET, .ends = {"min", "max"}};
    int status = multi_pop_find(access, call, &request, reply);
    if (status != MULTI_POP_FOUND)
        return status;
    bool is_highest = request.end == 1;
    struct rank_span span = span_at_an_end(access, request.count, is_highest);
    reply_array(reply, 2);
    reply_bulk(reply, access->key);
    score_layout_open(SCORES_IN_PAIRS, span.count, reply);
    return pop(access, call, span, is_highest, SCORES_IN_PAIRS, reply);
}
