#include "protocol/resp_parser.h"

#include <ctype.h>
#include <stdio.h>

#include "base/require.h"
#include "baton/wire.h"
#include "protocol/resp_number.h"

struct limits {
    int64_t count;
    int64_t argument_bytes;
    size_t request_bytes;
    size_t inline_bytes;
};

static const struct limits trusted_limits = {BATON_PARTS_MAX, BATON_VALUE_BYTES_MAX, 512 * MIB, 64 * KIB};
static const struct limits login_limits = {10, 16 * KIB, 17 * KIB, 16 * KIB};

enum scan { SCAN_DONE, SCAN_SHORT, SCAN_BAD };

struct header {
    enum scan scan;
    int64_t number;
    const uint8_t *next;
};

static struct header scan_header(const uint8_t *digits, const uint8_t *end)
{
    const uint8_t *line_end = memchr(digits, '\r', MIN((size_t)(end - digits), RESP_NUMBER_BYTES_MAX + 1));
    if (!line_end)
        return (struct header){.scan = end - digits > RESP_NUMBER_BYTES_MAX ? SCAN_BAD : SCAN_SHORT};
    if (line_end + 1 == end)
        return (struct header){.scan = SCAN_SHORT};

    struct header header = {.next = line_end + 2};
    bool valid = line_end[1] == '\n' &&
                 resp_number_parse(bytes_of(digits, (size_t)(line_end - digits)), &header.number);
    header.scan = valid ? SCAN_DONE : SCAN_BAD;
    return header;
}

__attribute__((cold)) static enum resp_outcome malformed(struct resp_request *request, const char *error)
{
    request->error = error;
    return RESP_MALFORMED;
}

__attribute__((cold)) static enum resp_outcome not_a_bulk(struct resp_request *request, uint8_t type)
{
    snprintf(request->error_text, sizeof request->error_text, "expected '$', got '%c'", type ? type : ' ');
    return malformed(request, request->error_text);
}

/* Moves `*cursor` past one whole argument, and returns RESP_REQUEST, or leaves it alone. */
static enum resp_outcome scan_argument(const uint8_t **cursor, struct bytes input,
                                       const struct limits *limits, struct resp_request *request)
{
    const uint8_t *end = input.data + input.length;
    if (unlikely(*cursor == end))
        return RESP_INCOMPLETE;
    if (unlikely(**cursor != '$'))
        return not_a_bulk(request, **cursor);

    struct header header = scan_header(*cursor + 1, end);
    if (unlikely(header.scan == SCAN_SHORT))
        return RESP_INCOMPLETE;
    if (unlikely(header.scan == SCAN_BAD || (uint64_t)header.number > (uint64_t)limits->argument_bytes)) {
        bool needs_login = header.scan == SCAN_DONE && header.number > 0 && limits == &login_limits;
        return malformed(request, needs_login ? "unauthenticated bulk length" : "invalid bulk length");
    }

    size_t length = (size_t)header.number;
    size_t size = (size_t)(header.next - input.data) + length + 2;
    if (unlikely(size > limits->request_bytes))
        return malformed(request,
                         limits == &login_limits ? "unauthenticated bulk length" : "too big request");
    if (unlikely(size > input.length)) {
        request->size = size;
        return RESP_INCOMPLETE;
    }
    if (unlikely(memcmp(header.next + length, "\r\n", 2) != 0))
        return malformed(request, "invalid CRLF in request");

    *cursor = input.data + size;
    return RESP_REQUEST;
}

/* The quick way through a header of up to three digits. NULL for anything else, right or wrong. */
static inline const uint8_t *scan_short_header(const uint8_t *at, const uint8_t *end, uint8_t type,
                                               size_t *number)
{
    if (unlikely(end - at < (ptrdiff_t)strlen("$999\r\n") || at[0] != type))
        return NULL;
    size_t first = at[1] - (size_t)'0', second = at[2] - (size_t)'0', third = at[3] - (size_t)'0';
    *number = first;
    if (memcmp(at + 2, "\r\n", 2) == 0)
        return first <= 9 ? at + 4 : NULL;
    if (unlikely(first - 1 > 8 || second > 9))
        return NULL;
    *number = first * 10 + second;
    if (memcmp(at + 3, "\r\n", 2) == 0)
        return at + 5;
    *number = *number * 10 + third;
    return third <= 9 && memcmp(at + 4, "\r\n", 2) == 0 ? at + 6 : NULL;
}

static inline const uint8_t *scan_short_argument(const uint8_t *at, const uint8_t *end,
                                                 struct bytes *argument)
{
    size_t length;
    const uint8_t *data = scan_short_header(at, end, '$', &length);
    if (unlikely(!data || length + 2 > (size_t)(end - data) || memcmp(data + length, "\r\n", 2) != 0))
        return NULL;
    *argument = bytes_of(data, length);
    return data + length + 2;
}

