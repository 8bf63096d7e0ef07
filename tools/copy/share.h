/* The slots whose keys a server has. One that is no node of a cluster has them all. */
#pragma once

#include "base/slots.h"
#include "copy/peer.h"

struct share {
    bool is_in_cluster;
    bool is_known; /* else it would not tell, and `slots` has them all */
    bool is_moving;
    struct slot_set slots;
};

void share_ask(struct share *share, struct peer *peer);

static inline bool share_is_whole(const struct share *share)
{
    return share->is_known && slot_set_count(&share->slots) == SLOT_COUNT;
}

/* Halts if it has changed. Keys that leave with their slot vanish from a scan, with no error. */
void share_confirm(const struct share *share, struct peer *peer);
