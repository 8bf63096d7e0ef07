/* Stands between clients and rep: it answers CLUSTER requests (baton/wire.h), passes orders and new links on,
 * and publishes a change of the primary as a Sentinel does. Only main's thread. */
#pragma once

#include <jansson.h>

#include "signals/group_signal.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct group_relay {
    struct pipeline *pipeline;
    struct outbox *outbox; /* main's */
    bool has_order;
    struct group_order order;
    struct request request;
};

void group_relay_on_request(struct group_relay *relay, const struct request *request);
void group_relay_on_signal(struct group_relay *relay, const struct group_signal *signal);
