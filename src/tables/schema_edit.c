#include "tables/schema_edit.h"

#include <stdlib.h>

static struct bytes name_in(struct bytes definition)
{
    return bytes_of(definition.data, strnlen((const char *)definition.data, BATON_NAME_BYTES_MAX));
}

static int check(const struct schema *schema, struct failure *failure)
{
    return schema_check(schema, failure) ? BATON_OK : BATON_BAD_SCHEMA;
}

int schema_edit_add_index(struct schema *schema, struct bytes operand, struct failure *failure)
{
    if (operand.length != sizeof(struct baton_wire_index))
        return BATON_BAD_REQUEST;
    const struct baton_wire_index *namesake = schema_index_named(schema, name_in(operand));
    if (namesake) {
        failure_set(failure, "an index named %s exists", namesake->name);
        return BATON_TABLE_EXISTS;
    }
    if (schema->table.index_count == BATON_INDEXES_MAX)
        return BATON_TOO_MANY_TABLES;
    struct baton_wire_index *added =
        memcpy(&schema->indexes[schema->table.index_count++], operand.data, operand.length);
    added->id = 0;
    added->flags |= INDEX_IS_UNBUILT;
    return check(schema, failure);
}

int schema_edit_drop_index(struct schema *schema, struct bytes operand, struct failure *failure)
{
    (void)failure;
    const struct baton_wire_index *index = schema_index_named(schema, operand);
    if (!index)
        return BATON_NO_SUCH_INDEX;
    size_t number = (size_t)(index - schema->indexes);
    memmove(&schema->indexes[number], index + 1, (--schema->table.index_count - number) * sizeof(*index));
    return BATON_OK;
}

void schema_edit_keep_indexes(struct schema *schema, unsigned mask, unsigned flags)
{
    uint8_t kept = 0;
    for (size_t i = 0; i < schema->table.index_count; i++)
        if ((schema->indexes[i].flags & mask) == flags)
            schema->indexes[kept++] = schema->indexes[i];
    schema->table.index_count = kept;
}

static void give_up_id(struct schema *schema)
{
    schema->first_id = schema_stored_id(schema);
    schema->table.id = 0;
}

static bool note_change(struct schema *schema, size_t number, uint8_t flags, struct failure *failure)
{
    if (schema->version == BATON_COLUMN_CHANGES_MAX)
        return failure_set(failure,
                           "the table has had %d changes of its columns, which is the most; export it, and "
                           "import it into a new one",
                           BATON_COLUMN_CHANGES_MAX);
    const struct baton_wire_column *column = &schema->columns[number];
    schema->history[schema->version++] =
        (struct column_change){column->size, (uint16_t)number, column->type, column->flags | flags};
    give_up_id(schema);
    return true;
}

/* The schema's own can't be read while they are written anew. */
struct defaults {
    struct schema *source;
    struct baton_value values[BATON_COLUMNS_MAX];
};

static void defaults_take(struct defaults *defaults, const struct schema *schema)
{
    defaults->source = schema_copy(schema);
    schema_get_defaults(defaults->source, defaults->values);
}

static bool check_added(const struct baton_wire_column *column, struct baton_value its_default,
                        struct failure *failure)
{
    if (baton_wire_tuple_of(column) != BATON_WIRE_VALUE_TUPLE)
        return failure_set(failure, "the primary key can't be changed, so column %s can't be part of it",
                           column->name);
    return its_default.kind != BATON_KIND_NULL || (column->flags & BATON_COLUMN_NULLABLE) ||
           failure_set(failure,
                       "the rows that exist need a value in column %s: give it a default, or let it be NULL",
                       column->name);
}

int schema_edit_add_column(struct schema *schema, struct bytes operand, struct failure *failure)
{
    size_t number = schema->table.column_count, fixed = sizeof *schema->columns;
    struct baton_value its_default;
    if (operand.length <= fixed ||
        fixed + baton_wire_value_read(operand.data + fixed, operand.length - fixed, &its_default) !=
            operand.length)
        return BATON_BAD_REQUEST;
    if (number == BATON_COLUMNS_MAX) {
        failure_set(failure, "a table has at most %d columns", BATON_COLUMNS_MAX);
        return BATON_BAD_SCHEMA;
    }
    struct defaults defaults;
    defaults_take(&defaults, schema);
    defaults.values[number] = its_default;
    memcpy(&schema->columns[schema->table.column_count++], operand.data, fixed);
    bool is_valid =
        schema_check(schema, failure) && check_added(&schema->columns[number], its_default, failure) &&
        schema_set_defaults(schema, defaults.values, failure) && note_change(schema, number, 0, failure);
    free(defaults.source);
    return is_valid ? BATON_OK : BATON_BAD_SCHEMA;
}

static bool check_unused(const struct schema *schema, size_t number, struct failure *failure)
{
    const char *name = schema->columns[number].name;
    if (baton_wire_tuple_of(&schema->columns[number]) != BATON_WIRE_VALUE_TUPLE)
        return failure_set(failure, "column %s is in the primary key, so it can't be dropped", name);
    if (schema->extras.has_ttl && schema->extras.ttl_column == number)
        return failure_set(failure, "the rows expire by column %s, so it can't be dropped", name);
    for (const struct baton_wire_index *index = schema->indexes;
         index < schema->indexes + schema->table.index_count; index++)
        for (size_t i = 0; i < index->column_count; i++)
            if (index->columns[i] == number)
                return failure_set(failure, "column %s is in index %s; drop that first", name, index->name);
    return true;
}

static void close_gap(struct schema *schema, size_t number)
{
    struct defaults defaults;
    defaults_take(&defaults, schema);
    size_t later = --schema->table.column_count - number;
    memmove(&schema->columns[number], &schema->columns[number + 1], later * sizeof *schema->columns);
    memmove(&defaults.values[number], &defaults.values[number + 1], later * sizeof *defaults.values);
    require(schema_set_defaults(schema, defaults.values, &(struct failure){0}));
    free(defaults.source);
    schema->extras.ttl_column -= schema->extras.ttl_column >= number && schema->extras.ttl_column > 0;
    for (struct baton_wire_index *index = schema->indexes;
         index < schema->indexes + schema->table.index_count; index++)
        for (size_t i = 0; i < index->column_count; i++)
            index->columns[i] -= index->columns[i] > number;
}

int schema_edit_drop_column(struct schema *schema, struct bytes operand, struct failure *failure)
{
    size_t number = 0;
    while (number < schema->table.column_count && !schema_name_is(schema->columns[number].name, operand))
        number++;
    if (number == schema->table.column_count)
        return BATON_NO_SUCH_COLUMN;
    if (!check_unused(schema, number, failure) || !note_change(schema, number, COLUMN_WAS_DROPPED, failure))
        return BATON_BAD_SCHEMA;
    close_gap(schema, number);
    return BATON_OK;
}

int schema_edit_rename(struct schema *schema, struct bytes operand, struct failure *failure)
{
    if (operand.length && memchr(operand.data, 0, operand.length))
        return BATON_BAD_REQUEST;
    memset(schema->table.name, 0, sizeof schema->table.name);
    bytes_copy((uint8_t *)schema->table.name,
               bytes_of(operand.data, MIN(operand.length, sizeof schema->table.name)));
    give_up_id(schema);
    return check(schema, failure);
}
