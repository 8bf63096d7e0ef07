/* What every simulated poller starts with: whether a thread that sleeps in it would wake up. */
#pragma once

#include "base/bytes.h"
#include "net/network.h"

struct sleeper {
    struct poller poller;
    bool is_woken;
    unsigned edge_count;
};

static inline void sleeper_wake(struct poller *poller)
{
    CONTAINER_OF(poller, struct sleeper, poller)->is_woken = true;
}

static inline bool sleeper_would_wake(const struct poller *poller)
{
    const struct sleeper *sleeper = CONTAINER_OF(poller, struct sleeper, poller);
    return sleeper->is_woken || sleeper->edge_count > 0;
}
