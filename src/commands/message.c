#include "commands/message.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t size_for(const struct key_name *channel, struct bytes payload)
{
    return sizeof(struct message) + channel->key.length + payload.length;
}

/* send keeps that memory within its limit by closing slow connections, but it may lag behind. */
bool messages_add(struct messages *messages, struct quota *memory, const struct key_name *channel,
                  struct bytes payload, uint64_t epoch)
{
    size_t size = size_for(channel, payload);
    struct message *message = quota_is_far_exceeded(memory) ? NULL : memory_try(size);
    if (!message)
        return false;
    quota_force(memory, size);
    *message = (struct message){.epoch = epoch};
    message->channel = key_name_copy(channel, message->bytes);
    message->payload = bytes_of(message->bytes + channel->key.length, payload.length);
    bytes_copy(message->bytes + channel->key.length, payload);
    *(messages->first ? &messages->last->next : &messages->first) = message;
    messages->last = message;
    return true;
}

void messages_free(struct message *first, struct quota *memory)
{
    size_t bytes = 0;
    for (struct message *message = first, *next; message; message = next) {
        next = message->next;
        bytes += size_for(&message->channel, message->payload);
        free(message);
    }
    quota_give(memory, bytes);
}
