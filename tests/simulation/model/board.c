#include "board.h"

#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

bool board_is_unseen(const struct board *board, struct value value)
{
    return value_origin(value) && !board->witnesses[value_origin(value)];
}

/* All that matters about an unseen value is whether INCR can change it. */
static uint64_t hash_of(const struct board *board, struct cell cell, unsigned key)
{
    for (struct value *value = cell.values; value < cell.values + HASH_FIELDS; value++)
        if (board_is_unseen(board, *value))
            *value = (struct value){.number = UINT32_MAX, .padding = value->padding || value->appended};
    return XXH3_64bits_withSeed(&cell, sizeof cell, key);
}

/* A refused step did nothing, and a read with no reply says nothing, unless the entry depends on it. */
static bool matters(const struct entry *entry, const struct step *step)
{
    if (step->fate == STEP_REFUSED || step->key_count == 0)
        return false;
    return step->fate == STEP_ANSWERED || model_verb_has(step->verb, VERB_WRITES) ||
           step->verb == VERB_STILL_WATCHED || entry->traits & ENTRY_IS_TRANSACTION;
}

static void add_parts(struct piece *piece)
{
    const struct entry *entry = piece->entry;
    size_t count = 0;
    for (unsigned i = 0; i < entry->step_count; i++)
        count += model_part_count(entry->steps[i]);
    piece->parts = world_allocate(count * sizeof *piece->parts);
    piece->only_reads = true;
    for (unsigned i = 0; i < entry->step_count; i++) {
        const struct step *step = entry->steps[i];
        piece->is_impossible |= step->fate == STEP_REFUSED && entry->traits & ENTRY_IS_TRANSACTION;
        if (!matters(entry, step))
            continue;
        piece->only_reads &= !model_verb_has(step->verb, VERB_WRITES);
        for (unsigned j = 0; j < model_part_count(step); j++)
            piece->parts[piece->part_count++].step = model_part(step, j);
    }
}

static void note_use(struct touch *touch, const struct step *step)
{
    touch->is_replaced |= model_verb_has(step->verb, VERB_REPLACES);
    touch->is_moved_away |= model_verb_has(step->verb, VERB_CARRIES) &&
                            (step->keys[0] == touch->key || step->verb == VERB_SWAPDB);
    if ((step->verb == VERB_READ || step->verb == VERB_MGET) && step->fate == STEP_ANSWERED)
        touch->reading = step;
}

static void add_touches(struct piece *piece)
{
    static struct touch *touch_of[KEYS_MAX];
    const struct part *parts_end = piece->parts + piece->part_count;
    size_t most = 0;
    for (const struct part *part = piece->parts; part < parts_end; part++)
        most += part->step.key_count;
    piece->touches = world_allocate(MIN(most, KEYS_MAX) * sizeof *piece->touches);
    for (const struct part *part = piece->parts; part < parts_end; part++) {
        for (unsigned i = 0; i < part->step.key_count; i++) {
            unsigned key = part->step.keys[i];
            if (!touch_of[key] || touch_of[key]->piece != piece) {
                touch_of[key] = &piece->touches[piece->touch_count++];
                *touch_of[key] = (struct touch){.piece = piece, .key = key, .mark = world_below(UINT64_MAX)};
            }
            note_use(touch_of[key], &part->step);
        }
    }
}

/* NULL if it can't matter. */
static struct piece *create_piece(const struct entry *entry)
{
    if (entry->fate == ENTRY_VOID)
        return NULL;
    struct piece *piece = world_allocate(sizeof *piece);
    piece->entry = entry;
    add_parts(piece);
    if (piece->part_count == 0 ||
        (entry->fate == ENTRY_UNKNOWN && (piece->only_reads || entry->traits & ENTRY_IS_GLIMPSE)))
        return NULL;
    add_touches(piece);
    return piece;
}

static void add_witness(struct board *board, const struct piece *piece, unsigned key, struct value value)
{
    unsigned origin = value_origin(value);
    if (!origin)
        return;
    struct witness *witness = world_allocate(sizeof *witness);
    *witness = (struct witness){board->witnesses[origin], piece, key};
    board->witnesses[origin] = witness;
}

static void add_witnesses(struct board *board, const struct piece *piece)
{
    for (const struct part *part = piece->parts; part < piece->parts + piece->part_count; part++) {
        const struct step *step = &part->step;
        if (step->fate != STEP_ANSWERED)
            continue;
        for (unsigned i = 0; i < HASH_FIELDS; i++)
            add_witness(board, piece, step->keys[0], step->outcome.values[i]);
        /* For an element, it only matters whether anyone saw it. */
        for (unsigned i = 0; i < contents_count(step->outcome.contents); i++)
            if (board_is_unseen(board, step->outcome.contents->elements[i].name))
                add_witness(board, piece, step->keys[0], step->outcome.contents->elements[i].name);
        if (step->verb == VERB_INCR || step->verb == VERB_HINCRBY)
            add_witness(board, piece, step->keys[0],
                        (struct value){.number = (uint32_t)step->outcome.number});
    }
}

