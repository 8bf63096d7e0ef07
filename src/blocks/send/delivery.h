/* Gives broadcasts' messages to this send block's subscribers. Messages that follow each other to one topic
 * make a *run*, which is written once, and costs each subscriber one append. Only send. */
#pragma once

#include "blocks/send/send.h"
#include "signals/broadcast.h"

/* It starts as zeros but for `send`. No subscription may change until its end. */
struct delivery {
    struct send *send;
    const struct message *message;
    uint64_t message_epoch;

    const struct topic *topic; /* of the open run; NULL if there is none */
    uint64_t epoch;
    struct reply_chunk *chunks[2]; /* its bytes, in the versions that its subscribers take */
    size_t unchecked_pushes;       /* since the last look at the clock */
};

void delivery_add(struct delivery *delivery, const struct broadcast_signal *signal);
void delivery_end(struct delivery *delivery);
