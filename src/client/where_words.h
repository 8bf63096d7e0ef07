/* The words of a condition. Text needs no quotes there, as in `name=Tom and Jerry or age>3`, so where a value
 * ends depends on whether a condition follows. These functions only look; each takes a place in a C string.
 */
#pragma once

#include "client/table.h"

struct baton_where_sign {
    const char *text;
    enum baton_comparison comparison;
};

const char *baton_where_skip_blanks(const char *at);
/* These three skip blanks first, and give NULL if that is not what comes. */
/* Where a keyword ends, in any letter case. */
const char *baton_where_after(const char *at, const char *keyword);
const struct baton_where_sign *baton_where_sign(const char *at);
/* Where text in single or double quotes, or a name in backticks, ends. Inside, a quote is written twice. */
const char *baton_where_after_quoted(const char *at);

/* Where a name ends, or a value that stands left of a sign. */
const char *baton_where_after_operand(const char *at);
/* The number of the column that is named from `at` to `end`, or -1. */
int baton_where_column(const baton_table *table, const char *at, const char *end);
/* Whether `not` comes, and is no column's name. */
bool baton_where_negates(const baton_table *table, const char *at);

/* What else ends a value, beside `and` or `or` before a condition. */
struct baton_where_ends {
    bool bracket, comma;
    const char *keyword; /* or NULL */
};

/* Where the value at `at` ends, before any blanks. */
const char *baton_where_after_value(const baton_table *table, const char *at, struct baton_where_ends ends);
/* Whether a value without quotes seems to have swallowed a condition, as after a misspelt `and`. */
bool baton_where_hides_condition(const baton_table *table, const char *at, const char *end);
