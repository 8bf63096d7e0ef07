/* The keys that have changed at the source, as its keyspace events tell. */
#pragma once

#include "copy/key_set.h"
#include "copy/peer.h"

struct subscription {
    struct peer *source;
    const struct transport_options *options;
    struct resp_client client;
    struct halt loss;     /* of this connection, which is no reason to end the copy */
    bool is_by_key;       /* __keyspace@ in place of __keyevent@ */
    char *setting;        /* notify-keyspace-events as it must stay, or NULL if the source won't tell */
    char *former_setting; /* NULL unless it is to be put back */

    struct key_set changed;
    const char *gap; /* why `changed` may lack some, or NULL */
    uint64_t events;
    uint64_t writes; /* the changes other than expiries */
};

/* A failure halts the source. Stop it after one too. */
bool subscription_start(struct subscription *subscription, struct peer *source,
                        const struct transport_options *options, bool may_enable_events);
/* Puts the setting back. False, with a message, if it could not. */
bool subscription_stop(struct subscription *subscription);

/* Takes in the events that have come. */
void subscription_poll(struct subscription *subscription);
/* Takes in all events up to now. It renews a lost connection, and halts if events have been turned off. */
void subscription_sync(struct subscription *subscription);

/* For a change that has no event. */
void subscription_note_change(struct subscription *subscription, int64_t database, struct bytes key);
/* Whether the changed keys should be copied soon, so that there is room for more. */
bool subscription_is_filling(const struct subscription *subscription);
