/* Headings as people write them, and the columns that they stand for. The main thread only. */
#pragma once

#include "base/bytes.h"

#include <baton/value.h>

struct name {
    char text[BATON_NAME_BYTES_MAX + 1];
};

struct names {
    size_t count;
    struct name items[BATON_COLUMNS_MAX];
};

/* "Phone number" gives phone_number. A heading that is a name already stays as it is, and one with no letter
 * or digit in it is named after `position`, which counts from 0. */
struct name name_of_heading(struct bytes heading, size_t position);

/* These give the name's number, or -1. Letter case does not count. */
int names_find(const struct names *names, const char *name);
/* Nor do underscores, unless they tell two names apart. */
int names_find_loosely(const struct names *names, const char *name);
/* -1 if there is no room. */
int names_add(struct names *names, const char *name);
