/* A small sorted set, packed into a row's value, in its order:
 *
 *   | count | member's length, score's length, member, score | ...
 *
 * Each length is one byte. Packs are logged as they are, so this is part of the file format. Any thread. */
#pragma once

#include "types/score.h"

enum { SCORE_PACK_MEMBERS_MAX = 128, SCORE_PACK_FIRST_OFFSET = 1 };

extern const struct pack_form SCORE_PACK;

static inline struct field score_pack_field(const uint8_t *entry)
{
    return (struct field){bytes_of(entry + 2, entry[0]), bytes_of(entry + 2 + entry[0], entry[1])};
}

static inline size_t score_pack_entry_size(const uint8_t *entry)
{
    return (size_t)2 + entry[0] + entry[1];
}

size_t score_pack_count_before(struct bytes pack, struct score_point point);
/* As a form's `without`, for all members from `first` to `last`. */
size_t score_pack_without_range(struct bytes pack, struct score_point first, struct score_point last,
                                uint8_t out[static FIELD_PACK_BYTES_MAX]);
