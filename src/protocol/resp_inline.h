/* Inline commands, the lines that people type into telnet: words apart by spaces, with Redis's quoting.
 * Any thread. */
#pragma once

#include "base/buffer.h"
#include "protocol/resp_parser.h"

/* Rewrites `line` as bulk strings in `scratch`, which `request` then points into; its `size` is left alone.
 * Returns RESP_REQUEST, RESP_BLANK or RESP_MALFORMED. */
enum resp_outcome resp_inline_translate(struct bytes line, struct buffer *scratch,
                                        struct resp_request *request);
