#include "blocks/plan_moves.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"

/* The most that the steps so far have put under a key, as a move would log it. */
struct growth {
    UT_hash_handle hh;
    uint64_t key_hash;
    size_t bytes;
};

struct growths {
    struct growth *by_key, *unused;
};

static size_t *bytes_under(struct growths *growths, const struct request *step)
{
    struct growth *growth;
    HASH_FIND(hh, growths->by_key, &step->hash, sizeof step->hash, growth);
    if (!growth) {
        growth = growths->unused++;
        *growth = (struct growth){.key_hash = step->hash};
        HASH_ADD(hh, growths->by_key, key_hash, sizeof growth->key_hash, growth);
    }
    return &growth->bytes;
}

static size_t added_by(const struct plan *plan, const struct request *step)
{
    size_t field_count = operation_has(step, OPERATION_CHANGES_FIELDS) ? (size_t)step->argument / 2 : 0;
    return step->value_length + plan_field_overhead(plan, field_count);
}

/* The target keeps its own row if there is none to move. */
static size_t follow_move(struct growths *growths, const struct request *from, const struct request *to)
{
    size_t *source = bytes_under(growths, from), *target = bytes_under(growths, to), moved_bytes = *source;
    *source = 0;
    *target = MAX(*target, moved_bytes);
    return moved_bytes;
}

void plan_measure_moves(struct plan *plan)
{
    /* With nothing but moves, which are two steps each, no row grows. */
    if (plan->is_out_of_memory || plan->moving_steps == 0 || plan->writing_steps == 2 * plan->moving_steps)
        return;
    struct growth *room = memory_try(plan->writing_steps * sizeof *room);
    plan->is_out_of_memory = !room;
    struct growths growths = {.unused = room};
    for (uint32_t i = 0; room && i < plan->step_count; i++) {
        const struct request *step = &plan->steps[i].request;
        if (operation_has(step, OPERATION_MOVES_A_ROW))
            plan->moved_bytes += follow_move(&growths, step, &plan->steps[++i].request);
        else if (operation_has(step, OPERATION_WRITES) && !operation_has(step, OPERATION_FREES))
            *bytes_under(&growths, step) += added_by(plan, step);
    }
    HASH_CLEAR(hh, growths.by_key);
    free(room);
}
