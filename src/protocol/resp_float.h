/* Numbers with a fraction, as INCRBYFLOAT and timeouts have them. Any thread. */
#pragma once

#include "base/bytes.h"

/* The longest number takes nearly all of this, since it is written without an exponent. */
enum { RESP_FLOAT_BYTES_MAX = 5 << 10 };

/* It takes infinity, but not NaN. */
bool resp_float_parse(struct bytes text, long double *number);
/* With up to 17 decimals. The number must be finite. */
struct bytes resp_float_text(char room[static RESP_FLOAT_BYTES_MAX], long double number);
