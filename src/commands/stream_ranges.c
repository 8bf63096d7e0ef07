/* Redis's commands that read one stream's entries: XLEN, XRANGE and XREVRANGE. */
#include "commands/families.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

int streams_xlen(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    const struct stream *stream = stream_of(access->row);
    return reply_integer(reply, stream ? (int64_t)stream_entries_count(&stream->entries) : 0);
}

static int give_range(struct access *access, const struct call *call, bool is_reversed, struct buffer *reply)
{
    struct bytes rest = call->arguments, from = resp_arguments_take(&rest), to = resp_arguments_take(&rest);
    struct stream_range range;
    if (!stream_syntax_first(is_reversed ? to : from, &range.first, reply) ||
        !stream_syntax_last(is_reversed ? from : to, &range.last, reply))
        return BATON_OK;
    int64_t count = INT64_MAX;
    for (struct bytes word; resp_arguments_next(&rest, &word);) {
        if (rest.length == 0 || !resp_argument_is(word, "count"))
            return reply_error(reply, REPLY_SYNTAX_ERROR);
        if (!stream_syntax_integer(resp_arguments_take(&rest), &count, reply))
            return BATON_OK;
    }
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!access->row) {
        reply_array(reply, 0);
        return BATON_OK;
    }
    if (count <= 0)
        return reply_null_array(reply, call->version);
    return stream_reply_range(access->keyspace, reply, stream_of(access->row), range, is_reversed,
                              (uint64_t)count);
}

int streams_xrange(struct access *access, const struct call *call, struct buffer *reply)
{
    return give_range(access, call, false, reply);
}

int streams_xrevrange(struct access *access, const struct call *call, struct buffer *reply)
{
    return give_range(access, call, true, reply);
}
