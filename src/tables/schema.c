#include "tables/schema.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define KNOWN_COLUMN_FLAGS (BATON_COLUMN_NULLABLE | BATON_COLUMN_KEY | BATON_COLUMN_PARTITION)

bool schema_name_is(const char *name, struct bytes other)
{
    return strlen(name) == other.length && other.length &&
           strncasecmp(name, (const char *)other.data, other.length) == 0;
}

/* Names are identifiers, so they need no quoting in a message, a CSV header or a command line. */
static bool check_name(const char *what, const char *name, struct failure *failure)
{
    size_t length = strnlen(name, BATON_NAME_BYTES_MAX);
    bool valid = length > 0 && !isdigit((unsigned char)name[0]);
    for (size_t i = 0; i <= BATON_NAME_BYTES_MAX; i++)
        valid &=
            i < length ? isascii(name[i]) && (isalnum((unsigned char)name[i]) || name[i] == '_') : !name[i];
    return valid ||
           failure_set(failure,
                       "the name of %s is 1 to %d letters, digits and underscores, with no digit first", what,
                       BATON_NAME_BYTES_MAX);
}

static bool check_column(const struct schema *schema, const struct baton_wire_column *column,
                         struct failure *failure)
{
    if (!check_name("a column", column->name, failure))
        return false;
    for (const struct baton_wire_column *earlier = schema->columns; earlier < column; earlier++)
        if (strcasecmp(earlier->name, column->name) == 0)
            return failure_set(failure, "two columns are named %s", column->name);
    if (!baton_type_name(column->type) || (column->flags & ~KNOWN_COLUMN_FLAGS) || column->reserved)
        return failure_set(failure, "column %s has a type or a flag that this node does not know",
                           column->name);
    if (baton_wire_tuple_of(column) != BATON_WIRE_VALUE_TUPLE) {
        if (column->flags & BATON_COLUMN_NULLABLE)
            return failure_set(failure, "column %s is in the primary key, so it can't be nullable",
                               column->name);
        if (baton_type_kind(column->type) == BATON_KIND_REAL)
            return failure_set(failure, "column %s is in the primary key, so it can't be a float",
                               column->name);
    }
    return baton_wire_column_is_sound(column) ||
           failure_set(
               failure,
               "column %s has a wrong size: binary takes 1 to %d, text and bytes at most %d, and no other "
               "type takes one",
               column->name, BATON_WIRE_BINARY_BYTES_MAX, BATON_VALUE_BYTES_MAX);
}

static bool check_columns(const struct schema *schema, struct failure *failure)
{
    size_t key_columns = 0, key_bytes = 0;
    for (size_t i = 0; i < schema->table.column_count; i++) {
        if (!check_column(schema, &schema->columns[i], failure))
            return false;
        if (baton_wire_tuple_of(&schema->columns[i]) != BATON_WIRE_VALUE_TUPLE) {
            key_columns++;
            key_bytes += baton_wire_slot_width(&schema->columns[i]);
        }
    }
    if (key_columns < 1 || key_columns > BATON_KEY_COLUMNS_MAX)
        return failure_set(failure, "a table needs a primary key of 1 to %d columns", BATON_KEY_COLUMNS_MAX);

    if (key_bytes >= BATON_KEY_BYTES_MAX)
        return failure_set(failure, "the columns of the primary key must take under %d bytes",
                           BATON_KEY_BYTES_MAX);
    return true;
}

static bool check_index(const struct schema *schema, const struct baton_wire_index *index,
                        struct failure *failure)
{
    if (!check_name("an index", index->name, failure))
        return false;
    for (const struct baton_wire_index *earlier = schema->indexes; earlier < index; earlier++)
        if (strcasecmp(earlier->name, index->name) == 0)
            return failure_set(failure, "two indexes are named %s", index->name);
    if (index->reserved)
        return failure_set(failure, "index %s has a flag that this node does not know", index->name);
    if (index->column_count < 1 || index->column_count > BATON_KEY_COLUMNS_MAX)
        return failure_set(failure, "index %s needs 1 to %d columns", index->name, BATON_KEY_COLUMNS_MAX);
    for (size_t i = 0; i < index->column_count; i++) {
        if (index->columns[i] >= schema->table.column_count)
            return failure_set(failure, "index %s is on column %u, which the table lacks", index->name,
                               index->columns[i]);
        for (size_t j = 0; j < i; j++)
            if (index->columns[j] == index->columns[i])
                return failure_set(failure, "index %s has column %s twice", index->name,
                                   schema->columns[index->columns[i]].name);
    }
    return true;
}

