#include "client/table.h"

#include <stdlib.h>
#include <strings.h>

bool baton_name_copy(char *wire_name, const char *name)
{
    if (!name || strlen(name) > BATON_NAME_BYTES_MAX)
        return false;
    bytes_copy((uint8_t *)wire_name, bytes_of_string(name));
    return true;
}

int baton_index_define(struct baton_wire_index *index, const char *name, const uint16_t *columns,
                       size_t count, uint16_t flags)
{
    *index = (struct baton_wire_index){.column_count = (uint16_t)count, .flags = flags};
    if (!baton_name_copy(index->name, name) || count > BATON_KEY_COLUMNS_MAX)
        return BATON_BAD_SCHEMA;
    bytes_copy((uint8_t *)index->columns, bytes_of(columns, count * sizeof(*columns)));
    return BATON_OK;
}

int baton_column_define(struct baton_wire_column *column, const char *name, enum baton_type type,
                        uint32_t size, unsigned flags)
{
    *column = (struct baton_wire_column){.size = size, .type = (uint8_t)type, .flags = (uint8_t)flags};
    return baton_name_copy(column->name, name) && baton_type_name((int)type) && flags <= UINT8_MAX
               ? BATON_OK
               : BATON_BAD_SCHEMA;
}

/* Its default stands at `at`. Returns where that ends. */
static size_t publish_column(baton_table *table, size_t number, size_t at)
{
    const struct baton_wire_column *column = &table->columns[number];
    unsigned implied = column->flags & BATON_COLUMN_PARTITION ? BATON_COLUMN_KEY : 0;
    baton_column *published = &table->public_columns[number];
    *published = (baton_column){column->name, column->type, column->size, column->flags | implied, {0}};
    return at + baton_wire_value_read(table->defaults + at, sizeof table->defaults - at,
                                      &published->default_value);
}

static void publish_index(baton_table *table, size_t number)
{
    const struct baton_wire_index *index = &table->indexes[number];
    table->public_indexes[number] =
        (baton_index){index->name, index->columns, index->column_count, index->flags};
}

baton_table *baton_table_new(const char *name, unsigned flags)
{
    baton_table *table = calloc(1, sizeof(*table));
    if (!table)
        return NULL;
    if (!baton_name_copy(table->header.name, name) || flags > UINT8_MAX)
        table->status = BATON_BAD_SCHEMA;
    table->header.flags = (uint8_t)flags;
    return table;
}

static int state_of_definition(const baton_table *table)
{
    if (!table)
        return BATON_CLIENT_OUT_OF_MEMORY;
    return baton_table_is_open(table) ? BATON_BAD_CALL : table->status;
}

int baton_table_add_column(baton_table *table, const char *name, enum baton_type type, uint32_t size,
                           unsigned flags)
{
    if (state_of_definition(table) != BATON_OK)
        return state_of_definition(table);
    size_t number = table->header.column_count;
    if (number == BATON_COLUMNS_MAX || table->defaults_length == sizeof table->defaults ||
        baton_column_define(&table->columns[number], name, type, size, flags) != BATON_OK)
        return table->status = BATON_BAD_SCHEMA;
    table->header.column_count++;
    table->last_default_at = table->defaults_length;
    table->defaults_length = publish_column(table, number, table->last_default_at);
    table->header.extras_length += table->header.extras_length > 0;
    return BATON_OK;
}

static int include_extras(baton_table *table)
{
    table->header.extras_length = (uint32_t)(sizeof table->extras + table->defaults_length);
    return BATON_OK;
}

int baton_table_set_default(baton_table *table, baton_value value)
{
    if (state_of_definition(table) != BATON_OK)
        return state_of_definition(table);
    if (table->header.column_count == 0 ||
        table->last_default_at + baton_wire_value_length(value) > sizeof table->defaults)
        return table->status = BATON_BAD_SCHEMA;
    uint8_t *end = baton_wire_value_write(table->defaults + table->last_default_at, value);
    table->defaults_length = (size_t)(end - table->defaults);
    memset(end, BATON_KIND_NULL, sizeof table->defaults - table->defaults_length);
    publish_column(table, table->header.column_count - 1U, table->last_default_at);
    return include_extras(table);
}

