/* How a link opens: each node says who it is, and proves that it knows the group's secret, without sending
 * it. Over TLS the proofs hold only for that one session, so nobody can stand between the two, whatever
 * certificate they show. On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "config/settings.h"

/* The node that was dialled speaks first. */
void handshake_begin(struct link *link, const struct settings *settings, const struct node_identity *self);
/* For a message on a link that is not open yet. */
void handshake_on_message(struct link *link, const struct settings *settings, struct link_message *message);
