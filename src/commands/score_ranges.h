/* Runs of a sorted set's members: how a command names one, answers with it and removes it. */
#pragma once

#include "commands/access.h"
#include "commands/command.h"
#include "protocol/resp_double.h"
#include "types/sorted_set.h"

/* The ranks from `first` on. */
struct rank_span {
    size_t first, count;
};

/* Reads the two ends of a range, in the way that the options of hash_kinds.h say, and finds it in the row,
 * which is a sorted set or NULL. Returns an error, or NULL. */
const char *score_range_find(const struct row *row, unsigned options, struct bytes start, struct bytes stop,
                             struct rank_span *span);

/* The key goes with its last member. It claims for itself, and returns what access_claim() does. */
int score_range_remove(struct access *access, struct rank_span span, const char *event);

enum score_layout { SCORES_LEFT_OUT, SCORES_IN_LINE, SCORES_IN_PAIRS };

static inline enum score_layout score_layout_for(const struct call *call, bool with_scores)
{
    return !with_scores ? SCORES_LEFT_OUT : call->version == RESP3 ? SCORES_IN_PAIRS : SCORES_IN_LINE;
}

static inline void score_layout_open(enum score_layout layout, size_t count, struct buffer *reply)
{
    reply_array(reply, layout == SCORES_IN_LINE ? 2 * count : count);
}

static inline void score_layout_add(enum score_layout layout, const struct call *call, struct bytes member,
                                    double score, struct buffer *reply)
{
    if (layout == SCORES_IN_PAIRS)
        reply_array(reply, 2);
    reply_bulk(reply, member);
    if (layout != SCORES_LEFT_OUT)
        reply_double(reply, call->version, score);
}

/* Adds the members to an array that is open already. */
void score_range_list(const struct access *access, const struct call *call, struct rank_span span,
                      bool is_backward, enum score_layout layout, struct buffer *reply);
