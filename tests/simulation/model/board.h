/* A position of the search: which entries have a place in the order so far, and what the keys hold after
 * them. Entries are placed and taken back last in, first out, at a cost that depends only on their own keys.
 */
#pragma once

#include "history.h"
#include "key_set.h"

/* A piece's use of one key. While the piece has no place, it is in that key's list, by the time of the call.
 */
struct touch {
    struct touch *previous, *next;
    struct piece *piece;
    unsigned key;
    const struct step *reading;      /* one whose reply shows the key as a string, or as none; may be NULL */
    bool is_replaced, is_moved_away; /* if it holds a string */
    bool is_expired;                 /* a guess, for a deadline that passes during the call */
    uint64_t mark;                   /* random, for the hash of a set of pieces */
    struct cell cell_before;
    uint64_t hash_before;
};

/* A step, or one key's share of a step that treats each key alone. */
struct part {
    struct step step;
    bool is_refused; /* a guess, for an entry that got no reply */
};

/* An entry, made ready for the search. */
struct piece {
    const struct entry *entry;
    struct part *parts;
    struct touch *touches;
    unsigned part_count, touch_count;
    struct piece *earlier_command; /* of its connection */
    bool only_reads;
    bool is_optional;   /* it got no reply, and nobody saw what it writes */
    bool is_impossible; /* a transaction, one of whose steps was refused */

    bool is_placed;
    struct piece *placed_before;
    unsigned last_misfit; /* the part that is likeliest not to fit again */
    struct dead_end_kind *dead_end_kinds;
};

/* A reply that showed a value. */
struct witness {
    struct witness *next;
    const struct piece *piece;
    unsigned key;
};

struct board {
    struct piece **by_end;
    size_t piece_count;
    struct piece *last_placed;
    struct state state;
    struct touch *waiting[KEYS_MAX]; /* the first of each key's list */
    uint64_t hashes[KEYS_MAX];       /* of a key's cell, and of which of its pieces are placed */
    struct witness **witnesses;      /* by value_origin() */
};

/* Leaves out the entries that can't matter. */
void board_set_up(struct board *board, const struct entries *entries, const struct state *start);

/* The caller may then change the cells of the piece's keys, and must call board_rehash() if it goes on. */
void board_place(struct board *board, struct piece *piece);
void board_rehash(struct board *board, const struct piece *piece);
/* Takes back all that was placed after `last_kept`, which is NULL for the start. */
void board_take_back(struct board *board, const struct piece *last_kept);

/* Whether it was invented, and no reply shows it. The search doesn't tell such values apart. */
bool board_is_unseen(const struct board *board, struct value value);
/* One that showed this value, surely happened, and has no place yet. NULL if there is none. */
const struct witness *board_waiting_witness(const struct board *board, struct value value);

static inline bool piece_meets(const struct piece *piece, const struct key_set *keys)
{
    for (unsigned i = 0; i < piece->touch_count; i++)
        if (key_set_has(keys, piece->touches[i].key))
            return true;
    return false;
}
