/* How reads get to a query block with no request overtaking another on its key.
 *
 * A burst is the single operations that a connection sends from a moment at which it had nothing in flight.
 * recv marks them, and tc picks a query block for the burst, or none. Keys fall into classes by their hash,
 * and all of a class goes the way that its first request took:
 *
 *   a write came first   tc ----------------> ldm
 *   a read came first    tc ---> query - - -> ldm   query answers until it must forward one; the rest follow
 *
 * A RESP connection's keys are all of one class, since its order holds across keys. */
#pragma once

#include "signals/request.h"
#include "store/key_hash.h"

enum { KEY_CLASS_COUNT = 512 };

struct key_classes {
    uint64_t words[KEY_CLASS_COUNT / 64];
};

static inline bool burst_may_go_to_query(const struct request *request)
{
    return request_has(request, COMMAND_IS_SHAREABLE) &&
           !(request->flags & (REQUEST_LOCKS_SHARED | REQUEST_LOCKS_EXCLUSIVE));
}

static inline unsigned burst_class_of(const struct request *request)
{
    return request->dialect == DIALECT_NATIVE ? key_hash_position(request->hash) % KEY_CLASS_COUNT : 0;
}

static inline bool key_classes_has(const struct key_classes *set, unsigned class)
{
    return set->words[class / 64] >> class % 64 & 1;
}

static inline void key_classes_add(struct key_classes *set, unsigned class)
{
    set->words[class / 64] |= UINT64_C(1) << class % 64;
}
