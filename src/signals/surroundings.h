/* The world outside a node: the real one, or a simulation's. */
#pragma once

#include "config/node_address.h"
#include "runtime/worker.h"
#include "store/key_hash.h"
#include "store/retired.h"

/* These two carry out what needs all threads to stand still, away from those threads. Each begin() ends with
 * errands_finish(), and its arguments last until then. */
struct reshaper {
    /* `layout` may be NULL, and `responsiveness` -1, for no change. */
    void (*begin)(struct reshaper *reshaper, const char *layout, int responsiveness);
};

struct reconfigurer {
    /* `pairs` are CONFIG SET's names and values, as RESP arguments. */
    void (*begin)(struct reconfigurer *reconfigurer, struct bytes pairs);
};

/* rep calls it when it wants another stance (membership.h), or has a new duty (sharding.h). */
struct stance_changer {
    void (*wake)(struct stance_changer *changer);
};

struct surroundings {
    struct network *network;
    const int *listeners;
    size_t listener_count;
    unsigned port;
    const struct tls_context *tls; /* NULL without TLS; it changes only while the threads stand still */
    struct time_source *time;
    struct grace_periods *grace_periods;
    struct reshaper *reshaper;
    struct reconfigurer *reconfigurer;
    struct disk *disk; /* NULL with Durability=none */
    struct key_hasher hasher;

    /* Only with an Arbiter. */
    struct arbiter *arbiter;
    struct node_address address;
    struct stance_changer *stance_changer;
    struct ending *ending;
    const atomic_bool *is_held_up; /* one of the node's threads has long made no progress; may be NULL */
};
