/* rep on the source of a move. It sends a copy of the slots' keys while they are in use, and then their redo,
 * in rounds that get shorter. For the last round it has the slots frozen. If an open transaction in either
 * group is in the way of that, it *thaws* them, and tries again after more rounds. On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "signals/io_job.h"
#include "signals/move_job.h"
#include "signals/sharding.h"

struct rep;

enum giving_stage {
    GIVING_DIALS,
    GIVING_AWAITS_ACCEPTANCE,
    GIVING_COPIES,
    GIVING_READS_REDO,
    GIVING_AWAITS_ROUND,
    GIVING_FREEZES,
    GIVING_READS_LAST_REDO,
    GIVING_AWAITS_TARGET,
};

struct giving {
    uint64_t revision; /* of the move; 0 for none */
    struct link *link;
    enum giving_stage stage;

    struct slot_copy copy; /* an ldm's while `is_copying` */
    bool is_copying, has_name;
    double copied_share;
    struct slot_feed feed; /* io's while there is a job */
    struct io_job *job;
    bool is_at_head; /* since this stage began */
    bool has_redo_position;
    uint64_t redo_position; /* of the feed, when it was last back from io */
    uint64_t sent_bytes, committed_bytes;
    uint64_t progress_ns; /* when it last got further */

    uint64_t round_began_ns, last_round_ns;
    unsigned slow_rounds; /* that were hardly shorter than the one before */
    uint64_t freeze_at_ns, frozen_ns;
    unsigned thaws;
};

void giving_on_copied(struct rep *rep);
void giving_on_job_done(struct rep *rep, struct io_job *job);
void giving_on_message(struct rep *rep, struct link *link, struct link_message *message);
/* For any link. */
void giving_on_closed(struct rep *rep, const struct link *link);
/* Returns when to be called again at the latest. */
uint64_t giving_advance(struct rep *rep);
/* The oldest position of redo that the move still needs, or UINT64_MAX. */
uint64_t giving_needed_position(const struct giving *giving);
void giving_describe(const struct rep *rep, struct move_view *view);
/* It must have no job out. */
void giving_clear(struct giving *giving);
