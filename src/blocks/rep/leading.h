/* rep on a primary: it takes followers in, sends them heartbeats and epochs, and tells log when an epoch has
 * all its copies. A follower that has all earlier epochs gets the one on its way from memory; any other is
 * fed from the files, until it has caught up. On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "cluster/feed.h"
#include "signals/io_job.h"

struct rep;

struct follower {
    uint64_t disk;
    struct link *link; /* NULL while it is away */
    enum link_plan plan;
    bool needs_copy; /* the redo that it lacks is gone */
    bool has_whole_copy;

    struct feed feed; /* io's while there is a job */
    struct io_job *job;
    uint64_t needed_position; /* of redo */
    uint64_t left_ns;
    uint64_t sent_bytes, stored_bytes;

    /* At `mark_ns` the last epoch was `mark_epoch`. The time until the follower acknowledges that is its lag.
     */
    uint64_t mark_epoch, mark_ns, lag_ns;
    uint64_t heartbeat_ns; /* when the last was sent */
    uint64_t told_epoch;   /* the last that it was told is committed */
};

struct leading {
    struct follower followers[GROUP_MEMBERS_MAX]; /* each beside its group_peer */
    struct io_job *shipped;                       /* log's, until it is replicated */
    uint64_t previous_epoch;                      /* the one before that */
    uint64_t hangs_at_ns;                         /* if its own disk has not synced the last epoch by then */
    uint64_t replicated_ns;
    uint64_t told_revision;
    bool has_released;
};

void leading_on_epoch(struct rep *rep, struct io_job *epoch);
void leading_on_job_done(struct io_job *job);
/* Both for links that other nodes have dialled. */
void leading_on_message(struct rep *rep, struct link *link, struct link_message *message);
void leading_on_closed(struct rep *rep, struct link *link);

bool leading_sync_hangs(const struct rep *rep);
/* Before the group advances: answers those that have asked to join, and says who has caught up. */
void leading_admit(struct rep *rep);
/* After it. Returns when to be called again at the latest. */
uint64_t leading_advance(struct rep *rep);
void leading_destroy(struct leading *leading);
