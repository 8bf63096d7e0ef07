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
               "column %s has a wrong size: binary takes 1 to %d, text and bytes at most %d, decimal 1 to %d "
               "digits, and no other type takes one",
               column->name, BATON_WIRE_BINARY_BYTES_MAX, BATON_VALUE_BYTES_MAX, BATON_DECIMAL_DIGITS_MAX);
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

/* Its columns are the primary key of its entries. */
static bool check_unique_index(const struct schema *schema, const struct baton_wire_index *index,
                               struct failure *failure)
{
    size_t key_bytes = 0;
    for (size_t i = 0; i < index->column_count; i++) {
        const struct baton_wire_column *column = &schema->columns[index->columns[i]];
        if (baton_type_kind(column->type) == BATON_KIND_REAL)
            return failure_set(failure, "column %s is in a unique index, so it can't be a float",
                               column->name);
        key_bytes += baton_wire_slot_width(column);
    }
    return key_bytes < BATON_KEY_BYTES_MAX ||
           failure_set(failure, "the columns of a unique index must take under %d bytes",
                       BATON_KEY_BYTES_MAX);
}

static bool check_index(const struct schema *schema, const struct baton_wire_index *index,
                        struct failure *failure)
{
    if (!check_name("an index", index->name, failure))
        return false;
    for (const struct baton_wire_index *earlier = schema->indexes; earlier < index; earlier++)
        if (strcasecmp(earlier->name, index->name) == 0)
            return failure_set(failure, "two indexes are named %s", index->name);
    if (index->flags & ~(BATON_INDEX_UNIQUE | INDEX_IS_UNBUILT))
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
    return !index_is_unique(index) || check_unique_index(schema, index, failure);
}

static bool check_ttl(const struct schema *schema, struct failure *failure)
{
    const struct baton_wire_extras *extras = &schema->extras;
    if (extras->ttl_column >= schema->table.column_count || extras->has_ttl > 1)
        return failure_set(failure, "the table's TTL is on a column that the table lacks");
    const struct baton_wire_column *column = &schema->columns[extras->ttl_column];
    return !extras->has_ttl || column->type == BATON_TYPE_TIMESTAMP || column->type == BATON_TYPE_DATE ||
           failure_set(failure, "rows expire by a timestamp or a date, and column %s is of type %s",
                       column->name, baton_type_name(column->type));
}

bool schema_undo(const struct column_change *change, struct baton_wire_column *columns, size_t *count)
{
    struct baton_wire_column changed = {
        .size = change->size, .type = change->type, .flags = change->flags & ~COLUMN_WAS_DROPPED};
    bool was_dropped = change->flags & COLUMN_WAS_DROPPED;
    if ((changed.flags & ~BATON_COLUMN_NULLABLE) || !baton_wire_column_is_sound(&changed) ||
        (was_dropped ? change->number > *count || *count == BATON_COLUMNS_MAX
                     : change->number + 1U != *count))
        return false;
    struct baton_wire_column *place = &columns[change->number];
    if (!was_dropped) {
        --*count;
        return place->size == changed.size && place->type == changed.type && place->flags == changed.flags;
    }
    memmove(place + 1, place, ((*count)++ - change->number) * sizeof *place);
    *place = changed;
    return true;
}

bool schema_check(const struct schema *schema, struct failure *failure)
{
    bool valid = check_name("a table", schema->table.name, failure) && check_columns(schema, failure) &&
                 check_ttl(schema, failure);
    for (size_t i = 0; valid && i < schema->table.index_count; i++)
        valid = check_index(schema, &schema->indexes[i], failure);
    return valid;
}

/* Returns how many bytes they take, or 0 if they are cut short. */
static size_t read_defaults(struct bytes input, size_t count, struct baton_value *defaults)
{
    size_t at = 0;
    for (size_t i = 0, length = 0; i < count; i++, at += length)
        if (!(length = baton_wire_value_read(input.data + at, input.length - at, &defaults[i])))
            return 0;
    return at;
}

void schema_get_defaults(const struct schema *schema, struct baton_value *defaults)
{
    require(read_defaults(bytes_of(schema->defaults, sizeof schema->defaults), schema->table.column_count,
                          defaults));
}

bool schema_set_defaults(struct schema *schema, const struct baton_value *defaults, struct failure *failure)
{
    struct baton_wire_layout layout;
    struct baton_wire_slot slots[BATON_COLUMNS_MAX];
    baton_wire_layout_init(&layout, slots, schema->columns, schema->table.column_count);
    uint8_t *out = memset(schema->defaults, 0, sizeof schema->defaults), *end = out + sizeof schema->defaults;
    for (size_t i = 0; i < layout.column_count; i++) {
        struct baton_value value = defaults[i];
        int status = value.kind == BATON_KIND_NULL ? BATON_OK : baton_wire_value_fit(&slots[i], &value);
        if (status != BATON_OK)
            return failure_set(failure, "the default of column %s does not fit it: %s",
                               schema->columns[i].name, baton_status_text(status));
        if (baton_wire_value_length(value) > (size_t)(end - out))
            return failure_set(failure, "the defaults of a table take at most %d bytes",
                               BATON_DEFAULTS_BYTES_MAX);
        out = baton_wire_value_write(out, value);
    }
    return true;
}

/* Only files have it, after the defaults: the first id, and then the changes. */
static bool read_history(struct bytes input, struct schema *schema)
{
    size_t length = input.length - sizeof schema->first_id;
    if (input.length < sizeof schema->first_id || length % sizeof *schema->history ||
        length > sizeof schema->history)
        return false;
    memcpy(&schema->first_id, input.data, sizeof schema->first_id);
    memcpy(schema->history, input.data + sizeof schema->first_id, length);
    schema->version = (uint32_t)(length / sizeof *schema->history);

    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    size_t count = schema->table.column_count;
    memcpy(columns, schema->columns, count * sizeof *columns);
    for (size_t version = schema->version; version-- > 0;)
        if (!schema_undo(&schema->history[version], columns, &count))
            return false;
    return schema->first_id != 0;
}

