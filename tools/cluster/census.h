/* Finds the primary of each group, and what they all agree that each group holds. The main thread only. */
#pragma once

#include "cluster/contacts.h"
#include "cluster/plan.h"

/* A group that has answered once is waited for, so that a failover doesn't drop it from the plan. */
enum group_standing { GROUP_IS_UNSEEN, GROUP_HAS_ANSWERED, GROUP_IS_LEFT_OUT };

enum census_result {
    CENSUS_IS_SETTLED,
    CENSUS_FINDS_MOVE,   /* a primary is sending slots */
    CENSUS_IS_UNSETTLED, /* a later one may do better */
    CENSUS_HAS_FAILED,
    CENSUS_IS_DENIED
};

struct census {
    struct contacts *contacts;
    json_t *latest; /* the newest status that any node has given */
    enum group_standing standings[GROUP_COUNT_MAX];
    struct contact *primaries[GROUP_COUNT_MAX]; /* by group */
    json_t *running_move;                       /* after CENSUS_FINDS_MOVE */
    /* After CENSUS_IS_SETTLED. No group that is left out is among them. */
    struct holding holdings[GROUP_COUNT_MAX];
    size_t holding_count;
    struct slot_set unowned;
};

/* Takes over `status`, which is any node's, and lists the groups. */
struct census *census_create(struct contacts *contacts, json_t *status);
void census_destroy(struct census *census);

/* Asks each group once. Unless it is settled, `obstacle` says why not. */
enum census_result census_take(struct census *census, struct failure *obstacle);

/* NULL if there is none. */
struct holding *census_holding(struct census *census, unsigned group);
