#include "blocks/recv/subscribing.h"

#include "blocks/recv/greeting.h"
#include "blocks/recv/multi.h"

void subscribing_follow_messages(struct recv *recv)
{
    tickets_follow(&recv->send_follower, &recv->pipeline->shape->send_tickets, &recv->block);
}

/* It is the connection's only request in flight, since recv needs the count of subscriptions to judge the
 * next. False means TAKE_PAUSED. */
static bool pass_to_send(struct session_call *call, enum subscription_change change, struct bytes key)
{
    struct connection *connection = call->connection;
    if (!intake_await_answers(call->recv, connection))
        return false;
    subscribing_follow_messages(call->recv);
    struct request draft = {.opcode = change, .table = command_topic_kind(call->command)};
    request_set_sections(&draft, key, bytes_of(NULL, 0));
    return connection->reading.awaits_idle =
               intake_issue(call->recv, connection, connection->send, SIGNAL_SUBSCRIPTION, &draft);
}

bool subscribing_issue(struct session_call *call)
{
    bool ends = call->command->options & OPTION_SUBTRACTS;
    call->session->has_subscribed = true;
    return pass_to_send(call, ends ? SUBSCRIPTION_ENDS : SUBSCRIPTION_BEGINS,
                        resp_request_after(&call->request, 0));
}

bool subscribing_monitor(struct session_call *call)
{
    call->session->has_subscribed = true;
    return pass_to_send(call, SUBSCRIPTION_MONITORS, bytes_of_string(""));
}

bool subscribing_reset(struct session_call *call)
{
    if (!pass_to_send(call, SUBSCRIPTIONS_RESET, resp_request_after(&call->request, 0)))
        return false;
    call->session->has_subscribed = false;
    multi_reset(call->session, call->recv->pipeline, call->recv);
    greeting_start_over(call);
    return true;
}

/* The reply is made here, and send only passes it on. If the command is offered again, HELLO runs again,
 * which does no harm. */
bool subscribing_hello(struct session_call *call)
{
    if (!intake_await_answers(call->recv, call->connection))
        return false;
    enum dialect dialect = call->connection->reading.dialect;
    struct buffer reply = {0};
    greeting_hello(call, &reply);
    struct bytes staged = buffer_bytes(&reply);
    staged.data = reply.failed ? NULL : intake_stage(call->recv, call->connection, staged);
    buffer_free(&reply);
    if (staged.data)
        return pass_to_send(call, SUBSCRIPTIONS_TAKE_DIALECT, staged);
    call->connection->reading.dialect = dialect;
    return session_refuse(call, BATON_BUFFERS_FULL);
}
