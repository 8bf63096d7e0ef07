/* Redis's glob patterns: `*`, `?`, `[abc]`, `[^a-c]`, and `\` before a byte that stands for itself.
 * Binary-safe. A match never backtracks: it makes one pass over the text for each 64 tokens of the pattern.
 * Any thread. */
#pragma once

#include "base/bytes.h"

/* Room to spell out the longest key, with every byte escaped or in brackets. */
enum { RESP_GLOB_PATTERN_BYTES_MAX = 256 << 10 };

/* A key, or a channel that has one in its name. */
enum { RESP_GLOB_TEXT_BYTES_MAX = 65 << 10 };

bool resp_glob_matches(struct bytes pattern, struct bytes text);
