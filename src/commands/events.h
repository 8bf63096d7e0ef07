/* What a command says of each key that it has changed, by Redis's name for the change: "lpush", "del". That
 * wakes the clients who are blocked on the key, and is published if notify-keyspace-events asks for it. */
#pragma once

#include "store/key_table.h"

struct keyspace;

enum event_class {
    EVENT_GENERIC = 1 << 0,
    EVENT_STRING = 1 << 1,
    EVENT_LIST = 1 << 2,
    EVENT_SET = 1 << 3,
    EVENT_HASH = 1 << 4,
    EVENT_SORTED_SET = 1 << 5,
    EVENT_EXPIRED = 1 << 6,
    EVENT_EVICTED = 1 << 7,
    EVENT_STREAM = 1 << 8,
};

/* Commands call access_announce(), which costs next to nothing while nobody listens. */
void events_announce(struct keyspace *keyspace, const struct key_name *name, enum event_class class,
                     const char *event);
