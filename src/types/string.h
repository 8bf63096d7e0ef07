/* A string is the value of its row. Its one change of a part is CHANGE_PUT_PART with no name: the string
 * keeps its first `number` bytes, and `value` follows them. */
#pragma once

#include "store/row_type.h"

extern const struct row_type STRING_TYPE;
