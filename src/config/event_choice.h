/* KeyspaceEvents, which Redis calls notify-keyspace-events: the classes of events, and their letters. Any
 * thread. */
#pragma once

#include "base/buffer.h"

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

    /* With the classes, these make up the choice. They say on which channels. */
    EVENTS_BY_KEY = 1 << 12,
    EVENTS_BY_NAME = 1 << 13,
};

#define EVENT_LETTERS "Ag$lshzxeKEtmdn"

/* False if a letter is not among EVENT_LETTERS. */
bool event_choice_parse(const char *letters, uint32_t *choice);
void event_choice_show(uint32_t choice, struct buffer *letters);