/* Nearly every request is short and has come whole, and then no limit is near. False for any other. */
static inline bool parse_short_array(struct bytes input, struct resp_request *request)
{
    const uint8_t *end = input.data + input.length;
    size_t count;
    const uint8_t *first = scan_short_header(input.data, end, '*', &count), *next = first;
    if (unlikely(!first || count == 0))
        return false;
#pragma GCC unroll 4
    for (size_t i = 0; i < RESP_LEADING_ARGUMENTS; i++)
        if (i < count && unlikely(!(next = scan_short_argument(next, end, &request->leading[i]))))
            return false;
    for (size_t i = RESP_LEADING_ARGUMENTS; i < count; i++)
        if (unlikely(!(next = scan_short_argument(next, end, &(struct bytes){0}))))
            return false;
    request->size = (size_t)(next - input.data);
    request->count = (uint32_t)count;
    request->arguments = bytes_of(first, (size_t)(next - first));
    return true;
}

bool resp_parser_repeat(struct bytes input, struct bytes opening, uint32_t count, struct resp_repeat *repeat)
{
    if (input.length < opening.length || !bytes_equal_inline(bytes_of(input.data, opening.length), opening))
        return false;
    const uint8_t *end = input.data + input.length;
    const uint8_t *rest = scan_short_argument(input.data + opening.length, end, &repeat->key), *next = rest;
    for (uint32_t i = 2; next && i < count; i++)
        next = scan_short_argument(next, end, &(struct bytes){0});
    if (unlikely(!next))
        return false;
    repeat->size = (size_t)(next - input.data);
    repeat->rest = bytes_of(rest, (size_t)(next - rest));
    return true;
}

OFF_PATH static enum resp_outcome parse_array(struct resp_parser *parser, struct bytes input,
                                              const struct limits *limits, struct resp_request *request)
{
    struct header header = scan_header(input.data + 1, input.data + input.length);
    if (header.scan == SCAN_SHORT)
        return RESP_INCOMPLETE;
    if (header.scan == SCAN_BAD || header.number > trusted_limits.count)
        return malformed(request, "invalid multibulk length");
    if (header.number > limits->count)
        return malformed(request, "unauthenticated multibulk length");
    if (header.number <= 0) {
        request->size = (size_t)(header.next - input.data);
        return RESP_BLANK;
    }

    uint32_t count = (uint32_t)header.number;
    const uint8_t *cursor = parser->checked_count > 0 ? input.data + parser->checked_bytes : header.next;
    for (uint32_t i = parser->checked_count; i < count; i++) {
        enum resp_outcome outcome = scan_argument(&cursor, input, limits, request);
        if (outcome != RESP_REQUEST) {
            *parser = (struct resp_parser){(uint32_t)(cursor - input.data), i};
            return outcome;
        }
    }

    *parser = (struct resp_parser){0};
    request->size = (size_t)(cursor - input.data);
    resp_request_init(request, bytes_of(header.next, (size_t)(cursor - header.next)), count);
    return RESP_REQUEST;
}

static bool opens_with(struct bytes line, const char *prefix)
{
    size_t length = strlen(prefix);
    return line.length >= length && resp_argument_is(bytes_of(line.data, length), prefix);
}

/* The method says nothing, since a page may send any, `SET` and `DEL` too: the version at the line's end
 * does. */
static bool is_http(struct bytes line)
{
    while (line.length > 0 && isspace(line.data[line.length - 1]))
        line.length--;
    if (opens_with(line, "post ") || opens_with(line, "host:"))
        return true;

    size_t version_bytes = strlen(" HTTP/1.1");
    if (line.length < version_bytes)
        return false;
    const uint8_t *version = line.data + line.length - version_bytes;
    return isspace(version[0]) && memcmp(version + 1, "HTTP/", 5) == 0 && isdigit(version[6]) &&
           version[7] == '.' && isdigit(version[8]);
}

OFF_PATH static enum resp_outcome parse_line(struct resp_parser *parser, struct bytes input,
                                             const struct limits *limits, struct resp_request *request)
{
    size_t reach = MIN(input.length, limits->inline_bytes + 1);
    const uint8_t *end = memchr(input.data + parser->checked_bytes, '\n', reach - parser->checked_bytes);
    if (!end) {
        parser->checked_bytes = (uint32_t)reach;
        return reach > limits->inline_bytes ? malformed(request, "too big inline request") : RESP_INCOMPLETE;
    }
    *parser = (struct resp_parser){0};
    request->size = (size_t)(end + 1 - input.data);
    return is_http(bytes_of(input.data, request->size)) ? RESP_HTTP : RESP_INLINE;
}

enum resp_outcome resp_parser_next(struct resp_parser *parser, struct bytes input, bool trusted,
                                   struct resp_request *request)
{
    if (likely(trusted && parser->checked_bytes == 0 && parse_short_array(input, request)))
        return RESP_REQUEST;
    request->size = 0;
    if (input.length == 0)
        return RESP_INCOMPLETE;
    const struct limits *limits = trusted ? &trusted_limits : &login_limits;
    return input.data[0] == '*' ? parse_array(parser, input, limits, request)
                                : parse_line(parser, input, limits, request);
}
