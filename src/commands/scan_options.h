/* The arguments that SCAN shares with HSCAN, SSCAN and ZSCAN. Any thread. */
#pragma once

#include "base/buffer.h"

struct scan_options {
    struct bytes pattern;
    struct bytes type; /* without data, any will do */
    int64_t count;
};

/* Each writes the error if it returns false. */
bool scan_parse_cursor(struct bytes text, uint64_t *position, struct buffer *reply);
bool scan_parse_options(struct bytes arguments, bool takes_type, struct scan_options *options,
                        struct buffer *reply);
bool scan_pattern_fits(struct bytes pattern, struct buffer *reply);

/* A cursor is a position in the order of hashes, which no resize changes. So a page is a range of positions,
 * as wide as should hold COUNT of all that there is, and a scan meets each thing once. */
uint64_t scan_page_end(uint64_t position, size_t total, const struct scan_options *options);
/* The start of a page's reply, which its array must follow. */
void scan_reply_cursor(struct buffer *reply, uint64_t page_end);
