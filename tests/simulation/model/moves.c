#include "moves.h"

#include <sys/param.h>

#include "world/scenario.h"

static bool is_on_several_keys(const struct entry *entry)
{
    return entry->step_count > 1 || (entry->step_count == 1 && entry->steps[0]->key_count > 1);
}

/* For two commands of one connection. One that waits for a lock or for the disk may be passed. */
static bool keeps_order(const struct entry *earlier, const struct entry *later)
{
    bool may_wait = scenario_has_locks_on_kv() || scenario.fills_disk;
    return later->had_one_ldm_since < earlier->called ||
           (!may_wait && (is_on_several_keys(earlier) || is_on_several_keys(later)));
}

static struct piece *find_blocker(const struct piece *piece, bool is_firm)
{
    const struct entry *entry = piece->entry;
    if (!(entry->traits & ENTRY_KEEPS_KEY_ORDER))
        return NULL;
    for (unsigned i = 0; i < piece->touch_count; i++) {
        for (const struct touch *touch = piece->touches[i].previous; touch; touch = touch->previous) {
            const struct entry *earlier = touch->piece->entry;
            if (earlier->connection == entry->connection && earlier->traits & ENTRY_KEEPS_KEY_ORDER &&
                !(is_firm && touch->piece->is_optional))
                return touch->piece;
        }
    }
    /* Replies come in order, so from the first that ended before this call, real time orders them. */
    for (struct piece *earlier = piece->earlier_command; earlier && earlier->entry->ended > entry->called;
         earlier = earlier->earlier_command)
        if (!earlier->is_placed && !(is_firm && earlier->is_optional) && keeps_order(earlier->entry, entry))
            return earlier;
    return NULL;
}

struct piece *moves_blocker(const struct piece *piece)
{
    return find_blocker(piece, false);
}

struct piece *moves_firm_blocker(const struct piece *piece)
{
    return find_blocker(piece, true);
}

static bool is_due(const struct board *board, unsigned key, int64_t ms)
{
    int64_t deadline_ms = board->state.cells[key].deadline_ms;
    return deadline_ms && deadline_ms < ms;
}

bool moves_may_expire(const struct board *board, const struct touch *touch)
{
    const struct entry *entry = touch->piece->entry;
    return is_due(board, touch->key, entry->ended_ms + 1) && !is_due(board, touch->key, entry->called_ms);
}

/* In an EXEC, a command that makes data out of data can run out of memory or redo by itself. So can one on a
 * collection, which may log more than it brought, or need memory to work in. */
bool moves_may_be_refused(const struct piece *piece, const struct part *part)
{
    enum verb verb = part->step.verb;
    bool is_admitted_late = piece->entry->traits & ENTRY_IS_SCRIPT || verb >= FIRST_COLLECTION_VERB
                                ? model_verb_has(verb, VERB_WRITES)
                                : model_verb_has(verb, VERB_LINKS_KEYS);
    return is_admitted_late && verb != VERB_SWAPDB && piece->entry->fate == ENTRY_UNKNOWN &&
           piece->entry->step_count > 1 && scenario_may_lack_room();
}

static bool fits(struct board *board, const struct entry *entry, const struct step *step)
{
    struct outcome outcome = model_apply(&board->state, step);
    /* The length of an unseen value would tell it from the others. */
    if (step->verb == VERB_APPEND && outcome.status == BATON_OK && step->outcome.number > 1 &&
        board_is_unseen(board, board->state.cells[step->keys[0]].values[0]))
        outcome.number = step->outcome.number;
    if (step->fate == STEP_ANSWERED && memcmp(&outcome, &step->outcome, sizeof outcome) != 0)
        return false;
    bool is_vital = entry->traits & ENTRY_IS_TRANSACTION || step->verb == VERB_STILL_WATCHED;
    return !is_vital || outcome.status == BATON_OK ||
           (step->verb == VERB_READ && outcome.status == BATON_NO_SUCH_ROW);
}

static bool has_due_key(const struct board *board, const struct step *step, int64_t ms)
{
    for (unsigned i = 0; i < step->key_count; i++)
        if (is_due(board, step->keys[i], ms))
            return true;
    return false;
}

const struct part *moves_find_misfit(struct board *board, struct piece *piece, const struct key_set *keys)
{
    if (!piece->only_reads)
        return NULL;
    unsigned index = piece->last_misfit;
    for (unsigned left = piece->part_count; left > 0; left--) {
        const struct step *step = &piece->parts[index].step;
        if ((!keys || key_set_meets_step(keys, step)) &&
            !has_due_key(board, step, piece->entry->ended_ms + 1) && !fits(board, piece->entry, step)) {
            piece->last_misfit = index;
            return &piece->parts[index];
        }
        index = index + 1 < piece->part_count ? index + 1 : 0;
    }
    return NULL;
}

static bool leaves_no_trace(const struct piece *piece)
{
    return piece->entry->traits & (ENTRY_IS_GLIMPSE | ENTRY_IS_AUDIT);
}

bool moves_place_if_harmless(struct board *board, struct piece *piece)
{
    if ((!piece->only_reads && !leaves_no_trace(piece)) || moves_find_misfit(board, piece, NULL) ||
        moves_blocker(piece))
        return false;
    for (unsigned i = 0; i < piece->touch_count && !leaves_no_trace(piece); i++)
        if (is_due(board, piece->touches[i].key, piece->entry->called_ms))
            return false;
    const struct piece *last_kept = board->last_placed;
    if (moves_play(board, piece, &(struct key_set){0}))
        return true;
    board_take_back(board, last_kept);
    return false;
}

/* Each value is written once, so one that a later reply shows must not be overwritten or deleted. This ends
 * most wrong orders at once. */
