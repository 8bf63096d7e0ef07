#include "signals/broadcast.h"

static struct broadcast_signal post(struct block *from, struct pipeline *pipeline, struct message *messages,
                                    uint64_t epoch, unsigned other_holders)
{
    require(messages);
    struct broadcast_signal draft = {.kind = SIGNAL_BROADCAST, .messages = messages, .epoch = epoch};
    for (const struct message *message = messages; message; message = message->next)
        draft.message_count++;
    atomic_fetch_add(&pipeline->admission.undelivered_messages, draft.message_count);

    struct shape *shape = pipeline->shape;
    unsigned count = shape->counts[BLOCK_SEND];
    messages->holders = count + other_holders;
    tickets_post(&shape->send_tickets, from, NULL, shape->blocks[BLOCK_SEND], count,
                 bytes_of(&draft, sizeof draft));
    return draft;
}

OFF_PATH void broadcast_post(struct block *from, struct pipeline *pipeline, struct message *messages,
                             uint64_t epoch)
{
    post(from, pipeline, messages, epoch, 0);
}

OFF_PATH void broadcast_publish(struct block *from, struct pipeline *pipeline, struct message *messages,
                                uint64_t epoch)
{
    struct broadcast_signal signal = post(from, pipeline, messages, epoch, pipeline->sharding != NULL);
    signal.kind = SIGNAL_PASS_ON;
    if (pipeline->sharding)
        memcpy(block_post(from, pipeline->lasting.main), &signal, sizeof signal);
}

void broadcast_release(struct pipeline *pipeline, const struct broadcast_signal *signal)
{
    if (atomic_fetch_sub(&signal->messages->holders, 1) > 1)
        return;
    messages_free(signal->messages, &pipeline->buffers.output);
    atomic_fetch_sub(&pipeline->admission.undelivered_messages, signal->message_count);
}
