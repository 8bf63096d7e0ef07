/* The frames of one socket that wait for a reshape, or a FLUSHALL, to end.
 *
 * Such a step waits for the open transactions, and lets no new ones begin. But many logical
 * connections share a socket, so recv can't just stop at a frame that begins one: the commit that it
 * waits for may be behind it. Such a frame is set aside, with all that must not overtake it. On recv's
 * thread. */
#pragma once

#include <sys/queue.h>

#include "base/quota.h"
#include "protocol/native.h"
#include "store/key_hash.h"
#include "store/key_table.h"

struct deferral {
    STAILQ_HEAD(, deferred_frame) frames;
    struct key_table beginnings; /* by transaction number: the first frame that begins it */
    const struct key_hasher *hasher;
    struct quota *quota;
    /* Some frames have gone on. The rest must follow, even if the next reshape has begun: they may belong to
     * a transaction that is open by now, and its commit must not overtake them. */
    bool is_releasing;
};

void deferral_init(struct deferral *deferral, struct quota *quota, const struct key_hasher *hasher);
void deferral_destroy(struct deferral *deferral);

/* Whether the frame must be set aside: it begins a transaction, or must not overtake a frame that waits. */
bool deferral_applies(const struct deferral *deferral, const struct baton_wire_request *header);
/* False if there is no memory. */
bool deferral_add(struct deferral *deferral, struct bytes frame);

/* Empty if there is none. */
struct bytes deferral_first(const struct deferral *deferral);
void deferral_drop_first(struct deferral *deferral);
