/* Which slots a sharded node's keys are of. A key of any other slot is *hidden*: it is still arriving from
 * another group, or is a leftover of a move. No command sees it, and it neither expires nor is evicted.
 *
 * Every partition has a ledger of its own, from the first set of slots on. Only the partition's owner. */
#pragma once

#include "base/slots.h"
#include "store/expiry.h"

/* A group's slots, as its log has them. This layout is in the files. */
struct owned_slots {
    uint64_t map_id;  /* of the cluster's slot map; 0 if the data is not, or no longer, sharded */
    uint32_t version; /* of that map, when these last changed */
    uint16_t group, table_group;
    struct slot_set set;
};

struct slot_ledger {
    struct owned_slots owned;
    bool drops_hidden; /* they are all leftovers */
    uint64_t drop_position;
    uint32_t key_counts[SLOT_COUNT];
};

static inline bool owned_slots_equal(const struct owned_slots *one, const struct owned_slots *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

/* Makes these the partition's slots. With a `map_id` of 0, it removes all hidden keys at once, and then the
 * ledger. */
void slot_ledger_follow(struct partition *partition, const struct owned_slots *owned);

/* These two are for a partition that has a ledger: a key of database 0 has come or gone, or all have gone. */
void slot_ledger_count(struct partition *partition, struct bytes key, bool has_come);
void slot_ledger_clear(struct partition *partition);

/* One slice of deleting leftovers. `log_delete` may refuse. False if there was nothing to do just now. */
bool slot_ledger_drop_some(struct partition *partition, delete_logger *log_delete, void *context);
