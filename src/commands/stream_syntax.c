#include "commands/stream_syntax.h"

#include <errno.h>
#include <stdlib.h>

#include "base/progress.h"
#include "protocol/resp_reply.h"

enum { ID_TEXT_BYTES_MAX = 127 };

bool stream_syntax_refuse(struct buffer *reply, const char *text)
{
    reply_error(reply, "ERR %s", text);
    return false;
}

/* Besides plain numbers, Redis takes what the C library does, such as "007" and "+7". */
static bool parse_half(struct bytes text, uint64_t *half)
{
    int64_t number;
    if (likely(resp_number_parse(text, &number))) {
        *half = (uint64_t)number;
        return number >= 0;
    }
    char copy[ID_TEXT_BYTES_MAX + 1], *end;
    *bytes_copy((uint8_t *)copy, text) = '\0';
    errno = 0;
    *half = strtoull(copy, &end, 10);
    return errno == 0 && end > copy && *end == '\0';
}

bool stream_syntax_try_id(struct bytes text, unsigned form, struct stream_id *id)
{
    if (stream_syntax_is(text, '-') || stream_syntax_is(text, '+')) {
        *id = text.data[0] == '-' ? STREAM_ID_MIN : STREAM_ID_MAX;
        return form & STREAM_ID_OR_EXTREME;
    }
    if (text.length > ID_TEXT_BYTES_MAX)
        return false;
    const uint8_t *dash = memchr(text.data, '-', text.length);
    size_t ms_length = dash ? (size_t)(dash - text.data) : text.length;
    id->sequence = form & STREAM_ID_ENDS_A_RANGE ? UINT64_MAX : 0;
    return parse_half(bytes_of(text.data, ms_length), &id->ms) &&
           (!dash || parse_half(bytes_of(dash + 1, text.length - ms_length - 1), &id->sequence));
}

bool stream_syntax_id(struct bytes text, unsigned form, struct stream_id *id, struct buffer *reply)
{
    return stream_syntax_try_id(text, form, id) ||
           stream_syntax_refuse(reply, "Invalid stream ID specified as stream command argument");
}

bool stream_syntax_all_ids(struct bytes arguments, struct buffer *reply)
{
    for (struct stream_id id; arguments.length > 0; progress_show())
        if (!stream_syntax_id(resp_arguments_take(&arguments), STREAM_ID_PLAIN, &id, reply))
            return false;
    return true;
}

bool stream_syntax_next_id(struct bytes *arguments, struct stream_id *id)
{
    return arguments->length > 0 && stream_syntax_try_id(resp_arguments_take(arguments), STREAM_ID_PLAIN, id);
}

static bool parse_end(struct bytes text, bool is_last, struct stream_id *id, struct buffer *reply)
{
    unsigned form = is_last ? STREAM_ID_ENDS_A_RANGE : STREAM_ID_PLAIN;
    if (text.length < 2 || text.data[0] != '(')
        return stream_syntax_id(text, form | STREAM_ID_OR_EXTREME, id, reply);
    if (!stream_syntax_id(bytes_of(text.data + 1, text.length - 1), form, id, reply))
        return false;
    return is_last
               ? stream_id_decrement(id) || stream_syntax_refuse(reply, "invalid end ID for the interval")
               : stream_id_increment(id) || stream_syntax_refuse(reply, "invalid start ID for the interval");
}

bool stream_syntax_first(struct bytes text, struct stream_id *id, struct buffer *reply)
{
    return parse_end(text, false, id, reply);
}

bool stream_syntax_last(struct bytes text, struct stream_id *id, struct buffer *reply)
{
    return parse_end(text, true, id, reply);
}

bool stream_syntax_integer(struct bytes text, int64_t *number, struct buffer *reply)
{
    if (resp_number_parse(text, number))
        return true;
    reply_error(reply, REPLY_NOT_AN_INTEGER);
    return false;
}

bool stream_syntax_name(struct bytes name, const char *what, struct buffer *reply)
{
    if (name.length <= STREAM_NAME_BYTES_MAX)
        return true;
    reply_error(reply, "ERR %s name is longer than %d KiB", what, STREAM_NAME_BYTES_MAX >> 10);
    return false;
}
