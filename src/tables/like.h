/* SQL's LIKE, with the patterns of baton/wire_table.h. Any thread. */
#pragma once

#include "base/bytes.h"

/* `flags` are of enum baton_like_flag. It adds its work to `*bytes`, in bytes that memcmp() would have
 * compared meanwhile. Once those pass `bytes_max` it gives up, and its answer means nothing. */
bool like_matches(struct bytes text, struct bytes pattern, unsigned flags, size_t *bytes, size_t bytes_max);
