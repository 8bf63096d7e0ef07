/* How reads get to a query block with no request overtaking another on its key.
 *
 * A stretch is the single operations that a connection sends from a moment at which it had nothing in flight.
 * recv marks them, and tc picks a query block for the stretch, or none. Keys fall into lanes, and all of a
 * lane goes the way that its first request took:
 *
 *   a write came first   tc ----------------> ldm
 *   a read came first    tc ---> query - - -> ldm   query answers until it must forward one; the rest follow
 *
 * A RESP connection has one lane, since its order holds across keys. */
#pragma once

#include "blocks/request.h"
#include "store/key_hash.h"

enum { STRETCH_LANES = 512 };

struct lane_set {
    uint64_t words[STRETCH_LANES / 64];
};

static inline unsigned stretch_lane_of(const struct request *request)
{
    return request->dialect == DIALECT_NATIVE ? key_hash_position(request->hash) % STRETCH_LANES : 0;
}

static inline bool lane_set_has(const struct lane_set *set, unsigned lane)
{
    return set->words[lane / 64] >> lane % 64 & 1;
}

static inline void lane_set_add(struct lane_set *set, unsigned lane)
{
    set->words[lane / 64] |= UINT64_C(1) << lane % 64;
}
