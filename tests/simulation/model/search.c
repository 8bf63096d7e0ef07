#include "search.h"

#include <setjmp.h>

#include "dead_ends.h"
#include "moves.h"

#define CONTENTS_BYTES_MAX (64 * MIB)

enum { MOVES_MAX = 1000000 };

struct search {
    struct board board;
    struct dead_ends dead_ends;
    size_t urgent_index; /* in `by_end`: all before it are placed */
    size_t move_count, contents_bytes_before;
    jmp_buf out_of_moves;
    const struct entry *culprit;
};

/* Each function that returns false has left the board as it was, and has set `blame`. */
static bool finish_order(struct search *search, struct key_set *blame);

/* The piece has just been placed, and with it all since `last_kept`. */
static bool finish_after(struct search *search, struct piece *piece, const struct piece *last_kept,
                         struct key_set *blame)
{
    const struct key_set *known = dead_ends_find(&search->dead_ends, &search->board, piece);
    if (known)
        *blame = *known;
    else if (finish_order(search, blame))
        return true;
    bool is_to_blame = piece_meets(piece, blame);
    for (const struct piece *left_out = piece->placed_before; !is_to_blame && left_out != last_kept;
         left_out = left_out->placed_before)
        if ((is_to_blame = piece_meets(left_out, blame)))
            key_set_add(blame, piece->touches[0].key);
    if (is_to_blame && !known)
        dead_ends_add(&search->dead_ends, &search->board, piece, blame);
    return false;
}

static bool leave_out(struct search *search, struct piece *piece, struct key_set *blame)
{
    const struct piece *last_kept = search->board.last_placed;
    board_place(&search->board, piece);
    if (finish_after(search, piece, last_kept, blame))
        return true;
    board_take_back(&search->board, last_kept);
    return false;
}

/* The optional pieces that had to come before this one are left out. */
static bool play(struct search *search, struct piece *piece, struct key_set *blame)
{
    if (++search->move_count > MOVES_MAX ||
        contents_total_bytes() - search->contents_bytes_before > CONTENTS_BYTES_MAX)
        longjmp(search->out_of_moves, 1);
    struct board *board = &search->board;
    const struct piece *last_kept = board->last_placed;
    for (struct piece *earlier; (earlier = moves_blocker(piece));)
        board_place(board, earlier);
    *blame = (struct key_set){0};
    if (moves_play(board, piece, blame) && finish_after(search, piece, last_kept, blame))
        return true;
    board_take_back(board, last_kept);
    moves_widen_blame(piece, blame);
    return false;
}

/* Guesses are numbered: one for each of the piece's keys, and then one for each part. */
static bool *guess_at(const struct board *board, struct piece *piece, unsigned number)
{
    if (number < piece->touch_count)
        return moves_may_expire(board, &piece->touches[number]) ? &piece->touches[number].is_expired : NULL;
    struct part *part = &piece->parts[number - piece->touch_count];
    return moves_may_be_refused(piece, part) ? &part->is_refused : NULL;
}

static bool is_guess_to_blame(const struct piece *piece, unsigned number, const struct key_set *blame)
{
    return number < piece->touch_count
               ? key_set_has(blame, piece->touches[number].key)
               : key_set_meets_step(blame, &piece->parts[number - piece->touch_count].step);
}

static bool play_each_guess(struct search *search, struct piece *piece, unsigned number,
                            struct key_set *blame)
{
    bool *guess = NULL;
    while (number < piece->touch_count + piece->part_count &&
           !(guess = guess_at(&search->board, piece, number)))
        number++;
    if (!guess)
        return play(search, piece, blame);
    if (play_each_guess(search, piece, number + 1, blame))
        return true;
    if (!is_guess_to_blame(piece, number, blame))
        return false;
    struct key_set first_blame = *blame;
    *guess = true;
    bool is_found = play_each_guess(search, piece, number + 1, blame);
    *guess = false;
    if (is_guess_to_blame(piece, number, blame))
        key_set_add_all(blame, &first_blame);
    return is_found;
}

