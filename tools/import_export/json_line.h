/* Splits a line that holds one JSON object into its members. Numbers stay as they are written, because
 * Jansson would round decimals and refuse integers above INT64_MAX. Any thread. */
#pragma once

#include "import_export/reader.h"

typedef void json_line_visitor(void *context, struct bytes text, enum field_form form);

/* Visits each name and then its value. An object or an array in it is given as its text. A NUL must follow
 * the line. Returns NULL, or else what is wrong. */
const char *json_line_split(struct bytes line, json_line_visitor *visit, void *context);
