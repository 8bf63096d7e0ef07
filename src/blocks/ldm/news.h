/* What a command leaves for its runner to do: messages that it has published, and keys that it has fed. On
 * the runner's thread, while it still has the command's partitions. */
#pragma once

#include "blocks/ldm/ldm.h"

void news_spread(struct ldm *runner, bool has_reply);

/* Right after the command's reply. */
static inline void news_after_reply(struct ldm *runner)
{
    if (unlikely(runner->keyspace.has_news))
        news_spread(runner, true);
}

/* After changes that have no reply of their own. */
static inline void news_after_changes(struct ldm *runner)
{
    if (unlikely(runner->keyspace.has_news))
        news_spread(runner, false);
}
