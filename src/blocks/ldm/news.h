/* What commands leave for their runner to do: messages that they have published, keys that they have fed, and
 * keyspace events. On the runner's thread, while it still has their partitions. */
#pragma once

#include "blocks/ldm/ldm.h"

/* The rarer halves of the two functions after them. */
void news_hand_on(struct ldm *runner);
void news_broadcast_events(struct ldm *runner);

/* Right after a command's reply, or after changes that have none. */
static inline void news_spread(struct ldm *runner)
{
    if (unlikely(runner->keyspace.has_news))
        news_hand_on(runner);
}

/* Events gather, and get their place in the order of broadcasts here. That must be before another ldm can
 * work on the same keys, and before a reply leaves. */
static inline void news_end_batch(struct ldm *runner)
{
    if (unlikely(runner->keyspace.events.first))
        news_broadcast_events(runner);
}
