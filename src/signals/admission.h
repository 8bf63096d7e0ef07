/* What the node lets in just now, and how much it has let in. Any thread. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "base/bytes.h"
#include "base/counter.h"

/* Reshaping and stopping narrow it. *Open work* is the requests of transactions that have begun. */
enum admission_level { ADMIT_ALL, ADMIT_OPEN_WORK, ADMIT_NOTHING };

enum { SPARE_PLACES = 32, ADDRESS_CLASSES = 64 };

struct admission {
    alignas(CACHE_LINE_BYTES) atomic_bool is_loading;
    /* It is loading, or in a group, so recv must check each request. One flag stands for both, so that any
     * other node tests only one. */
    atomic_bool is_guarded;
    _Atomic enum admission_level level;
    atomic_uint write_holds;       /* while there is one, recv admits no write */
    atomic_uint transaction_holds; /* while there is one, it admits no new transaction */
    unsigned max_clients;          /* MaxClients, or less if descriptors are short */
    unsigned client_sockets_max;   /* what the limit on descriptors allows */
    unsigned spare_places;         /* connections beyond `max_clients`, for probes and operators */

    alignas(CACHE_LINE_BYTES) atomic_uint open_transactions;
    atomic_uint unfinished_tasks; /* those that have needed a second slice */
    atomic_uint open_scans;
    struct counter accepted;                 /* connections, since the start */
    atomic_uint connection_count;            /* without those in spare places */
    atomic_uint spare_count, operator_count; /* spare places in use, and those that operators keep */
    _Atomic uint64_t logins_resume_ns[ADDRESS_CLASSES]; /* after a wrong password from such an address */

    /* An *obstacle* is anything that can make a RESP request wait in an ldm: a transaction on `kv`, counted
     * from before its first operation is routed, or a request that waits already. While there is none, a task
     * need not look for locks, and a batch may run side by side. */
    alignas(CACHE_LINE_BYTES) atomic_uint obstacles;
    atomic_uint blocked_clients;
    atomic_uint monitors;

    alignas(CACHE_LINE_BYTES) atomic_size_t undelivered_messages; /* see broadcast.h */
};

/* Takes or gives up one holder's place in `write_holds` or `transaction_holds`. `is_holding` is that holder's
 * own flag, so a repeated call changes nothing. True if this call has changed it. */
static inline bool admission_set_hold(atomic_uint *hold_count, bool *is_holding, bool holds)
{
    if (*is_holding == holds)
        return false;
    *is_holding = holds;
    atomic_fetch_add(hold_count, holds ? 1U : -1U);
    return true;
}

/* Adds one to the count, unless that has reached the limit. */
static inline bool admission_take_place(atomic_uint *count, unsigned limit)
{
    unsigned taken = atomic_load(count);
    while (taken < limit && !atomic_compare_exchange_weak(count, &taken, taken + 1)) {
    }
    return taken < limit;
}
