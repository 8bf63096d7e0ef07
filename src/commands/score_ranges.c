#include "commands/score_ranges.h"

#include "base/progress.h"
#include "commands/hash_kinds.h"

enum { MEMBERS_FOR_A_STEP = 32 };

static struct field field_at(const struct row *row, size_t rank)
{
    struct sorted_reader reader;
    sorted_reader_seek(&reader, row, rank);
    return sorted_reader_field(&reader);
}

/* These two give how many members lie below one end of a range. */

static bool find_score(const struct row *row, struct bytes text, bool is_upper, size_t *rank)
{
    bool is_open = text.length > 0 && text.data[0] == '(';
    double score;
    if (!resp_double_parse_loosely(bytes_of(text.data + is_open, text.length - is_open), &score))
        return false;
    *rank = sorted_set_count_before(
        row, (struct score_point){.number = score_number(score) + (is_open != is_upper)});
    return true;
}

/* It never looks at a score, so it serves wherever the members are in order. */
static bool find_name(const struct row *row, struct bytes text, bool is_upper, size_t *rank)
{
    uint8_t mark = text.length > 0 ? text.data[0] : 0;
    if (mark != '(' && mark != '[') {
        *rank = mark == '+' ? hash_count(row) : 0;
        return (mark == '+' || mark == '-') && text.length == 1;
    }
    bool equal_is_below = (mark == '(') != is_upper;
    *rank = 0;
    for (size_t high = hash_count(row); *rank < high;) {
        size_t middle = (*rank + high) / 2;
        if (bytes_compare(field_at(row, middle).name, bytes_of(text.data + 1, text.length - 1)) <
            equal_is_below)
            *rank = middle + 1;
        else
            high = middle;
    }
    return true;
}

static const char *find_ranks(const struct row *row, bool is_backward, struct bytes start, struct bytes stop,
                              struct rank_span *span)
{
    int64_t first, last, total = (int64_t)hash_count(row);
    if (!resp_number_parse(start, &first) || !resp_number_parse(stop, &last))
        return REPLY_NOT_AN_INTEGER;
    first = first < 0 ? MAX(first + total, 0) : first;
    last = last < 0 ? last + total : MIN(last, total - 1);
    if (first <= last)
        *span =
            (struct rank_span){(size_t)(is_backward ? total - 1 - last : first), (size_t)(last - first + 1)};
    return NULL;
}

const char *score_range_find(const struct row *row, unsigned options, struct bytes start, struct bytes stop,
                             struct rank_span *span)
{
    bool is_backward = options & OPTION_FROM_HIGHEST;
    *span = (struct rank_span){0};
    if (!(options & (OPTION_BY_SCORE | OPTION_BY_LEX)))
        return find_ranks(row, is_backward, start, stop, span);
    struct bytes lower = is_backward ? stop : start, upper = is_backward ? start : stop;
    size_t end;
    if (options & OPTION_BY_SCORE) {
        if (!find_score(row, lower, false, &span->first) || !find_score(row, upper, true, &end))
            return "ERR min or max is not a float";
    } else if (!find_name(row, lower, false, &span->first) || !find_name(row, upper, true, &end)) {
        return "ERR min or max not valid string range item";
    }
    span->count = end - MIN(end, span->first);
    return NULL;
}

HOT_LOOP void score_range_list(const struct access *access, const struct call *call, struct rank_span span,
                               bool is_backward, enum score_layout layout, struct buffer *reply)
{
    if (span.count == 0)
        return;
    struct sorted_reader reader;
    sorted_reader_seek(&reader, access->row, is_backward ? span.first + span.count - 1 : span.first);
    for (size_t left = span.count; left > 0 && !keyspace_reply_is_lost(access->keyspace, reply);
         progress_show()) {
        size_t step = MIN(left, MEMBERS_FOR_A_STEP);
        sorted_reader_prefetch(&reader, step - 1, is_backward);
        for (left -= step; step > 0; step--, sorted_reader_step(&reader, is_backward)) {
            struct field field = sorted_reader_field(&reader);
            score_layout_add(layout, call, field.name,
                             layout == SCORES_LEFT_OUT ? 0 : score_read(field.value), reply);
        }
    }
}

/* The change has its own copy of the members, since it is logged after they have gone. */
static int remove_some(struct access *access, struct rank_span span)
{
    struct score_point first = score_point_of(field_at(access->row, span.first));
    struct buffer copy = {0};
    buffer_append(&copy, first.member);
    struct change change = {.type = CHANGE_DELETE_PART, .kind = ROW_SORTED_SET};
    if (span.count > 1) {
        struct score_point last = score_point_of(field_at(access->row, span.first + span.count - 1));
        uint64_t number = htole64(last.number);
        buffer_append(&copy, bytes_of(&number, sizeof number));
        buffer_append(&copy, last.member);
        change.type = CHANGE_DELETE_RANGE;
        change.number = first.number;
    }
    int status = copy.failed
                     ? BATON_BUFFERS_FULL
                     : access_claim(access, (struct growth){.redo_bytes = access->key.length + copy.length});
    if (status == BATON_OK) {
        change.part = bytes_of(copy.data, first.member.length);
        change.value = bytes_of(copy.data + first.member.length, copy.length - first.member.length);
        status = access_change(access, &change);
    }
    buffer_free(&copy);
    return status;
}

int score_range_remove(struct access *access, struct rank_span span, const char *event)
{
    if (span.count == 0)
        return BATON_OK;
    access->keyspace->was_heavy |= span.count > SCORE_PACK_MEMBERS_MAX;
    int status = span.count == hash_count(access->row) ? access_delete(access) : remove_some(access, span);
    if (status == BATON_OK)
        access_announce_removal(access, EVENT_SORTED_SET, event);
    return status;
}
