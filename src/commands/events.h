/* What a command says of each key that it has changed, by Redis's name for the change: "lpush", "del". That
 * wakes the clients who are blocked on the key, and is published if notify-keyspace-events asks for it. */
#pragma once

#include "base/buffer.h"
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
    EVENT_MODULE = 1 << 9, /* there are none, but clients may ask */
    EVENTS_OF_CHANGES = (1 << 10) - 1,
    /* These two are announced for the commands, not by them. */
    EVENT_NEW_KEY = 1 << 10,
    EVENT_MISSED_KEY = 1 << 11,

    /* With the classes, these make up notify-keyspace-events. They say on which channels. */
    EVENTS_BY_KEY = 1 << 12,
    EVENTS_BY_NAME = 1 << 13,
};

/* Commands call access_announce(), which costs next to nothing while nobody listens. */
void events_announce(struct keyspace *keyspace, const struct key_name *name, enum event_class class,
                     const char *event);
/* For a change to all of a database's keys, for which Redis has no event. */
void events_wake_database(struct keyspace *keyspace, unsigned database);

/* notify-keyspace-events, as its letters. The first is false if one is not among EVENT_LETTERS. */
#define EVENT_LETTERS "Ag$lshzxeKEtmdn"
bool events_parse_choice(struct bytes letters, unsigned *choice);
void events_show_choice(unsigned choice, struct buffer *letters);