static bool keeps_needed_values(const struct board *board, unsigned key, const struct cell *before,
                                struct key_set *blame)
{
    for (unsigned i = 0; i < HASH_FIELDS && !before->may_have_twin; i++) {
        const struct witness *witness = board_waiting_witness(board, before->values[i]);
        if (witness && value_origin(before->values[i]) != value_origin(board->state.cells[key].values[i])) {
            key_set_add(blame, key);
            key_set_add(blame, witness->key);
            return false;
        }
    }
    return true;
}

static bool play_step(struct board *board, const struct piece *piece, const struct step *step,
                      struct key_set *blame)
{
    bool may_destroy = model_verb_has(step->verb, VERB_WRITES) && !leaves_no_trace(piece);
    /* What a RENAME takes from its first key lives on, and so does all that a SWAPDB moves. */
    unsigned first = step->verb == VERB_SWAPDB ? 2 : model_verb_has(step->verb, VERB_CARRIES);
    unsigned count = may_destroy ? step->key_count : 0;
    struct cell before[STEP_KEYS_MAX];
    for (unsigned i = first; i < count; i++)
        before[i] = board->state.cells[step->keys[i]];
    if (!fits(board, piece->entry, step)) {
        key_set_add_step(blame, step);
        return false;
    }
    for (unsigned i = first; i < count; i++)
        if (!keeps_needed_values(board, step->keys[i], &before[i], blame))
            return false;
    return true;
}

static bool must_precede(const struct entry *first, const struct entry *second)
{
    return first->ended < second->called ||
           (first->connection == second->connection && first->called < second->called &&
            first->traits & second->traits & ENTRY_KEEPS_KEY_ORDER);
}

static bool may_be_partly_refused(const struct piece *piece)
{
    for (unsigned i = 0; i < piece->part_count; i++)
        if (moves_may_be_refused(piece, &piece->parts[i]))
            return true;
    return false;
}

/* Whether a string of that origin can't be in the key both before the piece and after it. */
static bool rules_out(const struct touch *touch, unsigned origin)
{
    if (touch->piece->is_optional || may_be_partly_refused(touch->piece))
        return false;
    return (touch->is_replaced && !leaves_no_trace(touch->piece)) ||
           (touch->reading && value_origin(touch->reading->outcome.values[0]) != origin);
}

/* A string that has just been written comes too early if it can't last until a reply shows it. */
static bool can_last(const struct board *board, unsigned key)
{
    const struct cell *cell = &board->state.cells[key];
    const struct witness *witness = board_waiting_witness(board, cell->values[0]);
    if (cell->kind != CELL_PLAIN || cell->may_have_twin || !witness || witness->key != key)
        return true;
    const struct entry *reader = witness->piece->entry;
    bool is_ruled_out = false;
    for (const struct touch *touch = board->waiting[key];
         touch && touch->piece->entry->called < reader->ended; touch = touch->next) {
        if (touch->is_moved_away)
            return true;
        is_ruled_out |=
            must_precede(touch->piece->entry, reader) && rules_out(touch, value_origin(cell->values[0]));
    }
    return !is_ruled_out;
}

static struct cell cell_met(const struct touch *touch)
{
    const struct cell *cell = &touch->cell_before;
    bool has_expired =
        touch->is_expired || (cell->deadline_ms && cell->deadline_ms < touch->piece->entry->called_ms);
    return has_expired ? (struct cell){.watchers = cell->watchers} : *cell;
}

/* A watch lasts while its key looks the same. The node may be stricter. An absent key that is set with a
 * deadline in the past stays absent. As in Redis, a stream's group is no part of what is watched. */
static void update_watchers(struct cell *cell, const struct touch *touch)
{
    struct cell before = cell_met(touch);
    cell->watchers = before.watchers;
    before.may_have_twin = cell->may_have_twin;
    before.next_for_group = cell->next_for_group;
    before.pending = cell->pending;
    bool may_stay_absent =
        before.kind == CELL_ABSENT && cell->deadline_ms && cell->deadline_ms < touch->piece->entry->ended_ms;
    if (!may_stay_absent && memcmp(cell, &before, sizeof before) != 0)
        cell->watchers = 0;
}

bool moves_play(struct board *board, struct piece *piece, struct key_set *blame)
{
    const struct touch *touches_end = piece->touches + piece->touch_count;
    board_place(board, piece);
    if (piece->is_impossible) {
        key_set_add(blame, piece->touches[0].key);
        return false;
    }
    for (const struct touch *touch = piece->touches; touch < touches_end; touch++)
        board->state.cells[touch->key] = cell_met(touch);
    for (const struct part *part = piece->parts; part < piece->parts + piece->part_count; part++)
        if (!part->is_refused && !play_step(board, piece, &part->step, blame))
            return false;
    for (const struct touch *touch = piece->touches; touch < touches_end; touch++) {
        struct cell *cell = &board->state.cells[touch->key];
        if (leaves_no_trace(piece))
            *cell = touch->cell_before;
        else if (piece->parts[0].step.verb != VERB_WATCH)
            update_watchers(cell, touch);
        if (value_origin(cell->values[0]) != value_origin(touch->cell_before.values[0]) &&
            !can_last(board, touch->key)) {
            key_set_add(blame, touch->key);
            return false;
        }
    }
    board_rehash(board, piece);
    return true;
}

void moves_widen_blame(const struct piece *piece, struct key_set *blame)
{
    for (unsigned i = piece->part_count; i-- > 0;) {
        const struct step *step = &piece->parts[i].step;
        if (model_verb_has(step->verb, VERB_LINKS_KEYS) && key_set_meets_step(blame, step))
            key_set_add_step(blame, step);
    }
}
