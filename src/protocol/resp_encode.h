/* RESP2 and RESP3 values, written into room that the caller has reserved. Each function returns the end of
 * what it wrote, which is at most RESP_FRAMING_BYTES_MAX and the bytes that it was given. Any thread. */
#pragma once

#include "protocol/resp_number.h"

enum resp_version { RESP2 = 2, RESP3 = 3 };

enum { RESP_FRAMING_BYTES_MAX = 32 };

static inline uint8_t *resp_encode_line_end(uint8_t *out)
{
    out[0] = '\r';
    out[1] = '\n';
    return out + 2;
}

static inline uint8_t *resp_encode_header(uint8_t *out, char type, size_t size)
{
    *out = (uint8_t)type;
    return resp_encode_line_end(resp_number_write_unsigned(out + 1, size));
}

static inline uint8_t *resp_encode_integer(uint8_t *out, int64_t number)
{
    *out = ':';
    return resp_encode_line_end(resp_number_write(out + 1, number));
}

static inline uint8_t *resp_encode_bulk(uint8_t *out, struct bytes value)
{
    return resp_encode_line_end(bytes_copy(resp_encode_header(out, '$', value.length), value));
}

/* The text must have no line break. */
static inline uint8_t *resp_encode_status(uint8_t *out, struct bytes text)
{
    *out = '+';
    return resp_encode_line_end(bytes_copy(out + 1, text));
}

/* The text opens with its code, such as ERR. It may quote a client, so line breaks become spaces. */
static inline uint8_t *resp_encode_error(uint8_t *out, struct bytes text)
{
    *out++ = '-';
    for (size_t i = 0; i < text.length; i++)
        *out++ = text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i];
    return resp_encode_line_end(out);
}

static inline uint8_t *resp_encode_null(uint8_t *out, enum resp_version version)
{
    return bytes_copy(out, version == RESP3 ? bytes_of_string("_\r\n") : bytes_of_string("$-1\r\n"));
}

static inline uint8_t *resp_encode_null_array(uint8_t *out, enum resp_version version)
{
    return bytes_copy(out, version == RESP3 ? bytes_of_string("_\r\n") : bytes_of_string("*-1\r\n"));
}

static inline uint8_t *resp_encode_array(uint8_t *out, size_t count)
{
    return resp_encode_header(out, '*', count);
}

static inline uint8_t *resp_encode_set(uint8_t *out, enum resp_version version, size_t count)
{
    return resp_encode_header(out, version == RESP3 ? '~' : '*', count);
}

static inline uint8_t *resp_encode_map(uint8_t *out, enum resp_version version, size_t pairs)
{
    return version == RESP3 ? resp_encode_header(out, '%', pairs) : resp_encode_array(out, 2 * pairs);
}

/* Text for people to read. */
static inline uint8_t *resp_encode_verbatim(uint8_t *out, enum resp_version version, struct bytes text)
{
    if (version == RESP2)
        return resp_encode_bulk(out, text);
    struct bytes format = bytes_of_string("txt:");
    out = bytes_copy(resp_encode_header(out, '=', format.length + text.length), format);
    return resp_encode_line_end(bytes_copy(out, text));
}
