#include "blocks/ldm/news.h"

#include "blocks/ldm/blocked_tasks.h"
#include "signals/broadcast.h"

OFF_PATH void news_spread(struct ldm *runner, bool has_reply)
{
    struct keyspace *keyspace = &runner->keyspace;
    if (keyspace->messages.first && has_reply)
        outbox_attach(&runner->outbox, keyspace->messages);
    else if (keyspace->messages.first)
        broadcast_post(&runner->block, runner->pipeline->shape, keyspace->messages.first, 0);
    keyspace->messages = (struct messages){0};
    keyspace->has_news = false;
    blocked_tasks_serve(runner);
}
