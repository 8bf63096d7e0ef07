/* rep on the target of a move. It has the ldms log the keys that arrive, hidden, and tells the source how
 * much of them is committed. It takes the source's offer once its own map has the move, and accepts it once
 * its leftovers are gone. At the source's SEAL it freezes the slots, and says that it is ready when all is
 * committed. On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "disk/redo.h"
#include "signals/move_job.h"

struct rep;

struct taking {
    struct link *link;
    struct link_offer offer; /* its revision is 0 for none */
    bool has_joined, has_accepted, must_seal;
    uint64_t leftovers;      /* at its last look */
    struct logged_name name; /* database 0's when it accepted; a flush changes it */

    struct redo_parts chunks; /* that have arrived whole */
    struct slot_intake job;   /* main's while `is_job_out` */
    bool is_job_out, is_last_redo;
    uint64_t retry_at_ns;

    uint64_t logged_bytes, committed_bytes;
    uint64_t awaited_bytes, awaited_epoch; /* that many bytes are committed once that epoch is */
};

void taking_on_message(struct rep *rep, struct link *link, struct link_message *message);
/* For any link. */
void taking_on_closed(struct rep *rep, const struct link *link);
void taking_on_keys_taken(struct rep *rep);
/* Returns when to be called again at the latest. */
uint64_t taking_advance(struct rep *rep);
/* It must have no job out. */
void taking_clear(struct taking *taking);
