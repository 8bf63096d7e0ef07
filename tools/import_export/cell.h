/* What a field means for its column. The main thread only. */
#pragma once

#include "import_export/rows.h"

#include <baton/wire_row.h>

/* Whether it is NULL, or has nothing at all in it. */
bool cell_is_missing(const struct job *job, const struct field *field);

/* For a trimmed field. Where the file's other numbers in that column settle what 1,234 means, they do. */
enum number_verdict cell_read_number(struct job *job, size_t column, const struct field *field,
                                     struct number *number);

/* A column of the table, with what it takes to check a value. */
struct cell_rule {
    size_t number;
    const baton_column *column;
    struct baton_wire_slot slot;
};

struct cell_rule cell_rule_of(const baton_table *table, size_t column);

/* Gives the value as the column would hold it; it may point into the field, which may be NULL. If there is
 * none, this has added a bad row or refused the file, and returns false. */
bool cell_read(struct job *job, const struct cell_rule *rule, uint64_t line, struct field *field,
               baton_value *value);