static bool read_header(struct bytes input, struct baton_wire_table *table, struct failure *failure)
{
    if (input.length >= sizeof(*table))
        memcpy(table, input.data, sizeof(*table));
    if (input.length < sizeof(*table) || input.length < baton_wire_table_length(table))
        return failure_set(failure, "the schema is cut short");
    if (table->column_count > BATON_COLUMNS_MAX || table->index_count > BATON_INDEXES_MAX)
        return failure_set(failure, "a table has at most %d columns and %d indexes", BATON_COLUMNS_MAX,
                           BATON_INDEXES_MAX);
    if ((table->flags & ~BATON_TABLE_TEMPORARY) || table->reserved)
        return failure_set(failure, "the table has a flag that this node does not know");
    return check_name("a table", table->name, failure);
}

static bool read_schema(struct bytes input, struct schema *schema, struct failure *failure)
{
    if (!read_header(input, &schema->table, failure))
        return false;
    const uint8_t *columns = input.data + sizeof(schema->table);
    size_t columns_length = schema->table.column_count * sizeof(*schema->columns);
    memcpy(schema->columns, columns, columns_length);
    memcpy(schema->indexes, columns + columns_length, schema->table.index_count * sizeof(*schema->indexes));
    bool valid = check_columns(schema, failure);
    for (size_t i = 0; valid && i < schema->table.index_count; i++)
        valid = check_index(schema, &schema->indexes[i], failure);
    return valid;
}

static struct schema *copy_of(const struct schema *schema)
{
    return memcpy(memory_need(sizeof(*schema)), schema, sizeof(*schema));
}

static int refuse(int status, struct failure *failure)
{
    failure_set(failure, "%s", baton_status_text(status));
    return status;
}

int schema_parse(struct bytes *input, uint32_t *next_id, struct schema **made, struct failure *failure)
{
    struct schema *schema = memory_need(sizeof(*schema));
    if (!read_schema(*input, schema, failure)) {
        free(schema);
        return BATON_BAD_SCHEMA;
    }
    if (next_id) {
        schema->table.id = (*next_id)++;
        for (size_t i = 0; i < schema->table.index_count; i++)
            schema->indexes[i].id = (*next_id)++;
    }
    size_t length = baton_wire_table_length(&schema->table);
    *input = bytes_of(input->data + length, input->length - length);
    *made = schema;
    return BATON_OK;
}

int schema_with_index(const struct schema *schema, struct bytes index, uint32_t *next_id,
                      struct schema **made, struct failure *failure)
{
    if (index.length != sizeof(struct baton_wire_index))
        return refuse(BATON_BAD_REQUEST, failure);
    const struct baton_wire_index *namesake = schema_index_named(
        schema, bytes_of(index.data, strnlen((const char *)index.data, BATON_NAME_BYTES_MAX)));
    if (namesake) {
        failure_set(failure, "an index named %s exists", namesake->name);
        return BATON_TABLE_EXISTS;
    }
    if (schema->table.index_count == BATON_INDEXES_MAX)
        return refuse(BATON_TOO_MANY_TABLES, failure);
    struct schema *copy = copy_of(schema);
    struct baton_wire_index *added = &copy->indexes[copy->table.index_count++];
    memcpy(added, index.data, sizeof(*added));
    if (!check_index(copy, added, failure)) {
        free(copy);
        return BATON_BAD_SCHEMA;
    }
    added->id = (*next_id)++;
    *made = copy;
    return BATON_OK;
}

struct schema *schema_without_index(const struct schema *schema, const struct baton_wire_index *index)
{
    size_t position = (size_t)(index - schema->indexes);
    require(position < schema->table.index_count);
    struct schema *copy = copy_of(schema);
    memcpy(&copy->indexes[position], index + 1, (--copy->table.index_count - position) * sizeof(*index));
    return copy;
}

void schema_write(const struct schema *schema, struct buffer *out)
{
    buffer_append(out, bytes_of(&schema->table, sizeof(schema->table)));
    buffer_append(out, bytes_of(schema->columns, schema->table.column_count * sizeof(*schema->columns)));
    buffer_append(out, bytes_of(schema->indexes, schema->table.index_count * sizeof(*schema->indexes)));
}

const struct baton_wire_index *schema_index_named(const struct schema *schema, struct bytes name)
{
    for (size_t i = 0; i < schema->table.index_count; i++)
        if (schema_name_is(schema->indexes[i].name, name))
            return &schema->indexes[i];
    return NULL;
}

const struct baton_wire_index *schema_index_with_id(const struct schema *schema, uint32_t id)
{
    for (size_t i = 0; i < schema->table.index_count; i++)
        if (schema->indexes[i].id == id)
            return &schema->indexes[i];
    return NULL;
}
