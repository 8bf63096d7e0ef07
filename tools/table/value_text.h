/* Values as people write and read them:
 *
 *   NULL   -12   2.5e3   true   2026-01-31T08:30:00.25Z   0x00ff (bytes)
 *   plain text   "text, with ""quotes"""
 *
 * The main thread only. */
#pragma once

#include "base/buffer.h"

#include <baton/table.h>

/* Cuts the first item off a list with commas between its items, in place. `*list` is NULL after the last. */
char *value_text_next_item(char **list);

#define VALUE_TEXT_COMMA_HINT \
    "a comma separates values, so put text that has one in double quotes: '\"Smith, John\"'"

/* For an item that followed a comma. Text that starts with a blank was hardly meant so: this says that, and
 * returns false. */
bool value_text_check_item(const char *item, const baton_column *column);

/* Decodes `text` in place, and the value may point into it. If it is none for that column, this says why and
 * returns false. Whether a number is in the column's range is left to the library. */
bool value_text_parse(char *text, const baton_column *column, baton_value *value);

/* Text comes as it is, with no quotes and no escapes. */
void value_text_write(struct buffer *out, enum baton_type type, baton_value value);
