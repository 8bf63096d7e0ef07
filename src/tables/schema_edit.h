/* The changes that a table's definition can have. Each is made to a copy that nobody else knows yet, which
 * is of no more use if it fails. The dictionary then gives it the ids that it lacks.
 *
 * Those that return int return an enum baton_status, and may give the cause in `failure`. Any thread. */
#pragma once

#include "tables/schema.h"

/* `operand` is what the client sent: a struct baton_wire_index, a column with its default, or a name. */
typedef int schema_editor(struct schema *schema, struct bytes operand, struct failure *failure);

/* The index becomes the last one, and is unbuilt. */
schema_editor schema_edit_add_index;
schema_editor schema_edit_drop_index, schema_edit_add_column, schema_edit_drop_column, schema_edit_rename;

/* Keeps only the indexes whose flags, under `mask`, are `flags`. */
void schema_edit_keep_indexes(struct schema *schema, unsigned mask, unsigned flags);
