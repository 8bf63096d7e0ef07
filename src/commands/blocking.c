#include "commands/blocking.h"

#include <math.h>

#include "protocol/resp_float.h"

#define NEGATIVE "ERR timeout is negative"
#define OUT_OF_RANGE "ERR timeout is out of range"

/* Redis adds the date, and refuses a sum that overflows. */
#define TIMEOUT_MS_MAX (INT64_MAX - (INT64_C(1) << 42))

const char *blocking_parse_seconds(struct bytes text, int64_t *timeout_ms)
{
    int64_t whole;
    if (resp_number_parse(text, &whole) && whole >= 0 && whole <= TIMEOUT_MS_MAX / 1000) {
        *timeout_ms = whole * 1000;
        return NULL;
    }
    long double seconds;
    if (!resp_float_parse(text, &seconds))
        return "ERR timeout is not a float or out of range";
    long double ms = ceill(seconds * 1000);
    if (ms < 0 || ms > (long double)TIMEOUT_MS_MAX)
        return ms < 0 ? NEGATIVE : OUT_OF_RANGE;
    *timeout_ms = (int64_t)ms;
    return NULL;
}

const char *blocking_parse_ms(struct bytes text, int64_t *timeout_ms)
{
    if (!resp_number_parse(text, timeout_ms))
        return "ERR timeout is not an integer or out of range";
    if (*timeout_ms < 0)
        return NEGATIVE;
    return *timeout_ms > TIMEOUT_MS_MAX ? OUT_OF_RANGE : NULL;
}

static int64_t timeout_of(struct bytes seconds)
{
    int64_t timeout_ms;
    return blocking_parse_seconds(seconds, &timeout_ms) ? BLOCKING_NEVER : timeout_ms;
}

int64_t blocking_timeout_is_first(struct bytes arguments)
{
    return timeout_of(resp_arguments_take(&arguments));
}

int64_t blocking_timeout_is_last(struct bytes arguments)
{
    return timeout_of(resp_arguments_last(arguments));
}
