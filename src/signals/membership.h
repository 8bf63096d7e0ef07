/* What the rest of a node knows of its place in its group. Only a node with an Arbiter has one. Any thread.
 */
#pragma once

#include <pthread.h>

#include "cluster/group.h"
#include "cluster/history.h"
#include "disk/rejoin.h"

/* What the pipeline does with data. rep says which it wants, and the supervisor brings that about. */
enum stance {
    STANCE_FOLLOWS, /* it applies what rep receives */
    STANCE_LEADS,
    STANCE_DRAINS,  /* it holds back all requests for data */
    STANCE_DRAINED, /* and all that it has run is committed */
    STANCE_ENDS,    /* only ever wanted: see struct ending */
};

/* Why a pipeline must go, and what is to be done to its files before the next one loads them. It outlives the
 * pipeline. All zeros at first. */
struct ending {
    enum { ENDING_DEPOSED, ENDING_CUT, ENDING_COPY, ENDING_REFUSED } kind;
    struct failure refusal;
    struct common_past common; /* to cut back to */
    struct rejoin_copy copy;   /* io's, while the pipeline runs */
    uint64_t cluster;          /* these two are the copy's */
    struct history history;
};

struct member_view {
    struct node_address address;
    bool is_self, is_primary, is_in_sync;
    bool is_linked;       /* with the primary, as far as this node knows */
    uint64_t acked_epoch; /* only the primary knows these two */
    uint64_t lag_ns;
};

struct group_view {
    uint64_t cluster, term, disk, run;
    bool hears_primary;
    struct node_address last_serving; /* the last primary that it knew to serve; empty if none */
    uint64_t epoch;                   /* its last */
    uint64_t lag_epochs, lag_ns;      /* its own, or on a primary the most of any node that follows it */
    uint64_t takeovers;               /* by this node */
    bool is_arbiter_well;
    char trouble[256]; /* empty if all is well */
    unsigned member_count;
    struct member_view members[GROUP_MEMBERS_MAX];
};

struct membership {
    struct node_address address;

    /* The node's clocks. A primary's date is never before that of the last epoch which it took over. */
    struct time_source time;
    struct time_source *system_time;
    _Atomic int64_t date_floor_ms;

    _Atomic enum stance stance; /* the supervisor's, like the next two */
    atomic_uint copies_min;
    atomic_bool is_leaving;

    /* rep's. */
    _Atomic enum stance wanted_stance;
    atomic_bool is_taking_over;
    atomic_bool lacks_copies;
    atomic_bool has_joined; /* a follower has caught up, and all that it has applied is committed */
    atomic_bool is_settled; /* it leads, or is in sync */
    atomic_bool has_left;
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t lease_end_ns; /* by the boot clock */

    alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
    struct group_view view;
};

struct membership *membership_create(const struct node_address *address, struct time_source *time);
/* Takes NULL too. */
void membership_destroy(struct membership *membership);

/* From now on the date is not before that. */
void membership_raise_date(struct membership *membership, int64_t unix_ms);

void membership_show(struct membership *membership, const struct group_view *view);
void membership_look(struct membership *membership, struct group_view *view);
/* NULL if it has no record. */
const struct member_view *group_view_primary(const struct group_view *view);
unsigned group_view_count_in_sync(const struct group_view *view);

/* Whether no other node can have answered as the primary by now. It reads the clock. */
static inline bool membership_has_lease(struct membership *membership)
{
    uint64_t end_ns = atomic_load(&membership->lease_end_ns);
    return end_ns == CLOCK_NEVER || membership->system_time->boot_ns(membership->system_time) < end_ns;
}

/* Both take NULL, for a node that is in no group. */
static inline bool membership_follows(const struct membership *membership)
{
    return membership && atomic_load(&membership->stance) == STANCE_FOLLOWS;
}

static inline bool membership_serves_as_primary(struct membership *membership)
{
    return !membership ||
           (atomic_load(&membership->stance) == STANCE_LEADS && membership_has_lease(membership));
}
