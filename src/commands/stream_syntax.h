/* The arguments that Redis's commands on streams share. A function that takes the reply writes the error
 * there, and returns false. */
#pragma once

#include "commands/command.h"
#include "types/stream.h"

enum stream_id_form {
    STREAM_ID_PLAIN = 0,        /* "5-3", or "5" for "5-0" */
    STREAM_ID_OR_EXTREME = 1,   /* also "-" and "+" */
    STREAM_ID_ENDS_A_RANGE = 2, /* "5" is the last id of that millisecond */
};

static inline bool stream_syntax_is(struct bytes argument, char sign)
{
    return argument.length == 1 && argument.data[0] == (uint8_t)sign;
}

bool stream_syntax_try_id(struct bytes text, unsigned form, struct stream_id *id);
bool stream_syntax_id(struct bytes text, unsigned form, struct stream_id *id, struct buffer *reply);
bool stream_syntax_all_ids(struct bytes arguments, struct buffer *reply);
/* Of arguments that have passed that check. */
bool stream_syntax_next_id(struct bytes *arguments, struct stream_id *id);

/* The ends of a range, which "(" leaves out. */
bool stream_syntax_first(struct bytes text, struct stream_id *id, struct buffer *reply);
bool stream_syntax_last(struct bytes text, struct stream_id *id, struct buffer *reply);

bool stream_syntax_integer(struct bytes text, int64_t *number, struct buffer *reply);
/* For a group or consumer that is to be made; `what` says which. */
bool stream_syntax_name(struct bytes name, const char *what, struct buffer *reply);

/* Writes "ERR " and the text, and returns false. */
bool stream_syntax_refuse(struct buffer *reply, const char *text);
