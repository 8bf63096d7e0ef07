/* The shape of the signals about a node's group that carry no epoch. Only main and log talk to rep, since
 * they outlive a reshape as it does. */
#pragma once

#include <baton/wire.h>

#include "base/failure.h"
#include "base/slots.h"
#include "config/node_address.h"
#include "runtime/block.h"

/* What an operator has asked of the group. It is rep's from GROUP_ORDER until GROUP_ORDER_DONE. */
struct group_order {
    enum baton_wire_cluster_verb verb;
    struct node_address address; /* may be empty */
    unsigned group;              /* for the verbs of a sharded cluster */
    struct slot_set slots;
    int status;
    struct failure words; /* why it failed, or what the operator should know */
};

/* The primary has changed. */
struct primary_change {
    struct node_address from, to;
};

struct group_signal {
    uint8_t kind;
    int socket; /* LINK_ARRIVED, like the next */
    struct tls_stream *tls;
    struct group_order *order;
    struct primary_change *change; /* for the receiver to free */
};

SIGNAL_LAYOUT(struct group_signal);

static inline void group_signal_post(struct block *from, struct block *to, struct group_signal signal)
{
    memcpy(block_post(from, to), &signal, sizeof signal);
}
