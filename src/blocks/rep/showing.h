/* Tells the rest of the node, and its log, how the group stands. On rep's thread. */
#pragma once

#include "blocks/rep/rep.h"

/* What decides who may be answered. Before the pipeline is asked to lead, and before a lease is given up. */
void showing_publish_lease(struct rep *rep);
void showing_publish(struct rep *rep);
/* Limits the rate of warnings that other nodes can cause as often as they like. */
bool showing_may_warn(struct rep *rep);