static bool was_seen(const struct board *board, const struct piece *piece)
{
    for (const struct part *part = piece->parts; part < piece->parts + piece->part_count; part++)
        for (unsigned i = 0; i < part->step.value_count; i++)
            if (board_waiting_witness(board, part->step.values[i]))
                return true;
    return false;
}

static void link_touch(struct board *board, struct touch *touch)
{
    *(touch->previous ? &touch->previous->next : &board->waiting[touch->key]) = touch;
    if (touch->next)
        touch->next->previous = touch;
}

static void unlink_touch(struct board *board, const struct touch *touch)
{
    *(touch->previous ? &touch->previous->next : &board->waiting[touch->key]) = touch->next;
    if (touch->next)
        touch->next->previous = touch->previous;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The rows of one scan share their moments, so their addresses, which follow the history, break ties. */
static int by_call(const void *left, const void *right)
{
    const struct piece *a = *(struct piece *const *)left, *b = *(struct piece *const *)right;
    int order = compare(a->entry->called, b->entry->called);
    return order ? order : compare((uintptr_t)a, (uintptr_t)b);
}

static int by_end(const void *left, const void *right)
{
    const struct piece *a = *(struct piece *const *)left, *b = *(struct piece *const *)right;
    int order = compare(a->entry->ended, b->entry->ended);
    return order ? order : by_call(left, right);
}

static void create_pieces(struct board *board, const struct entries *entries)
{
    size_t count = 0;
    const struct entry *entry;
    STAILQ_FOREACH (entry, entries, link)
        count++;
    board->by_end = world_allocate(count * sizeof(struct piece *));
    struct piece *last_commands[CONNECTIONS_MAX + 1] = {0};
    STAILQ_FOREACH (entry, entries, link) {
        struct piece *piece = create_piece(entry);
        if (!piece)
            continue;
        board->by_end[board->piece_count++] = piece;
        add_witnesses(board, piece);
        if (entry->traits & ENTRY_IS_COMMAND) {
            piece->earlier_command = last_commands[entry->connection];
            last_commands[entry->connection] = piece;
        }
    }
}

void board_set_up(struct board *board, const struct entries *entries, const struct state *start)
{
    memset(board, 0, sizeof *board);
    board->state = *start;
    board->witnesses = world_allocate(value_origin_count() * sizeof(struct witness *));
    create_pieces(board, entries);
    for (unsigned key = 0; key < KEYS_MAX; key++)
        board->hashes[key] = hash_of(board, start->cells[key], key);

    qsort(board->by_end, board->piece_count, sizeof(struct piece *), by_call);
    for (size_t i = board->piece_count; i-- > 0;) {
        struct piece *piece = board->by_end[i];
        piece->is_optional = piece->entry->fate == ENTRY_UNKNOWN &&
                             !(piece->entry->traits & ENTRY_IS_PROVEN) && !was_seen(board, piece);
        for (struct touch *touch = piece->touches; touch < piece->touches + piece->touch_count; touch++) {
            touch->next = board->waiting[touch->key];
            link_touch(board, touch);
        }
    }
    qsort(board->by_end, board->piece_count, sizeof(struct piece *), by_end);
}

void board_place(struct board *board, struct piece *piece)
{
    piece->is_placed = true;
    piece->placed_before = board->last_placed;
    board->last_placed = piece;
    for (struct touch *touch = piece->touches; touch < piece->touches + piece->touch_count; touch++) {
        unlink_touch(board, touch);
        touch->cell_before = board->state.cells[touch->key];
        touch->hash_before = board->hashes[touch->key];
        board->hashes[touch->key] ^= touch->mark;
    }
}

void board_rehash(struct board *board, const struct piece *piece)
{
    for (const struct touch *touch = piece->touches; touch < piece->touches + piece->touch_count; touch++) {
        const struct cell *cell = &board->state.cells[touch->key];
        if (memcmp(cell, &touch->cell_before, sizeof *cell) != 0)
            board->hashes[touch->key] ^=
                hash_of(board, touch->cell_before, touch->key) ^ hash_of(board, *cell, touch->key);
    }
}

void board_take_back(struct board *board, const struct piece *last_kept)
{
    for (struct piece *piece; (piece = board->last_placed) != last_kept;) {
        for (struct touch *touch = piece->touches; touch < piece->touches + piece->touch_count; touch++) {
            link_touch(board, touch);
            board->state.cells[touch->key] = touch->cell_before;
            board->hashes[touch->key] = touch->hash_before;
        }
        piece->is_placed = false;
        board->last_placed = piece->placed_before;
    }
}

const struct witness *board_waiting_witness(const struct board *board, struct value value)
{
    const struct witness *witness = board->witnesses[value_origin(value)];
    while (witness && (witness->piece->is_placed || witness->piece->entry->fate != ENTRY_DONE))
        witness = witness->next;
    return witness;
}
