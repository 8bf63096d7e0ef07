/* How a thread sleeps without missing work. tests/model checks this protocol.
 *
 *   sleeper:   doorbell_arm()   look at the inputs again   sleep   doorbell_disarm()
 *   producer:  publish          doorbell_ring()
 *
 * Each side stores and then loads what the other stores, all seq_cst, so at least one sees the other. */
#pragma once

#include <stdatomic.h>

#include "net/network.h"

/* What it takes to wake the thread. A quiet signal, such as a receipt, can wait unless the sleeper waits for
 * it. */
enum doorbell_state { DOORBELL_AWAKE, DOORBELL_WAKE_IF_LOUD, DOORBELL_WAKE_ALWAYS };

struct doorbell {
    _Atomic enum doorbell_state state;
    struct poller *poller;
};

static inline void doorbell_arm(struct doorbell *doorbell, bool hears_quiet)
{
    atomic_store(&doorbell->state, hears_quiet ? DOORBELL_WAKE_ALWAYS : DOORBELL_WAKE_IF_LOUD);
}

static inline void doorbell_disarm(struct doorbell *doorbell)
{
    atomic_store(&doorbell->state, DOORBELL_AWAKE);
}

/* True if this call woke the thread. Of several producers, only the first pays for the system call. */
static inline bool doorbell_ring(struct doorbell *doorbell, bool is_loud)
{
    enum doorbell_state state = atomic_load(&doorbell->state);
    if (state == DOORBELL_AWAKE || (state == DOORBELL_WAKE_IF_LOUD && !is_loud))
        return false;
    if (atomic_exchange(&doorbell->state, DOORBELL_AWAKE) == DOORBELL_AWAKE)
        return false;
    doorbell->poller->wake(doorbell->poller);
    return true;
}
