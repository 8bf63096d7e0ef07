/* A set of the model's keys. All zeros is the empty one. */
#pragma once

#include "model.h"

enum { KEY_SET_WORD_BITS = 64, KEY_SET_WORDS = KEYS_MAX / KEY_SET_WORD_BITS };

struct key_set {
    uint64_t words[KEY_SET_WORDS];
};

static inline bool key_set_has(const struct key_set *set, unsigned key)
{
    return set->words[key / KEY_SET_WORD_BITS] >> key % KEY_SET_WORD_BITS & 1;
}

static inline void key_set_add(struct key_set *set, unsigned key)
{
    set->words[key / KEY_SET_WORD_BITS] |= UINT64_C(1) << key % KEY_SET_WORD_BITS;
}

static inline void key_set_add_all(struct key_set *set, const struct key_set *others)
{
    for (unsigned i = 0; i < KEY_SET_WORDS; i++)
        set->words[i] |= others->words[i];
}

/* The lowest key that is in `set` but not in `taken`, or KEYS_MAX. */
static inline unsigned key_set_first_outside(const struct key_set *set, const struct key_set *taken)
{
    for (unsigned i = 0; i < KEY_SET_WORDS; i++)
        if (set->words[i] & ~taken->words[i])
            return i * KEY_SET_WORD_BITS + (unsigned)__builtin_ctzll(set->words[i] & ~taken->words[i]);
    return KEYS_MAX;
}

static inline void key_set_add_step(struct key_set *set, const struct step *step)
{
    for (unsigned i = 0; i < step->key_count; i++)
        key_set_add(set, step->keys[i]);
}

static inline bool key_set_meets_step(const struct key_set *set, const struct step *step)
{
    for (unsigned i = 0; i < step->key_count; i++)
        if (key_set_has(set, step->keys[i]))
            return true;
    return false;
}
