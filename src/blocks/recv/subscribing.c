#include "blocks/recv/subscribing.h"

#include "blocks/recv/greeting.h"
#include "blocks/recv/multi.h"

/* Whatever has been published so far is delivered first. recv goes on when send has counted the
 * subscriptions. */
static bool pass_to_send(struct session_call *call, enum subscription_change change, enum topic_kind kind)
{
    struct recv *recv = call->recv;
    struct connection *connection = call->connection;
    if (intake_in_flight(connection) > 0)
        return intake_pause(recv, READING_AWAITS_ANSWER);
    tickets_follow(&recv->send_follower, &recv->pipeline->shape->send_tickets, &recv->block);
    struct request draft = {.opcode = change, .table = kind};
    request_set_sections(&draft, resp_request_after(&call->request, 0), bytes_of(NULL, 0));
    return connection->reading.awaits_idle =
               intake_issue(recv, connection, connection->send, SIGNAL_SUBSCRIPTION, &draft);
}

bool subscribing_issue(struct session_call *call)
{
    unsigned options = call->command->options;
    call->session->has_subscribed = true;
    return pass_to_send(call, options & OPTION_SUBTRACTS ? SUBSCRIPTION_ENDS : SUBSCRIPTION_BEGINS,
                        command_topic_kind(call->command));
}

bool subscribing_reset(struct session_call *call)
{
    if (!pass_to_send(call, SUBSCRIPTIONS_RESET, TOPIC_CHANNEL))
        return false;
    call->session->has_subscribed = false;
    multi_reset(call->session, call->recv->pipeline, call->recv);
    greeting_start_over(call);
    return true;
}
