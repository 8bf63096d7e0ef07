#include "cluster/plan.h"

#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Here a group goes by its place among the holdings. */
struct board {
    uint16_t owners[SLOT_COUNT];
    int surplus[GROUP_COUNT_MAX + 1]; /* below 0 if it lacks slots, and 0 for NO_SUCH_GROUP */
};

/* Slots at one end of a range, and who would get them. */
struct cut {
    struct slot_range range;
    unsigned taker;
    int cost;
};

static void set_up(struct board *board, const struct holding *holdings, size_t count, unsigned drained)
{
    int held[GROUP_COUNT_MAX], keepers = 0;
    for (size_t i = 0; i < count; i++) {
        held[i] = (int)slot_set_count(&holdings[i].slots);
        keepers += holdings[i].group != drained;
        for (struct slot_range range = {0}; slot_set_next_range(&holdings[i].slots, &range);)
            for (unsigned slot = range.first; slot < range.end; slot++)
                board->owners[slot] = (uint16_t)i;
    }
    require(keepers > 0);
    int share = SLOT_COUNT / keepers, odd_slots = SLOT_COUNT % keepers;
    for (int has_more = 1; has_more >= 0; has_more--) {
        for (size_t i = 0; i < count; i++) {
            if (holdings[i].group == drained)
                board->surplus[i] = held[i];
            else if ((held[i] > share) == has_more)
                board->surplus[i] = held[i] - share - (odd_slots-- > 0);
        }
    }
}

/* `slot` may be just outside the slots, on either side. */
static unsigned owner_of(const struct board *board, unsigned slot)
{
    return slot < SLOT_COUNT ? board->owners[slot] : NO_SUCH_GROUP;
}

/* The cost is mostly the ranges that the cut adds. Among equals, one that borders on another giver is better,
 * since that one can then give its slots with no new range. */
static struct cut cut_from(const struct board *board, struct slot_range whole, bool at_start,
                           unsigned any_taker)
{
    unsigned giver = board->owners[whole.first];
    unsigned before = owner_of(board, whole.first - 1), after = owner_of(board, whole.end);
    unsigned near = at_start ? before : after, far = at_start ? after : before;
    unsigned taker = board->surplus[near] < 0 ? near : any_taker;
    unsigned wanted = (unsigned)MIN(board->surplus[giver], -board->surplus[taker]);
    struct cut cut = {whole, taker, 0};
    int new_ranges = -(near == taker);
    if (wanted >= whole.end - whole.first) {
        new_ranges -= far == taker;
    } else {
        new_ranges++;
        cut.range = at_start ? (struct slot_range){whole.first, whole.first + wanted}
                             : (struct slot_range){whole.end - wanted, whole.end};
    }
    cut.cost = 2 * new_ranges - (board->surplus[near] > 0);
    return cut;
}

static struct cut best_cut(const struct board *board, unsigned any_taker)
{
    struct cut best = {.cost = INT_MAX};
    for (struct slot_range whole = {0}; whole.end < SLOT_COUNT;) {
        unsigned owner = board->owners[whole.first = whole.end];
        while (owner_of(board, whole.end) == owner)
            whole.end++;
        for (int at_start = 0; at_start <= 1 && board->surplus[owner] > 0; at_start++) {
            struct cut cut = cut_from(board, whole, at_start, any_taker);
            best = cut.cost < best.cost ? cut : best;
        }
    }
    return best;
}

static void even_out(struct board *board, size_t count)
{
    for (unsigned taker = 0; taker < count; taker++) {
        while (board->surplus[taker] < 0) {
            struct cut cut = best_cut(board, taker);
            require(cut.range.first < cut.range.end);
            for (unsigned slot = cut.range.first; slot < cut.range.end; slot++) {
                board->surplus[board->owners[slot]]--;
                board->surplus[cut.taker]++;
                board->owners[slot] = (uint16_t)cut.taker;
            }
        }
    }
}

/* In parts of like size. A single slot can't be split, whatever it holds. */
static void add_moves(struct plan *plan, const struct holding *giver, unsigned to,
                      const struct slot_set *slots)
{
    double held = slot_set_count(&giver->slots), slot_bytes = giver->key_bytes / held;
    unsigned left = slot_set_count(slots), slot = 0;
    double part_slots_max = fmax(1, floor((double)MOVE_BYTES_MAX / fmax(slot_bytes, 1)));
    unsigned parts = (unsigned)ceil(left / part_slots_max);
    plan->slot_count += left;
    plan->moves = memory_need_resize(plan->moves, (plan->move_count + parts) * sizeof *plan->moves);
    for (; parts > 0; parts--) {
        unsigned size = left / parts;
        struct move *move = &plan->moves[plan->move_count++];
        *move =
            (struct move){giver->group, to, .keys = giver->keys * size / held, .bytes = slot_bytes * size};
        for (left -= size; size > 0; slot++) {
            slot_set_put(&move->slots, slot, slot_set_has(slots, slot));
            size -= slot_set_has(slots, slot);
        }
    }
}

static void add_moves_of(struct plan *plan, const struct board *board, const struct holding *holdings,
                         size_t giver)
{
    struct slot_set left = holdings[giver].slots;
    for (unsigned first = 0; first < SLOT_COUNT; first++) {
        unsigned taker = board->owners[first];
        if (taker == giver || !slot_set_has(&left, first))
            continue;
        struct slot_set slots = {0};
        for (unsigned slot = first; slot < SLOT_COUNT; slot++)
            slot_set_put(&slots, slot, slot_set_has(&left, slot) && board->owners[slot] == taker);
        slot_set_subtract(&left, &slots);
        add_moves(plan, &holdings[giver], holdings[taker].group, &slots);
    }
}

struct plan plan_make(const struct holding *holdings, size_t count, unsigned drained)
{
    require(count <= GROUP_COUNT_MAX);
    struct board board = {0};
    struct plan plan = {0};
    set_up(&board, holdings, count, drained);
    even_out(&board, count);
    for (size_t giver = 0; giver < count; giver++)
        add_moves_of(&plan, &board, holdings, giver);
    return plan;
}

void plan_free(struct plan *plan)
{
    free(plan->moves);
    *plan = (struct plan){0};
}

struct slot_set plan_slots_after(const struct plan *plan, const struct holding *holding)
{
    struct slot_set slots = holding->slots;
    for (size_t i = 0; i < plan->move_count; i++) {
        if (plan->moves[i].from == holding->group)
            slot_set_subtract(&slots, &plan->moves[i].slots);
        else if (plan->moves[i].to == holding->group)
            slot_set_add(&slots, &plan->moves[i].slots);
    }
    return slots;
}

double plan_bytes_to(const struct plan *plan, unsigned group)
{
    double bytes = 0;
    for (size_t i = 0; i < plan->move_count; i++)
        bytes += plan->moves[i].to == group ? plan->moves[i].bytes : 0;
    return bytes;
}
