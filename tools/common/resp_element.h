/* Cuts a stream of RESP2 replies into elements. An array is only its header; its members are the elements
 * that follow. `baton bench` takes each element whole. `baton copy` takes only its first line from here, and
 * passes a string's bytes on in pieces. Any thread. */
#pragma once

#include "base/bytes.h"

#include <baton/wire.h>

enum resp_element_type {
    RESP_ELEMENT_INCOMPLETE,
    RESP_ELEMENT_MALFORMED,
    RESP_ELEMENT_NULL,
    RESP_ELEMENT_STATUS = '+',
    RESP_ELEMENT_ERROR = '-',
    RESP_ELEMENT_INTEGER = ':',
    RESP_ELEMENT_BULK = '$',
    RESP_ELEMENT_ARRAY = '*'
};

enum { RESP_ELEMENT_LINE_BYTES_MAX = 4096 };

struct resp_element {
    struct bytes text;  /* of a whole bulk string; else the line, without its type and its end */
    int64_t members;    /* of an array */
    int64_t bulk_bytes; /* of a bulk string */
    size_t length;      /* of all that was read */
};

/* The number in the header of a bulk string or an array, or -1 if it is none, or above `size_max`. */
static inline int64_t resp_element_size(struct bytes digits, int64_t size_max)
{
    int64_t size = 0;
    for (size_t i = 0; i < digits.length; i++) {
        unsigned digit = digits.data[i] - (unsigned)'0';
        size = size * 10 + digit;
        if (digit > 9 || size > size_max)
            return -1;
    }
    return digits.length ? size : -1;
}

/* Reads the first line of the element at the start of `input`. `size_max` is at most INT64_MAX / 16. */
static inline enum resp_element_type resp_element_parse_line(struct bytes input, size_t line_bytes_max,
                                                             int64_t size_max, struct resp_element *element)
{
    /* Lines are a few bytes long, too short for memchr() to pay. */
    size_t line = 1;
    size_t limit = MIN(input.length, line_bytes_max);
    while (line < limit && input.data[line] != '\r')
        line++;
    if (line + 2 > limit)
        return limit == line_bytes_max ? RESP_ELEMENT_MALFORMED : RESP_ELEMENT_INCOMPLETE;
    if (input.data[line + 1] != '\n')
        return RESP_ELEMENT_MALFORMED;

    uint8_t type = input.data[0];
    *element = (struct resp_element){.text = bytes_of(input.data + 1, line - 1), .length = line + 2};
    if (type == RESP_ELEMENT_STATUS || type == RESP_ELEMENT_ERROR || type == RESP_ELEMENT_INTEGER)
        return type;
    if (type != RESP_ELEMENT_BULK && type != RESP_ELEMENT_ARRAY)
        return RESP_ELEMENT_MALFORMED;

    int64_t size = resp_element_size(element->text, size_max);
    if (size < 0)
        return bytes_equal(element->text, bytes_of_string("-1")) ? RESP_ELEMENT_NULL : RESP_ELEMENT_MALFORMED;
    if (type == RESP_ELEMENT_ARRAY)
        element->members = size;
    else
        element->bulk_bytes = size;
    return type;
}

/* Reads the whole element, which may be as large as a value of baton's. */
static inline enum resp_element_type resp_element_parse(struct bytes input, struct resp_element *element)
{
    enum resp_element_type type =
        resp_element_parse_line(input, RESP_ELEMENT_LINE_BYTES_MAX, BATON_VALUE_BYTES_MAX, element);
    if (type != RESP_ELEMENT_BULK)
        return type;
    size_t size = (size_t)element->bulk_bytes;
    element->text = bytes_of(input.data + element->length, size);
    element->length += size + 2;
    if (element->length > input.length)
        return RESP_ELEMENT_INCOMPLETE;
    return memcmp(element->text.data + size, "\r\n", 2) == 0 ? RESP_ELEMENT_BULK : RESP_ELEMENT_MALFORMED;
}