/* Of several reasons why a piece can't be next, it prefers one that adds no key to `blamed_before`. */
static bool try_next(struct search *search, struct piece *piece, const struct key_set *blamed_before,
                     struct key_set *blame)
{
    const struct part *misfit = moves_find_misfit(&search->board, piece, blamed_before);
    const struct piece *blocker = misfit ? NULL : moves_firm_blocker(piece);
    if (!misfit && !blocker)
        return play_each_guess(search, piece, 0, blame);
    *blame = *blamed_before;
    if (misfit)
        key_set_add_step(blame, &misfit->step);
    if (blocker && !piece_meets(blocker, blame))
        key_set_add(blame, blocker->touches[0].key);
    if (!piece_meets(piece, blame))
        key_set_add(blame, piece->touches[0].key);
    return false;
}

/* The urgent piece ends first, so only those that were called by then can come before it. */
static bool try_instead(struct search *search, const struct piece *urgent, struct key_set *blame)
{
    struct key_set tried_keys = {0}, found;
    for (unsigned key; (key = key_set_first_outside(blame, &tried_keys)) < KEYS_MAX;
         key_set_add(&tried_keys, key)) {
        for (const struct touch *touch = search->board.waiting[key];
             touch && touch->piece->entry->called < urgent->entry->ended; touch = touch->next) {
            if (touch->piece == urgent || piece_meets(touch->piece, &tried_keys))
                continue;
            if (try_next(search, touch->piece, blame, &found))
                return true;
            if (!piece_meets(touch->piece, &found)) {
                *blame = found;
                return false;
            }
            key_set_add_all(blame, &found);
        }
    }
    return false;
}

static bool try_each_next(struct search *search, struct piece *urgent, struct key_set *blame)
{
    struct key_set without = {0};
    if (urgent->is_optional) {
        if (leave_out(search, urgent, blame))
            return true;
        if (!piece_meets(urgent, blame))
            return false;
        without = *blame;
    }
    if (try_next(search, urgent, &without, blame))
        return true;
    if (!piece_meets(urgent, blame))
        return false;
    key_set_add_all(blame, &without);
    return try_instead(search, urgent, blame);
}

static struct piece *find_urgent(struct search *search)
{
    for (; search->urgent_index < search->board.piece_count; search->urgent_index++)
        if (!search->board.by_end[search->urgent_index]->is_placed)
            return search->board.by_end[search->urgent_index];
    return NULL;
}

/* Among the pieces that share a key with `near`. */
static void place_harmless(struct board *board, const struct piece *near, const struct piece *urgent)
{
    for (unsigned i = 0; near && i < near->touch_count; i++)
        for (const struct touch *touch = board->waiting[near->touches[i].key];
             touch && touch->piece->entry->called < urgent->entry->ended; touch = touch->next)
            moves_place_if_harmless(board, touch->piece);
}

static bool finish_order(struct search *search, struct key_set *blame)
{
    const struct piece *last_kept = search->board.last_placed;
    size_t urgent_index = search->urgent_index;
    struct piece *urgent = find_urgent(search);
    if (urgent)
        place_harmless(&search->board, last_kept, urgent);
    while ((urgent = find_urgent(search)) && moves_place_if_harmless(&search->board, urgent)) {
    }
    if (!urgent)
        return true;
    place_harmless(&search->board, urgent, urgent);
    if (!search->culprit || urgent->entry->ended > search->culprit->ended)
        search->culprit = urgent->entry;
    if (urgent->is_placed ? finish_order(search, blame) : try_each_next(search, urgent, blame))
        return true;
    board_take_back(&search->board, last_kept);
    search->urgent_index = urgent_index;
    return false;
}

enum verdict search_for_order(const struct entries *entries, const struct state *start,
                              struct refutation *refutation)
{
    static struct search search;
    memset(&search, 0, sizeof search);
    search.contents_bytes_before = contents_total_bytes();
    board_set_up(&search.board, entries, start);
    if (setjmp(search.out_of_moves))
        return VERDICT_TOO_TANGLED;
    if (finish_order(&search, &refutation->keys))
        return VERDICT_EXPLAINED;
    refutation->culprit = search.culprit;
    return VERDICT_REFUTED;
}
