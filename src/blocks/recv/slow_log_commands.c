/* SLOWLOG and LATENCY. */
#include "blocks/recv/session_commands.h"

#include "protocol/resp_number.h"

static struct slow_log *log_of(const struct session_call *call)
{
    return &call->recv->pipeline->slow_log;
}

int slow_log_commands_get(struct session_call *call, struct buffer *reply)
{
    int64_t count = 10;
    if (call->request.count > 3)
        return command_refuse_subcommand(reply, "SLOWLOG", call->request.leading[1]);
    if (call->request.count == 3 && (!resp_number_parse(call->request.leading[2], &count) || count < -1))
        return reply_error(reply, "ERR count should be greater than or equal to -1");
    slow_log_write(log_of(call), (size_t)count, reply);
    return BATON_OK;
}

int slow_log_commands_len(struct session_call *call, struct buffer *reply)
{
    return reply_integer(reply, (int64_t)slow_log_count(log_of(call)));
}

int slow_log_commands_reset(struct session_call *call, struct buffer *reply)
{
    slow_log_trim(log_of(call), 0);
    return reply_ok(reply);
}

int slow_log_commands_latest(struct session_call *call, struct buffer *reply)
{
    slow_log_write_events(log_of(call), reply);
    return BATON_OK;
}

/* Redis's answer with latency-tracking off. Exporters ask at each scrape, and an error would show in their
 * own graphs. */
int slow_log_commands_histogram(struct session_call *call, struct buffer *reply)
{
    reply_map(reply, session_version(call), 0);
    return BATON_OK;
}

int slow_log_commands_reset_latency(struct session_call *call, struct buffer *reply)
{
    return reply_integer(reply, slow_log_reset_events(log_of(call), resp_request_after(&call->request, 1)));
}
