/* Redis's sorted set: a hash (hash.h) of members and their scores, which are also kept in the order of score
 * and then member. A small one is a score pack. A large one has a rank tree beside its field index.
 *
 * It has a hash's records, and one more, which deletes the members from one point of the order to another.
 * That is safe to replay, since what it does to a member depends on nothing but the member and its score:
 *
 *   - If the log names a member, then from that record on it is as it was on the node that wrote the log,
 *     whatever was copied and whatever earlier ranges did to it.
 *   - If not, it had one score, or was absent, until some range may have taken it. A copy from before that
 *     loses it to the same range, and a copy from afterwards never had it.
 *
 * A range of ranks would not be safe. Any thread may read a small one; only the partition's owner a large
 * one. */
#pragma once

#include "types/hash.h"
#include "types/rank_tree.h"
#include "types/score_pack.h"

/* `number` and `part` are the first point. `value` is the last point: its number, lowest byte first, and then
 * its member. */
#define CHANGE_DELETE_RANGE ((enum change_type)(CHANGE_DELETE_PART + 1))

extern const struct row_type SORTED_SET_TYPE;
extern const struct large_form LARGE_SORTED_SET;

/* The rank that a member at that point has, or would have. The row may be NULL. */
size_t sorted_set_count_before(const struct row *row, struct score_point point);

/* It holds until the row changes. */
struct sorted_reader {
    struct rank_cursor cursor;
    const uint8_t *pack; /* NULL for a large row */
    size_t rank;
    uint16_t offsets[SCORE_PACK_MEMBERS_MAX + 1]; /* up to that of `rank` */
};

/* There must be a member of that rank. */
void sorted_reader_seek(struct sorted_reader *reader, const struct row *row, size_t rank);

/* Asks for the members of that many next steps, so that their cache misses overlap. */
void sorted_reader_prefetch(const struct sorted_reader *reader, size_t count, bool is_backward);

static inline struct field sorted_reader_field(const struct sorted_reader *reader)
{
    if (reader->pack)
        return score_pack_field(reader->pack + reader->offsets[reader->rank]);
    return field_of_row(rank_cursor_entry(&reader->cursor).part);
}

/* After a step beyond either end, it is good for nothing more. */
static inline void sorted_reader_step(struct sorted_reader *reader, bool is_backward)
{
    if (!reader->pack) {
        if (is_backward)
            rank_cursor_previous(&reader->cursor);
        else
            rank_cursor_next(&reader->cursor);
    } else if (is_backward) {
        reader->rank--;
    } else {
        size_t offset = reader->offsets[reader->rank++];
        reader->offsets[reader->rank] = (uint16_t)(offset + score_pack_entry_size(reader->pack + offset));
    }
}
