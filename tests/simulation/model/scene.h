/* What the function of a verb works on. For model.c and collections.c. */
#pragma once

#include "model.h"

/* `cell` is that of the step's first key. */
struct scene {
    struct state *state;
    struct cell *cell;
    const struct step *step;
};

typedef struct outcome verb_function(struct scene at);

/* NULL for a verb that is not one of COLLECTION_VERBS. */
extern verb_function *const COLLECTION_FUNCTIONS[VERB_COUNT];

static inline struct outcome with_status(int status)
{
    return (struct outcome){.status = status};
}

static inline struct outcome with_number(int64_t number)
{
    return (struct outcome){.number = number};
}

static inline struct cell *cell_at(struct scene at, unsigned index)
{
    return &at.state->cells[at.step->keys[index]];
}

static inline bool holds_other_than(const struct cell *cell, enum cell_kind kind)
{
    return cell->kind != CELL_ABSENT && cell->kind != kind;
}

/* A collection goes with its last element, unless it is a stream. */
static inline void settle(struct cell *cell, enum cell_kind kind)
{
    bool lasts = cell->contents || kind == CELL_STREAM;
    for (unsigned i = 0; i < HASH_FIELDS; i++)
        lasts |= value_exists(cell->values[i]);
    if (lasts)
        cell->kind = kind;
    else
        *cell = (struct cell){0};
}
