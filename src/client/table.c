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
                       size_t count)
{
    *index = (struct baton_wire_index){.column_count = (uint16_t)count};
    if (!baton_name_copy(index->name, name) || count > BATON_KEY_COLUMNS_MAX)
        return BATON_BAD_SCHEMA;
    bytes_copy((uint8_t *)index->columns, bytes_of(columns, count * sizeof(*columns)));
    return BATON_OK;
}

static void publish_column(baton_table *table, size_t number)
{
    const struct baton_wire_column *column = &table->columns[number];
    unsigned implied = column->flags & BATON_COLUMN_PARTITION ? BATON_COLUMN_KEY : 0;
    table->public_columns[number] =
        (baton_column){column->name, column->type, column->size, column->flags | implied};
}

static void publish_index(baton_table *table, size_t number)
{
    const struct baton_wire_index *index = &table->indexes[number];
    table->public_indexes[number] = (baton_index){index->name, index->columns, index->column_count};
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
    struct baton_wire_column column = {.size = size, .type = (uint8_t)type, .flags = (uint8_t)flags};
    if (table->header.column_count == BATON_COLUMNS_MAX || !baton_name_copy(column.name, name) ||
        !baton_type_name((int)type) || flags > UINT8_MAX)
        return table->status = BATON_BAD_SCHEMA;
    table->columns[table->header.column_count] = column;
    publish_column(table, table->header.column_count++);
    return BATON_OK;
}

int baton_table_add_index(baton_table *table, const char *name, const uint16_t *columns, size_t count)
{
    if (state_of_definition(table) != BATON_OK)
        return state_of_definition(table);
    if (table->header.index_count == BATON_INDEXES_MAX)
        return table->status = BATON_TOO_MANY_TABLES;
    table->status = baton_index_define(&table->indexes[table->header.index_count], name, columns, count);
    if (table->status == BATON_OK)
        publish_index(table, table->header.index_count++);
    return table->status;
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

static void derive_from_schema(baton_table *table)
{
    baton_wire_layout_init(&table->layout, table->slots, table->columns, table->header.column_count);
    table->key_column_count = 0;
    for (size_t i = 0; i < table->header.column_count; i++) {
        publish_column(table, i);
        if (table->layout.slots[i].tuple != BATON_WIRE_VALUE_TUPLE)
            table->key_columns[table->key_column_count++] = (uint16_t)i;
    }
    for (size_t i = 0; i < table->header.index_count; i++)
        publish_index(table, i);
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
    if (!columns_are_sound(columns, header.column_count) || !indexes_are_sound(indexes, &header))
        return false;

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
