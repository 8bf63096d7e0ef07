#include "dead_ends.h"

#include <sys/param.h>

enum { FIRST_CAPACITY = 256 };

/* A set of keys that was to blame after some piece, and so is worth a look whenever that is placed again. */
struct dead_end_kind {
    struct dead_end_kind *next;
    struct key_set set;
    unsigned key_count, keys[];
};

static uint64_t hash_of(const struct board *board, const struct dead_end_kind *kind)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < kind->key_count; i++)
        hash ^= board->hashes[kind->keys[i]];
    return hash;
}

static uint64_t *slot_of(const struct dead_ends *dead_ends, uint64_t hash)
{
    size_t slot = hash & (dead_ends->capacity - 1);
    while (dead_ends->slots[slot] && dead_ends->slots[slot] != hash)
        slot = (slot + 1) & (dead_ends->capacity - 1);
    return &dead_ends->slots[slot];
}

static void grow(struct dead_ends *dead_ends)
{
    struct dead_ends old = *dead_ends;
    dead_ends->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
    dead_ends->slots = world_allocate(dead_ends->capacity * sizeof *dead_ends->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            *slot_of(dead_ends, old.slots[i]) = old.slots[i];
}

static const struct dead_end_kind *kind_of(struct piece *piece, const struct key_set *blame)
{
    struct dead_end_kind *kind;
    for (kind = piece->dead_end_kinds; kind; kind = kind->next)
        if (memcmp(&kind->set, blame, sizeof *blame) == 0)
            return kind;
    size_t count = 0;
    for (unsigned i = 0; i < KEY_SET_WORDS; i++)
        count += (size_t)__builtin_popcountll(blame->words[i]);
    kind = world_allocate(sizeof *kind + count * sizeof *kind->keys);
    for (unsigned key; (key = key_set_first_outside(blame, &kind->set)) < KEYS_MAX;
         key_set_add(&kind->set, key))
        kind->keys[kind->key_count++] = key;
    kind->next = piece->dead_end_kinds;
    return piece->dead_end_kinds = kind;
}

void dead_ends_add(struct dead_ends *dead_ends, const struct board *board, struct piece *piece,
                   const struct key_set *blame)
{
    if (dead_ends->count >= dead_ends->capacity / 2)
        grow(dead_ends);
    uint64_t hash = hash_of(board, kind_of(piece, blame)), *slot = slot_of(dead_ends, hash);
    dead_ends->count += !*slot;
    *slot = hash;
}

const struct key_set *dead_ends_find(const struct dead_ends *dead_ends, const struct board *board,
                                     const struct piece *piece)
{
    for (const struct dead_end_kind *kind = piece->dead_end_kinds; kind; kind = kind->next)
        if (*slot_of(dead_ends, hash_of(board, kind)))
            return &kind->set;
    return NULL;
}
