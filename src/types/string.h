/* A string is the value of its row. Its parts have no names. */
#pragma once

#include "store/row_type.h"

extern const struct row_type STRING_TYPE;

/* A change's `number` is an offset, and its `value` what is written there. These numbers are in the files. */
enum string_change {
    STRING_EXTEND = CHANGE_PUT_PART, /* the string ends after it */
    STRING_OVERWRITE = 18,           /* the rest stays, and a gap is filled with zeros */
};
