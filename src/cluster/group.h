/* One node's part in its group: who leads, whom it waits for, and when it may answer. It is a state machine
 * with no I/O and no clock of its own. Its owner tells it what has happened, calls group_advance(), and then
 * brings the world into line with its fields. docs/internals/node-groups.md has the rules, by whose numbers
 * the comments go, and tests/model/node_group.pml checks them. One thread at a time.
 *
 *   SEEKING --> FOLLOWING <--------------------------------------.
 *      |           |                                             |
 *      '------> TAKING_OVER --> LEADING <--> DRAINING --> HANDING_OVER
 *                  '--------------'-------------'--> DEPOSED
 *
 * Nothing depends on whether a swap has succeeded: every answer brings the record, and all follows from that.
 */
#pragma once

#include "cluster/arbiter.h"

enum group_role {
    GROUP_SEEKING, /* it has no record yet */
    GROUP_FOLLOWING,
    GROUP_TAKING_OVER, /* the record names it */
    GROUP_LEADING,
    GROUP_DRAINING,     /* it leads, and admits nothing */
    GROUP_HANDING_OVER, /* it has given up its leases, and is silent until the revision has moved */
    GROUP_DEPOSED,      /* its memory may hold what was never committed, so it must load again */
    GROUP_REFUSED,      /* its data does not belong in this group: see `refusal` */
};

/* Another node, as the primary knows it. */
struct group_peer {
    struct node_identity node; /* its disk is 0 for a free place */
    bool is_linked;
    bool is_awaited;  /* every commit needs its acknowledgement, and every reply its lease */
    bool is_proposed; /* a swap that has it in sync may still land */
    bool is_unfit;    /* it is known that it can't keep up, so there is no need to wait for a timeout */
    uint64_t acked_epoch;
    uint64_t heard_ns, lease_end_ns;
};

struct group_self {
    struct node_identity node;
    uint64_t cluster;   /* of its data; 0 for none */
    uint64_t last_term; /* of its data */
    bool has_data;
    uint32_t timeout_ms;
    uint64_t new_cluster; /* the id for one that it founds */
    uint64_t started_ns;
};

struct group {
    struct group_self self;
    enum group_role role;
    struct failure refusal;

    struct group_record record; /* the last that it trusts */
    uint64_t revision;          /* of that; 0 before the first */
    uint64_t arbiter_id;
    bool is_arbiter_silent;
    bool is_record_lost; /* the arbiter's is missing, or does not follow from that one */
    bool has_rival;      /* that record has another node serving, so this one is silent, and keeps its data */
    uint64_t arbiter_revision; /* of whatever it has */
    bool is_calling;
    uint64_t read_at_ns;

    /* The owner keeps these up to date. */
    unsigned copies_min;
    bool is_stalled; /* its own disk or threads hang */
    bool may_not_take_over;

    uint64_t advanced_ns;  /* of the last group_advance() */
    uint64_t grace_end_ns; /* after it has stood still itself, it blames nobody for a while */

    /* A follower's. */
    uint64_t promise_end_ns; /* until then a primary may hold a lease from it */
    uint64_t suspect_at_ns;  /* when it takes the primary for dead */

    /* A primary's. */
    struct group_peer peers[GROUP_MEMBERS_MAX];
    uint64_t shipped_epoch, replicated_epoch; /* the second has all the copies that it needs */
    uint64_t overdue_at_ns;                   /* of the shipped epoch */
    uint64_t released_ns;                     /* no heartbeat from before gives a lease */

    /* What an operator has asked for; 0 for nothing. */
    uint64_t successor_disk, drain_end_ns; /* a switchover */
    uint64_t unwanted_disk;                /* a removal */
    int64_t forced_ms;                     /* a promotion by force */
};

struct group_call {
    enum { GROUP_NO_CALL, GROUP_READ, GROUP_SWAP } kind;
    uint64_t revision;
    struct group_record record;
};

void group_init(struct group *group, const struct group_self *self, uint64_t now_ns);
/* Does what is due, and returns when to be called again at the latest. The owner makes the call. */
uint64_t group_advance(struct group *group, uint64_t now_ns, struct group_call *call);
void group_on_answer(struct group *group, const struct arbiter_answer *answer, uint64_t now_ns);
/* Another node has shown that the record has moved on. */
void group_refresh(struct group *group);

/* For a follower, before it acknowledges a heartbeat of the record's primary. */
void group_promise(struct group *group, uint64_t now_ns);
/* That primary has given up its leases. */
void group_on_release(struct group *group);
/* Whether a node that takes over has kept its promises. */
bool group_may_lead(const struct group *group, uint64_t now_ns);
/* It has then applied all its epochs, up to that one, and stored its term. */
void group_lead(struct group *group, uint64_t last_epoch, uint64_t now_ns);

/* Overrules the rules, in favour of this node's data. 0 takes that back. */
void group_force(struct group *group, int64_t unix_ms);

static inline uint64_t group_timeout_ns(const struct group *group)
{
    return (group->revision ? group->record.timeout_ms : group->self.timeout_ms) * NS_PER_MS;
}

/* Between two heartbeats, and between two tries of anything. */
static inline uint64_t group_beat_ns(const struct group *group)
{
    return group_timeout_ns(group) / 10;
}

/* Whether the arbiter answers, and with a record that this node trusts. Otherwise the group can't change. */
static inline bool group_is_arbiter_well(const struct group *group)
{
    return !group->is_arbiter_silent && !group->is_record_lost;
}

static inline bool group_leads(const struct group *group)
{
    return group->role == GROUP_LEADING || group->role == GROUP_DRAINING;
}

static inline bool group_has_ended(const struct group *group)
{
    return group->role == GROUP_DEPOSED || group->role == GROUP_REFUSED;
}

/* A primary that hangs falls silent, so that a backup takes over. */
static inline bool group_sends_heartbeats(const struct group *group)
{
    return group_leads(group) && !group->is_stalled;
}

/* Whether the owner may make a call of its own. It then sets `is_calling`, and passes the answer on like any.
 */
static inline bool group_is_arbiter_free(const struct group *group)
{
    return !group->is_calling && !group->is_arbiter_silent;
}