int baton_table_set_ttl(baton_table *table, size_t column, uint32_t seconds)
{
    if (state_of_definition(table) != BATON_OK)
        return state_of_definition(table);
    if (column >= table->header.column_count)
        return table->status = BATON_NO_SUCH_COLUMN;
    table->extras = (struct baton_wire_extras){seconds, (uint16_t)column, true};
    return include_extras(table);
}

static int add_index(baton_table *table, const char *name, const uint16_t *columns, size_t count,
                     uint16_t flags)
{
    if (state_of_definition(table) != BATON_OK)
        return state_of_definition(table);
    if (table->header.index_count == BATON_INDEXES_MAX)
        return table->status = BATON_TOO_MANY_TABLES;
    table->status =
        baton_index_define(&table->indexes[table->header.index_count], name, columns, count, flags);
    if (table->status == BATON_OK)
        publish_index(table, table->header.index_count++);
    return table->status;
}

int baton_table_add_index(baton_table *table, const char *name, const uint16_t *columns, size_t count)
{
    return add_index(table, name, columns, count, 0);
}

int baton_table_add_unique_index(baton_table *table, const char *name, const uint16_t *columns, size_t count)
{
    return add_index(table, name, columns, count, BATON_INDEX_UNIQUE);
}

void baton_table_write(const baton_table *table, uint8_t *out)
{
    const struct baton_wire_table *header = &table->header;
    out = bytes_copy(out, bytes_of(header, sizeof(*header)));
    out = bytes_copy(out, bytes_of(table->columns, header->column_count * sizeof(*table->columns)));
    out = bytes_copy(out, bytes_of(table->indexes, header->index_count * sizeof(*table->indexes)));
    if (header->extras_length)
        bytes_copy(bytes_copy(out, bytes_of(&table->extras, sizeof table->extras)),
                   bytes_of(table->defaults, table->defaults_length));
}

static bool columns_are_sound(const uint8_t *columns, size_t count)
{
    size_t key_columns = 0;
    for (size_t i = 0; i < count; i++) {
        struct baton_wire_column column;
        memcpy(&column, columns + i * sizeof(column), sizeof(column));
        if (column.name[BATON_NAME_BYTES_MAX] || !baton_wire_column_is_sound(&column))
            return false;
        key_columns += baton_wire_tuple_of(&column) != BATON_WIRE_VALUE_TUPLE;
    }
    return key_columns >= 1 && key_columns <= BATON_KEY_COLUMNS_MAX;
}

static bool indexes_are_sound(const uint8_t *indexes, const struct baton_wire_table *header)
{
    for (size_t i = 0; i < header->index_count; i++) {
        struct baton_wire_index index;
        memcpy(&index, indexes + i * sizeof(index), sizeof(index));
        if (index.name[BATON_NAME_BYTES_MAX] || index.column_count > BATON_KEY_COLUMNS_MAX)
            return false;
        for (size_t j = 0; j < index.column_count; j++)
            if (index.columns[j] >= header->column_count)
                return false;
    }
    return true;
}

/* False if they are malformed. */
static bool find_defaults(struct bytes extras, size_t column_count, struct bytes *defaults)
{
    *defaults = bytes_of(NULL, 0);
    struct baton_wire_extras fixed;
    if (extras.length < sizeof fixed)
        return extras.length == 0;
    memcpy(&fixed, extras.data, sizeof fixed);
    defaults->data = extras.data + sizeof fixed;
    size_t room = MIN(extras.length - sizeof fixed, BATON_DEFAULTS_BYTES_MAX);
    for (size_t i = 0, length = 0; i < column_count; i++, defaults->length += length) {
        length = baton_wire_value_read(defaults->data + defaults->length, room - defaults->length,
                                       &(baton_value){0});
        if (length == 0)
            return false;
    }
    return fixed.ttl_column < column_count;
}

