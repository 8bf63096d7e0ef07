#include "commands/scan_options.h"

#include <ctype.h>

#include "protocol/resp_arguments.h"
#include "protocol/resp_glob.h"
#include "protocol/resp_reply.h"
#include "store/hash_index.h"

enum { COUNT_DEFAULT = 10 };

/* Any unsigned 64-bit number will do. One that the node never gave is past the end. */
bool scan_parse_cursor(struct bytes text, uint64_t *position, struct buffer *reply)
{
    uint64_t cursor = 0;
    if (text.length > 0 && text.data[0] == '+')
        text = bytes_of(text.data + 1, text.length - 1);
    bool is_valid = text.length > 0;
    for (size_t i = 0; i < text.length && is_valid; i++)
        is_valid = isdigit(text.data[i]) && !__builtin_mul_overflow(cursor, 10, &cursor) &&
                   !__builtin_add_overflow(cursor, text.data[i] - '0', &cursor);
    *position = MIN(cursor, HASH_INDEX_END);
    if (!is_valid)
        reply_error(reply, "ERR invalid cursor");
    return is_valid;
}

/* Returns an error, or NULL. */
static const char *parse_options(struct bytes arguments, bool takes_type, struct scan_options *options)
{
    for (struct bytes word, value; resp_arguments_next(&arguments, &word);) {
        if (!resp_arguments_next(&arguments, &value))
            return REPLY_SYNTAX_ERROR;
        if (resp_argument_is(word, "match"))
            options->pattern = value;
        else if (takes_type && resp_argument_is(word, "type"))
            options->type = value;
        else if (!resp_argument_is(word, "count"))
            return REPLY_SYNTAX_ERROR;
        else if (!resp_number_parse(value, &options->count))
            return REPLY_NOT_AN_INTEGER;
        if (options->count < 1)
            return REPLY_SYNTAX_ERROR;
    }
    return NULL;
}

bool scan_parse_options(struct bytes arguments, bool takes_type, struct scan_options *options,
                        struct buffer *reply)
{
    *options = (struct scan_options){.pattern = bytes_of_string("*"), .count = COUNT_DEFAULT};
    const char *error = parse_options(arguments, takes_type, options);
    if (error)
        reply_error(reply, "%s", error);
    return !error && scan_pattern_fits(options->pattern, reply);
}

bool scan_pattern_fits(struct bytes pattern, struct buffer *reply)
{
    if (pattern.length > RESP_GLOB_PATTERN_BYTES_MAX)
        reply_error(reply, "ERR pattern is longer than %d KiB", RESP_GLOB_PATTERN_BYTES_MAX >> 10);
    return pattern.length <= RESP_GLOB_PATTERN_BYTES_MAX;
}

uint64_t scan_page_end(uint64_t position, size_t total, const struct scan_options *options)
{
    uint64_t pages = total / (uint64_t)options->count;
    return MIN(position + HASH_INDEX_END / MAX(pages, 1) + 1, HASH_INDEX_END);
}

void scan_reply_cursor(struct buffer *reply, uint64_t page_end)
{
    uint8_t cursor[RESP_NUMBER_BYTES_MAX];
    reply_array(reply, 2);
    reply_bulk(reply, resp_number_text(cursor, (int64_t)(page_end % HASH_INDEX_END)));
}
