/* Redis Cluster's slots, by which keys are dealt out to node groups. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/hints.h"

enum { SLOT_COUNT = 16384, SLOT_WORD_BITS = 64 };

/* Node groups have the numbers below this. */
enum { GROUP_COUNT_MAX = 1024 };

/* All zeros is an empty one. This layout is in the files. */
struct slot_set {
    uint64_t words[SLOT_COUNT / SLOT_WORD_BITS];
};

/* False only if it has no `{`. For the usual short key, this is half the work of a call to memchr(). */
static inline bool key_may_have_tag(struct bytes key)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t first, last;
    if (key.length < sizeof first || key.length > 2 * sizeof first)
        return key.length && memchr(key.data, '{', key.length);
    memcpy(&first, key.data, sizeof first);
    memcpy(&last, key.data + key.length - sizeof last, sizeof last);
    first ^= ones * '{';
    last ^= ones * '{';
    return (((first - ones) & ~first) | ((last - ones) & ~last)) & ones << 7;
}

/* A key's tag is the text between its first `{` and the next `}`, if there is any. */
static inline bool key_find_tag(struct bytes key, struct bytes *tag)
{
    const uint8_t *open = unlikely(key_may_have_tag(key)) ? memchr(key.data, '{', key.length) : NULL;
    if (likely(!open))
        return false;
    const uint8_t *start = open + 1, *close = memchr(start, '}', key.length - (size_t)(start - key.data));
    if (!close || close == start)
        return false;
    *tag = bytes_of(start, (size_t)(close - start));
    return true;
}

unsigned slot_of_key(struct bytes key);

static inline bool slot_set_has(const struct slot_set *set, unsigned slot)
{
    return set->words[slot / SLOT_WORD_BITS] >> slot % SLOT_WORD_BITS & 1;
}

static inline void slot_set_put(struct slot_set *set, unsigned slot, bool has)
{
    set->words[slot / SLOT_WORD_BITS] ^= (uint64_t)(slot_set_has(set, slot) != has) << slot % SLOT_WORD_BITS;
}

static inline bool slot_set_has_key(const struct slot_set *set, struct bytes key)
{
    return slot_set_has(set, slot_of_key(key));
}

unsigned slot_set_count(const struct slot_set *set);
bool slot_set_equals(const struct slot_set *one, const struct slot_set *other);
bool slot_set_covers(const struct slot_set *set, const struct slot_set *part);
void slot_set_add(struct slot_set *set, const struct slot_set *more);
void slot_set_subtract(struct slot_set *set, const struct slot_set *part);

struct slot_range {
    unsigned first, end;
};

/* Finds the next run of slots after `*range`, which starts as all zeros. */
bool slot_set_next_range(const struct slot_set *set, struct slot_range *range);

/* As text, such as "0-99,150", which the caller frees. */
char *slot_set_format(const struct slot_set *set);
bool slot_set_parse(struct slot_set *set, const char *text);
