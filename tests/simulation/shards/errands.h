/* An *errand* is one client of a sharded cluster. Each has one call open at a time, which may be
 * several commands. It follows MOVED, and tries any node after another error or a long silence. All are slow,
 * but for the moments when a move gets on; then they hurry, and mostly use its keys. */
#pragma once

#include "group/talk.h"
#include "ranges.h"
#include "world/scheduler.h"

struct errand;

enum call_end {
    CALL_ANSWERED,
    CALL_REFUSED, /* one of its replies is an error */
    CALL_LOST     /* it may have run, or may yet */
};

/* It may say more, and set another hearer. */
typedef void errand_hearer(struct errand *errand, enum call_end end, struct bytes replies);

struct errand {
    /* These are set by its owner. */
    void (*ask)(struct errand *errand); /* goes to a node, and says something; may be NULL */
    errand_hearer *hear;
    bool is_native, reads_backups;
    bool is_patient;   /* it waits for as long as the node lives, so a lost call has run or never will */
    bool is_endless;   /* its call need not be answered in the end */
    unsigned slowness; /* its rests are longer by that many times */
    uint64_t pause_ns; /* if this is set, the next rest is just that long */

    struct actor actor;
    unsigned range, machine;
    struct talk *talk; /* with that machine */
    uint64_t asked_moment;

    struct talk talks[MACHINES_MAX];
    unsigned deaths[MACHINES_MAX]; /* when each was dialled */
    unsigned routes[RANGES];
    bool is_calling, has_succeeded;
    bool is_opening; /* the first reply is to what opened the connection */
    uint64_t due_ns, hurried_due_ns;
    LIST_ENTRY(errand) link;
};

void errands_begin(const struct group_plan *plan);
void errands_add(struct errand *errand);

/* For a little while, and on those ranges. */
void errands_hurry(unsigned ranges);
void errands_slow_down(void);
unsigned errands_pick_range(void);
unsigned errands_pick_machine(void);

void errand_go_to(struct errand *errand, unsigned machine);
/* To where it takes the range to be, or to any node of its group if it reads from backups. */
void errand_go_for(struct errand *errand, unsigned range);
/* It waits for the replies to what it has said, or else rests. Only an errand with no `ask` must call this.
 */
void errand_go_on(struct errand *errand);
/* For an errand that was not added, and not for an actor to call. False if it was refused or lost. */
bool errand_await(struct errand *errand, struct bytes *replies);

/* Each errand must be answered once more. */
void errands_call_the_roll(void);
bool errands_have_all_succeeded(void);
/* No more calls begin. */
void errands_end(void);
bool errands_are_answered(void);

/* Adds to a digest, in which the order does not matter. */
void errands_digest(uint64_t *digest, struct bytes bytes);
/* Passes over the replies to MULTI and the commands behind it, and over the length of EXEC's. */
void errands_skip_to_exec(struct bytes *replies);
