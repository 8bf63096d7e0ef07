/* The keys of a partition that clients WATCH.
 *
 * A connection makes a watch, and the key's owner adds it here and later ends it. Whoever refers to a watch
 * holds it, and the last to let go frees it. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/quota.h"
#include "store/key_table.h"

struct watched_key;

struct watch {
    struct key_name name;
    struct quota *quota;
    atomic_uint holders;

    /* The owner's. */
    struct watched_key *watched; /* NULL unless it is in the table */
    LIST_ENTRY(watch) link;
    bool was_present; /* when it was added. If the key is absent later, it has expired */
    bool is_touched;
    bool has_ended;
    uint8_t key[];
};

/* Any thread. NULL if there is no memory. */
struct watch *watch_create(const struct key_name *name, struct quota *quota);
void watch_hold(struct watch *watch);
void watch_let_go(struct watch *watch);

/* For the partition's owner. A watch may be ended before it is added; it then stays out. */
void watches_add(struct key_table *watches, struct watch *watch, bool is_present);
void watches_end(struct key_table *watches, struct watch *watch);
void watches_touch(struct key_table *watches, const struct key_name *name);
void watches_touch_present(struct key_table *watches, uint32_t table);
void watches_destroy(struct key_table *watches);
