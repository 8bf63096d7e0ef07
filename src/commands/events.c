#include "commands/events.h"

void events_announce(struct keyspace *keyspace, const struct key_name *name, enum event_class class,
                     const char *event)
{
    (void)keyspace, (void)name, (void)class, (void)event;
}
