#include "blocks/ldm/news.h"

#include "blocks/ldm/blocked_tasks.h"
#include "signals/broadcast.h"

OFF_PATH void news_hand_on(struct ldm *runner)
{
    struct keyspace *keyspace = &runner->keyspace;
    if (keyspace->messages.first)
        outbox_attach(&runner->outbox, keyspace->messages);
    keyspace->messages = (struct messages){0};
    keyspace->has_news = false;
    if (keyspace->ready_keys.first)
        stopwatch_start(&runner->stopwatch, runner->block.worker, 1);
    blocked_tasks_serve(runner);
}

OFF_PATH void news_broadcast_events(struct ldm *runner)
{
    broadcast_post(&runner->block, runner->pipeline, runner->keyspace.events.first, 0);
    runner->keyspace.events = (struct messages){0};
}
