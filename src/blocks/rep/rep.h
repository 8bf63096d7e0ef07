/* The rep block: a node's dealings with its group. It runs the group's state machine (cluster/group.h), calls
 * the arbiter, and has the links to the other nodes. It has a thread of its own, so that no long script looks
 * like death, and it outlives a reshape.
 *
 *   primary:   log --- each epoch ---> rep ---> link             io --- what a follower lacks ---> rep
 *   follower:  link ---> rep <--- is synced ---> io              rep --- is committed ---> main ---> ldms
 *
 * A *follower* is any node that takes its data from the primary: a backup, or one that is still joining.
 * leading.h and following.h are the two sides of that, and shards.h is all that a sharded node adds.
 */
#pragma once

#include "blocks/rep/following.h"
#include "blocks/rep/leading.h"
#include "blocks/rep/link.h"
#include "blocks/rep/shards.h"
#include "signals/group_signal.h"
#include "signals/io_job.h"
#include "signals/pipeline.h"

struct rep {
    struct block block;
    struct pipeline *pipeline;
    struct membership *membership;
    uint64_t now_ns; /* by the boot clock, as of this round */
    bool has_loaded;
    bool is_stopping;
    bool is_resolving_host; /* the last rep_dial() failed only because DNS has yet to answer */

    struct group group;
    struct failure arbiter_failure;
    struct history history; /* of its own log, as far as that is synced or shipped */
    int64_t last_unix_ms;   /* of that last epoch */
    uint64_t takeovers;

    TAILQ_HEAD(, link) links;
    LIST_HEAD(, io_job) jobs; /* all that it has made, whichever block has them now */
    struct leading leading;
    struct following following;
    struct shards *shards; /* NULL unless it is Sharded, and has loaded */

    struct { /* see orders.h */
        struct group_order *open;
        uint64_t term, end_ns;
        bool has_begun_leaving, awaits_successor;
    } orders;
    struct { /* see showing.h */
        struct group_view view;
        uint64_t next_warning_ns;
    } shown;
};

struct block *rep_create(struct pipeline *pipeline);
/* For a stop, once its thread has ended: from now on it only clears away what it is sent. */
void rep_stop(struct block *block);
void rep_destroy(struct block *block);

/* The rest is for this folder. */

/* No signal tells rep that an epoch has been committed, or that subscribers have caught up. While it waits
 * for either, it looks this often. */
#define REP_POLL_NS (200 * NS_PER_US)

#define SAME_DISK_ID_FORMAT "the node at %s has the same disk id, so one DataDir is a copy of the other"

static inline uint64_t rep_read_clock(const struct rep *rep)
{
    return rep->membership->time.boot_ns(&rep->membership->time);
}

/* NULL if that fails at once. */
struct link *rep_dial(struct rep *rep, const struct node_address *address, enum link_purpose purpose,
                      struct failure *failure);

struct io_job *rep_create_job(struct rep *rep, enum io_task task);
void rep_submit(struct rep *rep, struct io_job *job);
void rep_destroy_job(struct io_job *job);

void rep_want_stance(struct rep *rep, enum stance stance);

static inline struct ending *rep_ending(const struct rep *rep)
{
    return rep->pipeline->outside.ending;
}

static inline bool rep_is_ending(const struct rep *rep)
{
    return atomic_load(&rep->membership->wanted_stance) == STANCE_ENDS;
}
