/* The slots move in a few ranges, and all keys of a range have one tag. Between any two steps of the run this
 * looks into the nodes. A node with its leases may serve only what the map gives its group, and no other such
 * node may serve that too. No node may let in requests for keys that it hides. */
#pragma once

#include "group/machines.h"

/* A set of ranges has a bit for each. */
enum { RANGES = 8, ALL_RANGES = (1 << RANGES) - 1 };

/* What one node had, for as long as this was posted. */
struct lookout {
    unsigned machine;
    unsigned ever_served, always_served;
    unsigned ever_owned, always_owned;
    LIST_ENTRY(lookout) link;
};

void ranges_begin(const struct group_plan *plan);
/* With its braces. */
const char *ranges_tag(unsigned range);
unsigned ranges_of_key(struct bytes key);
struct slot_set ranges_slots(unsigned some);
/* By the referee's map; NO_GROUP if there is none. */
unsigned ranges_owner(unsigned range);
/* Those of the map's open move. */
unsigned ranges_moving(void);

void ranges_post_lookout(struct lookout *lookout, unsigned machine);
void ranges_recall_lookout(struct lookout *lookout);

/* From then on every range has keys, on every node of its group. */
void ranges_note_settled(void);
bool ranges_are_settled(void);

static inline bool ranges_have(unsigned ranges, unsigned range)
{
    return ranges >> range & 1;
}
