#include "protocol/resp_float.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool resp_float_parse(struct bytes text, long double *number)
{
    char copy[RESP_FLOAT_BYTES_MAX], *end;
    if (text.length == 0 || text.length >= sizeof copy || isspace(text.data[0]))
        return false;
    *bytes_copy((uint8_t *)copy, text) = '\0';
    errno = 0;
    *number = strtold(copy, &end);
    bool is_out_of_range = errno == ERANGE && (isinf(*number) || *number == 0);
    return end == copy + text.length && !is_out_of_range && !isnan(*number);
}

struct bytes resp_float_text(char room[static RESP_FLOAT_BYTES_MAX], long double number)
{
    size_t length = (size_t)snprintf(room, RESP_FLOAT_BYTES_MAX, "%.17Lf", number);
    while (room[length - 1] == '0')
        length--;
    length -= room[length - 1] == '.';
    struct bytes text = bytes_of(room, length);
    return bytes_equal(text, bytes_of_string("-0")) ? bytes_of_string("0") : text;
}
