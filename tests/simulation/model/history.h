/* What clients did to each group of keys, when, and what they were told. */
#pragma once

#include <sys/queue.h>

#include "model.h"

enum { ENTRY_STEPS_MAX = 3 * GROUP_KEYS };

enum entry_trait {
    /* A native transaction: it can't have happened if one of its writes fails. */
    ENTRY_IS_TRANSACTION = 1 << 0,
    /* It shows what a step met, but changes nothing: the step's transaction does that, if it commits. */
    ENTRY_IS_GLIMPSE = 1 << 1,
    /* A row of a scan, which doesn't wait for a commit that others have seen the start of. */
    ENTRY_IS_SCANNED = 1 << 2,
    /* It reads every key, and what it finds is where the next history starts. */
    ENTRY_IS_AUDIT = 1 << 3,
    /* It keeps its place among the entries of its connection that share a key with it... */
    ENTRY_KEEPS_KEY_ORDER = 1 << 4,
    /* ...or among all of them... */
    ENTRY_IS_BARRIER = 1 << 5,
    /* ...as every RESP command does while the node has one ldm. */
    ENTRY_IS_COMMAND = 1 << 6,
};

/* Something that must take effect at one instant between its call and its end, or else not at all. */
struct entry {
    STAILQ_ENTRY(entry) link;
    struct entry *sibling; /* in another group, for the same request */
    struct group *group;
    unsigned connection, traits;
    struct step *steps[ENTRY_STEPS_MAX];
    unsigned step_count;

    enum entry_fate { ENTRY_OPEN, ENTRY_DONE, ENTRY_VOID, ENTRY_UNKNOWN } fate;
    uint64_t called, ended; /* moments */
    int64_t called_ms, ended_ms;
    uint64_t had_one_ldm_since; /* the moment from which, up to its end, the node had only one */
};

struct group {
    unsigned number;
    struct table *table; /* NULL in `kv` */
    bool has_near_deadlines;
    struct state start;
    STAILQ_HEAD(, entry) entries;
    unsigned open_count;
};

void history_init(struct group *group, unsigned number, struct table *table);
/* It is called now. */
struct entry *history_add(struct group *group, unsigned connection, unsigned traits);
void history_add_step(struct entry *entry, struct step *step);
/* It and its siblings end now. */
void history_end(struct entry *entry, enum entry_fate fate);

/* Fails the run unless some order of the entries explains them all. Then begins the group's next history,
 * from what the audit found, or else from the same start. */
void history_check(struct group *group);
