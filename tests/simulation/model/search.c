#include "search.h"

#include <sys/param.h>
#include <xxhash.h>

#include "world/scenario.h"

enum { POSITIONS_MAX = 20000000, FIRST_CAPACITY = 256 };

/* An entry that has no place in the order yet. */
struct pending {
    struct pending *previous, *next; /* by the time of the call */
    const struct entry *entry;
    uint64_t called;
    uint64_t mark; /* random, for the hash of a set of entries */
    unsigned keys;
    bool writes;
};

struct search {
    struct pending all;
    uint64_t placed_marks;
    struct state *audited;
    const struct entry *culprit;
};

/* The hashes of the positions that were tried, of all searches. */
static struct {
    uint64_t *slots;
    size_t count, capacity;
} tried;

static bool insert_position(uint64_t hash)
{
    size_t slot = hash & (tried.capacity - 1);
    for (; tried.slots[slot]; slot = (slot + 1) & (tried.capacity - 1))
        if (tried.slots[slot] == hash)
            return false;
    tried.slots[slot] = hash;
    return true;
}

static bool is_new_position(const struct search *search, const struct state *state)
{
    if (tried.count >= tried.capacity / 2) {
        const uint64_t *old_slots = tried.slots;
        size_t old_capacity = tried.capacity;
        tried.capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
        tried.slots = world_allocate(tried.capacity * sizeof *tried.slots);
        for (size_t i = 0; i < old_capacity; i++)
            if (old_slots[i])
                insert_position(old_slots[i]);
    }
    bool is_new = insert_position(XXH3_64bits_withSeed(state, sizeof *state, search->placed_marks));
    if ((tried.count += is_new) > POSITIONS_MAX)
        world_fail("the history is too tangled to check");
    return is_new;
}

/* What nobody knows about an entry, as a bit for each key or step. */
struct guess {
    unsigned expired_keys, refused_steps;
};

static bool replies_match(const struct entry *entry, unsigned refused_steps, struct state *state)
{
    for (unsigned i = 0; i < entry->step_count; i++) {
        const struct step *step = entry->steps[i];
        bool is_vital = entry->traits & ENTRY_IS_TRANSACTION || step->verb == VERB_STILL_WATCHED;
        if (step->fate == STEP_REFUSED || refused_steps >> i & 1) {
            if (is_vital)
                return false;
            continue;
        }
        struct outcome outcome = model_apply(state, step);
        if (step->fate == STEP_ANSWERED && memcmp(&outcome, &step->outcome, sizeof outcome) != 0)
            return false;
        if (is_vital && outcome.status != BATON_OK &&
            !(step->verb == VERB_READ && outcome.status == BATON_NO_SUCH_ROW))
            return false;
    }
    return true;
}

/* A watch lasts while its key looks the same. The node may be stricter. An absent key that is set with a
 * deadline in the past stays absent. */
static void update_watchers(const struct state *before, struct state *after, int64_t latest_ms)
{
    for (unsigned key = 0; key < GROUP_KEYS; key++) {
        struct cell *cell = &after->cells[key];
        cell->watchers = before->cells[key].watchers;
        bool may_stay_absent =
            before->cells[key].kind == CELL_ABSENT && cell->deadline_ms && cell->deadline_ms < latest_ms;
        if (!may_stay_absent && memcmp(cell, &before->cells[key], sizeof *cell) != 0)
            cell->watchers = 0;
    }
}

/* A bit for each of these keys whose deadline is before that time. */
static unsigned keys_due(const struct state *state, unsigned keys, int64_t ms)
{
    unsigned due = 0;
    for (unsigned key = 0; key < GROUP_KEYS; key++)
        due |= (unsigned)(state->cells[key].deadline_ms && state->cells[key].deadline_ms < ms) << key;
    return due & keys;
}

static bool run(struct search *search, const struct entry *entry, struct guess guess, struct state *state)
{
    struct state untouched = *state;
    for (unsigned key = 0; key < GROUP_KEYS; key++)
        if (guess.expired_keys >> key & 1)
            state->cells[key] = (struct cell){.watchers = state->cells[key].watchers};
    struct state before = *state;
    if (!replies_match(entry, guess.refused_steps, state))
        return false;
    if (entry->traits & ENTRY_IS_AUDIT)
        *search->audited = *state;
    if (entry->traits & (ENTRY_IS_GLIMPSE | ENTRY_IS_AUDIT))
        *state = untouched;
    else if (entry->steps[0]->verb != VERB_WATCH)
        update_watchers(&before, state, entry->ended_ms);
    return true;
}

static bool must_precede(const struct pending *first, const struct pending *second)
{
    const struct entry *a = first->entry, *b = second->entry;
    if (a->connection != b->connection || !(a->traits & b->traits & ENTRY_KEEPS_KEY_ORDER))
        return false;
    bool had_one_ldm = MAX(a->had_one_ldm_since, b->had_one_ldm_since) < a->called;
    return (first->keys & second->keys) || ((a->traits | b->traits) & ENTRY_IS_BARRIER) ||
           (had_one_ldm && (a->traits & ENTRY_IS_COMMAND));
}

