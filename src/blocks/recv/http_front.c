#include "blocks/recv/http_front.h"

#include "blocks/recv/intake.h"
#include "protocol/http.h"

static enum take_result take(struct recv *recv, struct connection *connection)
{
    struct http_request request;
    if (!http_parse(intake_unread(connection), &request))
        return intake_need_bytes(connection, 0);
    if (!intake_is_open(recv, connection))
        return TAKE_PAUSED;

    /* The metrics need no password, and are larger than what a connection may be sent without one. */
    atomic_store_explicit(&connection->has_allowance, true, memory_order_relaxed);
    struct request draft = {.opcode = (uint8_t)request.route, .omits_body = request.omits_body};
    return intake_issue(recv, connection, recv->pipeline->lasting.main, SIGNAL_HTTP_REQUEST, &draft)
               ? TAKE_ENDS
               : TAKE_PAUSED;
}

void http_front_open(struct connection *connection)
{
    static const struct front_end front_end = {.take = take};
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RAW;
}
