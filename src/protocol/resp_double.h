/* Scores, as Redis 7.2 reads and writes them. Any thread. */
#pragma once

#include "protocol/resp_reply.h"

enum { RESP_DOUBLE_BYTES_MAX = 40 };

/* It takes infinity, but not NaN, nor a number that is too large or too small for a double. */
bool resp_double_parse(struct bytes text, double *number);
/* For the end of a range, where Redis takes those numbers too, spaces before one, and no text as 0. */
bool resp_double_parse_loosely(struct bytes text, double *number);

/* With the fewest digits that read back as the same number, which must not be NaN. */
struct bytes resp_double_text(uint8_t room[static RESP_DOUBLE_BYTES_MAX], double number);
int reply_double(struct buffer *reply, enum resp_version version, double number);