static bool read_extras(struct bytes input, enum schema_form form, struct schema *schema,
                        struct failure *failure)
{
    struct baton_value defaults[BATON_COLUMNS_MAX];
    size_t fixed = sizeof schema->extras, length = 0;
    if (input.length >= fixed)
        length = read_defaults(bytes_of(input.data + fixed, input.length - fixed), schema->table.column_count,
                               defaults);
    struct bytes rest = bytes_of(input.data + fixed + length, input.length - fixed - length);
    if (length == 0 || (rest.length > 0 && (form != SCHEMA_FOR_FILES || !read_history(rest, schema))))
        return failure_set(failure, "the table has a flag or an extra that this node does not know");
    memcpy(&schema->extras, input.data, fixed);
    return check_ttl(schema, failure) && schema_set_defaults(schema, defaults, failure);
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
    if ((table->flags & ~BATON_TABLE_TEMPORARY) || table->reserved != table->extras_length)
        return failure_set(failure, "the table has a flag that this node does not know");
    return true;
}

static bool read_schema(struct bytes input, enum schema_form form, struct schema *schema,
                        struct failure *failure)
{
    if (!read_header(input, &schema->table, failure))
        return false;
    struct bytes columns =
        bytes_of(input.data + sizeof(schema->table), schema->table.column_count * sizeof(*schema->columns));
    struct bytes indexes =
        bytes_of(columns.data + columns.length, schema->table.index_count * sizeof(*schema->indexes));
    struct bytes extras = bytes_of(indexes.data + indexes.length, schema->table.extras_length);
    memcpy(schema->columns, columns.data, columns.length);
    memcpy(schema->indexes, indexes.data, indexes.length);
    for (size_t i = 0; form != SCHEMA_FOR_FILES && i < schema->table.index_count; i++)
        if (schema->indexes[i].flags & INDEX_IS_UNBUILT)
            return failure_set(failure, "an index has a flag that this node does not know");
    return schema_check(schema, failure) &&
           (extras.length == 0 || read_extras(extras, form, schema, failure));
}

struct schema *schema_parse(struct bytes *input, enum schema_form form, struct failure *failure)
{
    struct schema *schema = memory_need(sizeof(*schema));
    if (!read_schema(*input, form, schema, failure)) {
        free(schema);
        return NULL;
    }
    size_t length = baton_wire_table_length(&schema->table);
    *input = bytes_of(input->data + length, input->length - length);
    return schema;
}

static bool has_decimal(const struct schema *schema)
{
    for (size_t i = 0; i < schema->table.column_count; i++)
        if (schema->columns[i].type == BATON_TYPE_DECIMAL)
            return true;
    return false;
}

static void write_column(struct baton_wire_column column, enum schema_form form, struct buffer *out)
{
    if (form == SCHEMA_FOR_FIRST_CLIENTS && column.type == BATON_TYPE_BOOL)
        column.type = BATON_TYPE_UINT8;
    if (form == SCHEMA_FOR_FIRST_CLIENTS && column.type == BATON_TYPE_DATE)
        column.type = BATON_TYPE_TIMESTAMP;
    buffer_append(out, bytes_of(&column, sizeof column));
}

/* A table that needs none is written just as release 1.0.0 wrote it. */
static void write_extras(const struct schema *schema, enum schema_form form, struct buffer *out)
{
    struct baton_value defaults[BATON_COLUMNS_MAX];
    size_t length = read_defaults(bytes_of(schema->defaults, sizeof schema->defaults),
                                  schema->table.column_count, defaults);
    bool has_history = form == SCHEMA_FOR_FILES && schema->first_id;
    if (form == SCHEMA_FOR_FIRST_CLIENTS ||
        !(has_history || schema->extras.has_ttl || length > schema->table.column_count))
        return;
    buffer_append(out, bytes_of(&schema->extras, sizeof schema->extras));
    buffer_append(out, bytes_of(schema->defaults, length));
    if (has_history) {
        buffer_append(out, bytes_of(&schema->first_id, sizeof schema->first_id));
        buffer_append(out, bytes_of(schema->history, schema->version * sizeof *schema->history));
    }
}

bool schema_write(const struct schema *schema, enum schema_form form, struct buffer *out)
{
    if (form == SCHEMA_FOR_FIRST_CLIENTS && has_decimal(schema))
        return false;
    struct baton_wire_table header = schema->table;
    size_t header_at = out->length;
    buffer_append(out, bytes_of(&header, sizeof header));
    for (size_t i = 0; i < schema->table.column_count; i++)
        write_column(schema->columns[i], form, out);
    for (size_t i = 0; i < schema->table.index_count; i++) {
        if (form == SCHEMA_FOR_FILES || !(schema->indexes[i].flags & INDEX_IS_UNBUILT))
            buffer_append(out, bytes_of(&schema->indexes[i], sizeof *schema->indexes));
        else
            header.index_count--;
    }
    size_t extras_at = out->length;
    write_extras(schema, form, out);
    header.extras_length = (uint32_t)(out->length - extras_at);
    if (!out->failed)
        memcpy(out->data + header_at, &header, sizeof header);
    return true;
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

struct schema *schema_copy(const struct schema *schema)
{
    return memcpy(memory_need(sizeof(*schema)), schema, sizeof(*schema));
}

size_t schema_count_unique_indexes(const struct schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->table.index_count; i++)
        count += index_is_unique(&schema->indexes[i]);
    return count;
}