static void derive_from_schema(baton_table *table)
{
    baton_wire_layout_init(&table->layout, table->slots, table->columns, table->header.column_count);
    table->key_column_count = table->defaults_length = 0;
    for (size_t i = 0; i < table->header.column_count; i++) {
        table->defaults_length = publish_column(table, i, table->defaults_length);
        if (table->layout.slots[i].tuple != BATON_WIRE_VALUE_TUPLE)
            table->key_columns[table->key_column_count++] = (uint16_t)i;
    }
    for (size_t i = 0; i < table->header.index_count; i++) {
        struct baton_index_layout *key = &table->index_layouts[i];
        baton_wire_index_layout_init(&key->layout, key->slots, table->columns, &table->indexes[i]);
        publish_index(table, i);
    }
    if (table->header.extras_length)
        include_extras(table);
}

bool baton_table_parse(baton_table *table, struct bytes *input)
{
    struct baton_wire_table header;
    if (input->length < sizeof(header))
        return false;
    memcpy(&header, input->data, sizeof(header));
    size_t length = baton_wire_table_length(&header);
    if (header.name[BATON_NAME_BYTES_MAX] || header.column_count > BATON_COLUMNS_MAX ||
        header.index_count > BATON_INDEXES_MAX || length > input->length)
        return false;
    const uint8_t *columns = input->data + sizeof(header);
    const uint8_t *indexes = columns + header.column_count * sizeof(*table->columns);
    struct bytes defaults,
        extras = bytes_of(indexes + header.index_count * sizeof(*table->indexes), header.extras_length);
    if (!columns_are_sound(columns, header.column_count) || !indexes_are_sound(indexes, &header) ||
        !find_defaults(extras, header.column_count, &defaults))
        return false;

    table->extras = (struct baton_wire_extras){0};
    memcpy(&table->extras, extras.data, MIN(extras.length, sizeof table->extras));
    memset(bytes_copy(table->defaults, defaults), BATON_KIND_NULL, sizeof table->defaults - defaults.length);
    table->header = header;
    memcpy(table->columns, columns, header.column_count * sizeof(*table->columns));
    memcpy(table->indexes, indexes, header.index_count * sizeof(*table->indexes));
    derive_from_schema(table);
    *input = bytes_of(input->data + length, input->length - length);
    return true;
}

void baton_table_free(baton_table *table)
{
    free(table);
}

const char *baton_table_name(const baton_table *table)
{
    return table->header.name;
}

unsigned baton_table_flags(const baton_table *table)
{
    return table->header.flags;
}

size_t baton_table_column_count(const baton_table *table)
{
    return table->header.column_count;
}

size_t baton_table_index_count(const baton_table *table)
{
    return table->header.index_count;
}

const baton_column *baton_table_column(const baton_table *table, size_t number)
{
    return number < table->header.column_count ? &table->public_columns[number] : NULL;
}

const baton_index *baton_table_index(const baton_table *table, size_t number)
{
    return number < table->header.index_count ? &table->public_indexes[number] : NULL;
}

int baton_table_find_column(const baton_table *table, const char *name)
{
    for (int i = 0; i < table->header.column_count; i++)
        if (strcasecmp(table->columns[i].name, name) == 0)
            return i;
    return -1;
}

int baton_table_find_index(const baton_table *table, const char *name)
{
    for (int i = 0; i < table->header.index_count; i++)
        if (strcasecmp(table->indexes[i].name, name) == 0)
            return i;
    return -1;
}

int baton_table_ttl(const baton_table *table, uint32_t *seconds)
{
    if (seconds)
        *seconds = table->extras.ttl_seconds;
    return table->extras.has_ttl ? table->extras.ttl_column : -1;
}

void baton_row_defaults(const baton_table *table, baton_value *row)
{
    for (size_t i = 0; i < table->header.column_count; i++)
        row[i] = table->public_columns[i].default_value;
}
