/* Whoever keeps a group's record: etcd (etcd.h), or a simulation's stand-in. No call waits, and only one is
 * open at a time. For one thread. */
#pragma once

#include "base/failure.h"
#include "cluster/cluster_records.h"
#include "runtime/block.h"

/* How the record stood at some moment after the call began, and after a swap's own effect. */
struct arbiter_answer {
    bool has_failed; /* then a swap may still land, at any later time */
    struct failure failure;
    uint64_t arbiter_id; /* it changes if the arbiter is set up anew */
    uint64_t revision;   /* 0 if there is no record */
    struct group_record record;
    struct cluster_records *all; /* for a sharded node, unless it has failed; the caller frees them */
};

/* It lands only if all the records that it names still have these revisions. */
struct map_swap {
    uint64_t revision, own_revision; /* the map's, and that of the caller's group */
    unsigned other_group;            /* or NO_GROUP */
    uint64_t other_revision;
    bool deletes_other;
    struct slot_map map;
};

struct arbiter {
    void (*read)(struct arbiter *arbiter);
    /* Stores the record, if the present one has that revision. */
    void (*swap)(struct arbiter *arbiter, uint64_t revision, const struct group_record *record);
    void (*swap_map)(struct arbiter *arbiter, const struct map_swap *swap);
    /* False until the open call has ended. */
    bool (*take_answer)(struct arbiter *arbiter, struct arbiter_answer *answer);
    struct block *caller; /* it gets a block_call() when there is an answer */
};
