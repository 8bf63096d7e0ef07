#include "blocks/send/ordering.h"

#include "base/memory.h"

enum { CAPACITY_MIN = 16, KEPT_CAPACITY_MAX = 128 };

static void grow(struct connection_writing *writing, uint32_t distance)
{
    uint32_t capacity = MAX(writing->early_capacity, CAPACITY_MIN);
    while (capacity <= distance)
        capacity *= 2;
    struct reply *early = memory_need(capacity * sizeof *early);
    for (uint32_t i = 0; i < writing->early_capacity; i++)
        if (writing->early[i].answered)
            early[writing->early[i].id & (capacity - 1)] = writing->early[i];
    free(writing->early);
    writing->early = early;
    writing->early_capacity = capacity;
}

void ordering_keep(struct connection_writing *writing, const struct reply *reply)
{
    uint32_t distance = reply->id - writing->next_id;
    require(distance > 0 && distance <= UINT16_MAX);
    if (distance >= writing->early_capacity)
        grow(writing, distance);
    writing->early[reply->id & (writing->early_capacity - 1)] = *reply;
    writing->early_count++;
    writing->early_bytes += reply->length;
}

bool ordering_take_next(struct connection_writing *writing, struct reply *reply)
{
    struct reply *next =
        writing->early_count ? &writing->early[writing->next_id & (writing->early_capacity - 1)] : NULL;
    if (!next || !next->answered)
        return false;
    *reply = *next;
    next->answered = 0;
    writing->early_bytes -= reply->length;
    if (--writing->early_count == 0 && writing->early_capacity > KEPT_CAPACITY_MAX) {
        free(writing->early);
        writing->early = NULL;
        writing->early_capacity = 0;
    }
    return true;
}

void ordering_drop_bytes(struct connection_writing *writing)
{
    for (uint32_t i = 0; i < writing->early_capacity; i++) {
        struct reply *reply = &writing->early[i];
        if (reply->answered) {
            reply_chunk_release(reply->chunk);
            reply->chunk = NULL;
            reply->length = 0;
        }
    }
    writing->early_bytes = 0;
}
