/* rep on a node that does not lead: it joins the primary that the record names, has io sync what that sends,
 * acknowledges it, and passes it on to be applied once it is committed. It also prepares a takeover.
 *
 *   link ---> next_job ---> io ---> synced ---> main and the ldms
 *
 * Before it joins, a node whose disk id is in the record with another address dials that address. If a node
 * with the same id answers there, one DataDir is a copy of the other, and this node stops.
 *
 * On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "signals/io_job.h"

struct rep;

struct following {
    struct link *link;   /* to the primary, or to that other address */
    uint64_t term;       /* that the link is for; 0 for the other address */
    bool has_asked;      /* to join */
    enum link_plan plan; /* 0 until it is welcomed */
    uint64_t dial_at_ns;
    uint64_t checkpoint_epoch;
    bool is_disk_id_unique;  /* no other live node has its disk id */
    struct failure obstacle; /* why the last try has failed */

    struct io_job *next_job; /* it collects what arrives while io is busy */
    struct io_job *job;      /* the one that io has */
    uint64_t submitted_ns;
    bool has_job_failed; /* the last */
    struct io_jobs synced;
    size_t applying_count, applying_bytes;
    uint64_t received_epoch, committed_epoch, applied_epoch;
    uint64_t acked_epoch, stored_bytes;
    bool has_begun_copy;

    struct history next_history; /* io's, while it stores that */
    bool must_store_history;
    uint64_t store_at_ns;

    struct link_heartbeat heartbeat; /* the last */
    uint64_t heartbeat_ns;           /* when it came; 0 if none has, on this link */
    uint64_t caught_up_ns;           /* when it last had all that it knew to be committed */
};

/* Once the node has loaded. */
void following_begin(struct rep *rep, uint64_t checkpoint_epoch);
/* After an answer of the arbiter, and before any message is read. */
void following_follow_record(struct rep *rep);
/* These three are for links that it has dialled. */
void following_on_message(struct rep *rep, struct link *link, struct link_message *message);
void following_on_final_refusal(struct rep *rep, const char *words);
void following_on_closed(struct rep *rep, struct link *link);
void following_on_job_done(struct rep *rep, struct io_job *job);
void following_on_applied(struct rep *rep, struct io_job *job);
void following_advance(struct rep *rep);

bool following_hears_primary(const struct rep *rep);
bool following_disk_fails(const struct rep *rep);
