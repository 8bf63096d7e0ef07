/* A published message, on its way from its command to the send blocks (signals/broadcast.h). */
#pragma once

#include "base/quota.h"
#include "store/key_table.h"

struct message {
    struct message *next;
    struct key_name channel;
    struct bytes payload;
    uint64_t epoch;      /* it reveals what was written in this one */
    atomic_uint holders; /* of a chain's first: the send blocks that have yet to deliver the chain */
    uint8_t bytes[];
};

/* A chain of them. All zeros is an empty one. One thread at a time. */
struct messages {
    struct message *first, *last;
};

/* Adds a copy, which is charged to `memory`. False if there is no room. */
bool messages_add(struct messages *messages, struct quota *memory, const struct key_name *channel,
                  struct bytes payload, uint64_t epoch);
void messages_free(struct message *first, struct quota *memory);
