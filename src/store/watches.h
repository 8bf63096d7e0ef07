/* The keys of a partition that clients WATCH.
 *
 * A connection makes a watch, and a step of a plan adds it here. The connection ends it by letting go, from
 * its own thread, and the partition frees it when it next comes across it. So UNWATCH and a lost connection
 * need no signal. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/quota.h"

struct watch {
    struct watch *next;
    struct quota *quota;
    atomic_uint holders;
    bool was_present; /* when it was added. If the key is absent later, it has expired */
    bool is_touched;
    size_t key_length;
    uint8_t key[];
};

struct watched_key;

struct watches {
    struct watched_key *keys;
};

/* For the connection. NULL if there is no memory. */
struct watch *watch_create(struct bytes key, struct quota *quota);
void watch_hold(struct watch *watch);
void watch_let_go(struct watch *watch);

/* For the partition's owner. */
void watches_add(struct watches *watches, struct watch *watch, bool is_present);
void watches_touch(struct watches *watches, struct bytes key);
void watches_touch_present(struct watches *watches);
/* Frees the watches that were let go of. */
void watches_sweep(struct watches *watches);
void watches_destroy(struct watches *watches);
