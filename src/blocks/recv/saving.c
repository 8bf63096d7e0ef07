/* SAVE, BGSAVE and LASTSAVE, which stand for checkpoints. */
#include "blocks/recv/session_commands.h"

bool saving_save(struct session_call *call)
{
    return session_ask_main(call, NODE_SAVE, bytes_of_string(""));
}

static int write_syntax_error(struct session_call *call, struct buffer *reply)
{
    (void)call;
    return reply_error(reply, REPLY_SYNTAX_ERROR);
}

/* One that is asked for while another runs always follows it, which is all that SCHEDULE means. */
bool saving_bgsave(struct session_call *call)
{
    const struct resp_request *request = &call->request;
    if (request->count > 2 || (request->count == 2 && !resp_argument_is(request->leading[1], "schedule")))
        return session_answer(call, write_syntax_error);
    return session_ask_main(call, NODE_BGSAVE, bytes_of_string(""));
}

int saving_lastsave(struct session_call *call, struct buffer *reply)
{
    return reply_integer(reply,
                         (int64_t)counter_get(&call->recv->pipeline->durability.checkpoint_unix_ms) / 1000);
}
