/* The definition of a table. It never changes: schema_edit.h makes a new one from it. free() releases it. Any
 * thread.
 *
 * A table has two ids. Clients use `table.id`, which is new after each change of its columns or its name, so
 * that none of them misreads a row. Partitions, locks and files use the *stored* id, which is its first. */
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

#include <baton/wire_row.h>

/* A flag of an index whose build has not ended. No client sees it, and a start drops such an index. */
enum { INDEX_IS_UNBUILT = 0x8000 };
/* Beside a changed column's flags. */
enum { COLUMN_WAS_DROPPED = 0x80 };

/* A column that was added or dropped. These are in users' files. */
struct column_change {
    uint32_t size;
    uint16_t number; /* that it got, or had */
    uint8_t type, flags;
};

struct schema {
    struct baton_wire_table table;
    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    struct baton_wire_index indexes[BATON_INDEXES_MAX];
    struct baton_wire_extras extras;
    uint8_t defaults[BATON_DEFAULTS_BYTES_MAX]; /* a tagged value for each column, and then zeros */
    uint32_t first_id;                          /* 0 while it has its first */
    uint32_t version;                           /* of its columns: the length of their history */
    struct column_change history[BATON_COLUMN_CHANGES_MAX];
};

static inline uint32_t schema_stored_id(const struct schema *schema)
{
    return schema->first_id ? schema->first_id : schema->table.id;
}

enum schema_form {
    SCHEMA_FOR_FILES,
    SCHEMA_FOR_CLIENTS,
    SCHEMA_FOR_FIRST_CLIENTS /* those of 1.0.0: no extras, bool as uint8, and date as timestamp */
};

/* Reads the schema at the start of `*input`, and steps over it. It keeps the ids that it has there. NULL if
 * it is not valid. */
struct schema *schema_parse(struct bytes *input, enum schema_form form, struct failure *failure);
bool schema_check(const struct schema *schema, struct failure *failure);

/* False, with nothing written, if a schema of that form can't describe it. */
bool schema_write(const struct schema *schema, enum schema_form form, struct buffer *out);

/* They point into the schema. */
void schema_get_defaults(const struct schema *schema, struct baton_value *defaults);
/* One for each column, as that would hold it. None of them may point into this schema. */
bool schema_set_defaults(struct schema *schema, const struct baton_value *defaults, struct failure *failure);

/* Turns the `*count` columns that a table had after the change into those before it. False if they can't be
 * its result. */
bool schema_undo(const struct column_change *change, struct baton_wire_column *columns, size_t *count);

/* Names match in any letter case. */
bool schema_name_is(const char *name, struct bytes other);
/* Both give NULL if there is none. */
const struct baton_wire_index *schema_index_named(const struct schema *schema, struct bytes name);
const struct baton_wire_index *schema_index_with_id(const struct schema *schema, uint32_t id);

static inline bool index_is_unique(const struct baton_wire_index *index)
{
    return index->flags & BATON_INDEX_UNIQUE;
}

/* The caller frees it. */
struct schema *schema_copy(const struct schema *schema);
size_t schema_count_unique_indexes(const struct schema *schema);