static bool may_be_next(const struct search *search, const struct pending *pending)
{
    for (const struct pending *earlier = search->all.next; earlier != pending; earlier = earlier->next)
        if (must_precede(earlier, pending))
            return false;
    return true;
}

static bool finish_order(struct search *search, const struct state *state);

static bool finish_after(struct search *search, struct pending *pending, const struct state *state)
{
    pending->previous->next = pending->next;
    pending->next->previous = pending->previous;
    search->placed_marks ^= pending->mark;
    bool is_found = finish_order(search, state);
    search->placed_marks ^= pending->mark;
    pending->previous->next = pending->next->previous = pending;
    return is_found;
}

/* A RENAME in an EXEC can run out of memory by itself. */
static unsigned steps_in_doubt(const struct entry *entry)
{
    unsigned steps = 0;
    for (unsigned i = 0;
         entry->fate == ENTRY_UNKNOWN && scenario.allocation_failure_odds && i < entry->step_count; i++)
        steps |= (unsigned)(entry->steps[i]->verb == VERB_RENAME) << i;
    return steps;
}

/* Counts through the subsets of `all`, and gives 0 after the last. */
static unsigned next_subset(unsigned subset, unsigned all)
{
    return (subset - all) & all;
}

static bool try_next(struct search *search, struct pending *pending, const struct state *state)
{
    const struct entry *entry = pending->entry;
    if (!may_be_next(search, pending))
        return false;
    if (entry->fate == ENTRY_UNKNOWN && finish_after(search, pending, state))
        return true;
    unsigned surely = keys_due(state, pending->keys, entry->called_ms);
    unsigned maybe = keys_due(state, pending->keys, entry->ended_ms + 1) & ~surely;
    unsigned expired = 0, refused = 0;
    do {
        struct state after = *state;
        if (run(search, entry, (struct guess){surely | expired, refused}, &after) &&
            finish_after(search, pending, &after))
            return true;
    } while ((expired = next_subset(expired, maybe)) ||
             (refused = next_subset(refused, steps_in_doubt(entry))));
    return false;
}

/* A read that fits now loses nothing by being placed now, so no other choice needs to be tried. */
static bool is_fitting_read(struct search *search, const struct pending *pending, const struct state *state)
{
    struct state after = *state;
    return !pending->writes && !keys_due(state, pending->keys, pending->entry->called_ms) &&
           may_be_next(search, pending) && run(search, pending->entry, (struct guess){0}, &after);
}

static bool finish_order(struct search *search, const struct state *state)
{
    struct pending *urgent = search->all.next, *too_late = urgent;
    if (urgent == &search->all)
        return true;
    for (; too_late != &search->all && too_late->called < urgent->entry->ended; too_late = too_late->next)
        if (too_late->entry->ended < urgent->entry->ended)
            urgent = too_late;
    if (!search->culprit || urgent->entry->ended > search->culprit->ended)
        search->culprit = urgent->entry;

    for (struct pending *pending = search->all.next; pending != too_late; pending = pending->next)
        if (is_fitting_read(search, pending, state))
            return finish_after(search, pending, state);
    if (!is_new_position(search, state))
        return false;
    for (struct pending *pending = search->all.next; pending != too_late; pending = pending->next)
        if (try_next(search, pending, state))
            return true;
    return false;
}

/* A scan may miss any commit that was under way when it began. */
static uint64_t earliest_moment(const struct entry *entry)
{
    uint64_t called = entry->called;
    const struct entry *other;
    if (entry->traits & ENTRY_IS_SCANNED)
        STAILQ_FOREACH (other, &entry->group->entries, link)
            if (other->traits & ENTRY_IS_TRANSACTION && other->ended > entry->called)
                called = MIN(called, other->called);
    return called;
}

static void enlist(struct search *search, const struct entry *entry)
{
    struct pending pending = {
        .entry = entry, .called = earliest_moment(entry), .mark = world_below(UINT64_MAX)};
    for (unsigned i = 0; i < entry->step_count; i++) {
        pending.keys |= model_keys_of(entry->steps[i]);
        pending.writes |=
            model_verb_has(entry->steps[i]->verb, VERB_WRITES) && !(entry->traits & ENTRY_IS_GLIMPSE);
    }
    if (entry->fate == ENTRY_VOID || (entry->fate == ENTRY_UNKNOWN && !pending.writes))
        return;
    for (pending.previous = search->all.previous; pending.previous->called > pending.called;)
        pending.previous = pending.previous->previous;
    pending.next = pending.previous->next;
    pending.previous->next = pending.next->previous =
        memcpy(world_allocate(sizeof pending), &pending, sizeof pending);
    world_count(TALLY_CHECKED, entry->step_count);
}

const struct entry *search_for_order(const struct group *group, struct state *audited)
{
    struct search search = {.all = {.previous = &search.all, .next = &search.all},
                            .placed_marks = world_below(UINT64_MAX),
                            .audited = audited};
    const struct entry *entry;
    STAILQ_FOREACH (entry, &group->entries, link)
        enlist(&search, entry);
    if (!finish_order(&search, &group->start))
        return search.culprit;
    for (unsigned key = 0; key < GROUP_KEYS; key++)
        audited->cells[key].watchers = 0;
    return NULL;
}
