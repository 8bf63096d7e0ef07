#include "ranges.h"

#include <stdio.h>

#include "group/referee.h"
#include "signals/sharding.h"
#include "world/scheduler.h"

enum { RANGE_SLOTS = SLOT_COUNT / RANGES };

static struct {
    struct actor actor;
    struct group_plan plan;
    char tags[RANGES][16];
    unsigned slots[RANGES]; /* of the tags */
    LIST_HEAD(, lookout) lookouts;
    bool are_settled;
} ranges;

static unsigned ranges_in(const struct slot_set *slots)
{
    unsigned found = 0;
    for (unsigned range = 0; range < RANGES; range++)
        found |= (unsigned)slot_set_has(slots, ranges.slots[range]) << range;
    return found;
}

static unsigned find_owned(const struct pipeline *pipeline)
{
    const struct slot_ledger *ledger = pipeline ? pipeline->store.partitions[0]->ledger : NULL;
    return ledger ? ranges_in(&ledger->owned.set) : 0;
}

static void check_server(unsigned machine, unsigned served, unsigned served_by_others)
{
    if (served & served_by_others)
        world_fail("node %u serves the ranges %#x, and so does another", machine, served & served_by_others);
    for (unsigned range = 0; range < RANGES; range++)
        if (ranges_have(served, range) && ranges_owner(range) != ranges.plan.groups[machine])
            world_fail("node %u serves range %u, which the map gives to group %u", machine, range,
                       ranges_owner(range));
}

/* It never acts, but the scheduler asks it before every step. */
static uint64_t look(struct actor *actor)
{
    (void)actor;
    unsigned served_with_leases = 0;
    for (unsigned machine = 0; machine < ranges.plan.machine_count; machine++) {
        const struct pipeline *pipeline = machines_pipeline(machine);
        unsigned served = pipeline ? ranges_in(&pipeline->sharding->gate.served) : 0,
                 owned = find_owned(pipeline);
        if (served & ~owned)
            world_fail("node %u lets in requests for the ranges %#x, which it hides", machine,
                       served & ~owned);
        if (served && membership_serves_as_primary(pipeline->membership)) {
            check_server(machine, served, served_with_leases);
            served_with_leases |= served;
        }
        struct lookout *lookout;
        LIST_FOREACH (lookout, &ranges.lookouts, link) {
            if (lookout->machine != machine)
                continue;
            lookout->ever_served |= served;
            lookout->always_served &= served;
            lookout->ever_owned |= owned;
            lookout->always_owned &= owned;
        }
    }
    return CLOCK_NEVER;
}

void ranges_begin(const struct group_plan *plan)
{
    ranges.plan = *plan;
    for (unsigned range = 0; range < RANGES; range++) {
        do {
            snprintf(ranges.tags[range], sizeof *ranges.tags, "{%u}", (unsigned)world_below(SLOT_COUNT));
            ranges.slots[range] = slot_of_key(bytes_of_string(ranges.tags[range]));
        } while (ranges.slots[range] / RANGE_SLOTS != range);
        world_narrate("range %u has the tag %s", range, ranges.tags[range]);
    }
    ranges.actor.due_ns = look;
    scheduler_add(&ranges.actor);
}

const char *ranges_tag(unsigned range)
{
    return ranges.tags[range];
}

unsigned ranges_of_key(struct bytes key)
{
    return slot_of_key(key) / RANGE_SLOTS;
}

struct slot_set ranges_slots(unsigned some)
{
    struct slot_set slots = {0};
    for (unsigned word = 0; word < COUNT_OF(slots.words); word++)
        slots.words[word] = ranges_have(some, word * SLOT_WORD_BITS / RANGE_SLOTS) ? UINT64_MAX : 0;
    return slots;
}

unsigned ranges_owner(unsigned range)
{
    return referee_map() ? referee_map()->owners[ranges.slots[range]] : NO_GROUP;
}

unsigned ranges_moving(void)
{
    return referee_map() && referee_map()->has_move ? ranges_in(&referee_map()->move.slots) : 0;
}

void ranges_post_lookout(struct lookout *lookout, unsigned machine)
{
    *lookout = (struct lookout){machine, .always_served = ALL_RANGES, .always_owned = ALL_RANGES};
    LIST_INSERT_HEAD(&ranges.lookouts, lookout, link);
}

void ranges_recall_lookout(struct lookout *lookout)
{
    LIST_REMOVE(lookout, link);
}

void ranges_note_settled(void)
{
    ranges.are_settled = true;
}

bool ranges_are_settled(void)
{
    return ranges.are_settled;
}
