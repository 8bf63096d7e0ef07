/* What a command says of each key that it has changed, by Redis's name for the change: "lpush", "del". That
 * wakes the clients who are blocked on the key, and is published if notify-keyspace-events asks for it. On
 * the thread that runs the command. */
#pragma once

#include "base/buffer.h"
#include "config/event_choice.h"
#include "store/key_table.h"

struct keyspace;

/* Commands call access_announce(), which costs next to nothing while nobody listens. */
void events_announce(struct keyspace *keyspace, const struct key_name *name, enum event_class class,
                     const char *event);
/* For a change to all of a database's keys, for which Redis has no event. */
void events_wake_database(struct keyspace *keyspace, unsigned database);
