/* SUBSCRIBE, its kin, MONITOR and RESET. A connection's send block keeps its subscriptions, and answers
 * these, so that no message comes before a subscription's confirmation, or after that of its end. On recv's
 * thread. */
#pragma once

#include "blocks/recv/session.h"

command_issuer subscribing_issue, subscribing_monitor, subscribing_reset;
/* For a connection that has subscribed: its pushes change their version exactly at the reply. */
command_issuer subscribing_hello;

/* What recv posts to a send block from now on comes after all that has been published. */
void subscribing_follow_messages(struct recv *recv);

/* In RESP2, a connection that has a subscription takes only a few commands. */
static inline bool subscribing_restricts(const struct session_call *call)
{
    return unlikely(call->session->has_subscribed) && session_version(call) == RESP2 &&
           connection_count_subscriptions(call->connection) > 0;
}
