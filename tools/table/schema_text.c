#include "table/schema_text.h"

#include "base/units.h"
#include "common/terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define TYPE_NAME(name, code, spelling, kind, width) spelling,
#define TYPE_CODE(name, code, spelling, kind, width) BATON_TYPE_##name,
static const char *const TYPE_NAMES[] = {BATON_TYPE_TABLE(TYPE_NAME)};
static const enum baton_type TYPES[] = {BATON_TYPE_TABLE(TYPE_CODE)};

static const struct {
    const char *name;
    enum baton_type type;
} SQL_TYPES[] = {
    {"tinyint", BATON_TYPE_INT8},    {"smallint", BATON_TYPE_INT16},     {"int", BATON_TYPE_INT32},
    {"integer", BATON_TYPE_INT32},   {"bigint", BATON_TYPE_INT64},       {"bool", BATON_TYPE_UINT8},
    {"boolean", BATON_TYPE_UINT8},   {"real", BATON_TYPE_FLOAT32},       {"float", BATON_TYPE_FLOAT64},
    {"double", BATON_TYPE_FLOAT64},  {"varchar", BATON_TYPE_TEXT},       {"char", BATON_TYPE_TEXT},
    {"string", BATON_TYPE_TEXT},     {"blob", BATON_TYPE_BYTES},         {"bytea", BATON_TYPE_BYTES},
    {"varbinary", BATON_TYPE_BYTES}, {"datetime", BATON_TYPE_TIMESTAMP}, {"date", BATON_TYPE_TIMESTAMP},
};

static const char *const ATTRIBUTE_NAMES[] = {"key", "partition", "null"};
static const unsigned ATTRIBUTES[] = {BATON_COLUMN_KEY, BATON_COLUMN_PARTITION, BATON_COLUMN_NULLABLE};

bool schema_text_check_name(const char *name)
{
    if (strlen(name) > BATON_NAME_BYTES_MAX)
        cli_fail(EXIT_WRONG_CALL, "a name has at most %d characters: \"%.100s\"", BATON_NAME_BYTES_MAX, name);
    return strlen(name) <= BATON_NAME_BYTES_MAX;
}

static bool parse_attribute(const char *word, baton_column *column)
{
    if (!isdigit((unsigned char)*word)) {
        column->flags |=
            ATTRIBUTES[cli_choose("column attribute", word, ATTRIBUTE_NAMES, COUNT_OF(ATTRIBUTE_NAMES))];
        return true;
    }
    uint64_t size = 0;
    if (!units_parse(word, &size) || size == 0 || size > BATON_VALUE_BYTES_MAX) {
        cli_fail(EXIT_WRONG_CALL, "the size of column %s must be from 1 to 64M, not \"%.100s\"", column->name,
                 word);
        return false;
    }
    if (column->size) {
        cli_fail(EXIT_WRONG_CALL, "column %s has two sizes; give one", column->name);
        return false;
    }
    column->size = (uint32_t)size;
    return true;
}

static enum baton_type type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(SQL_TYPES); i++)
        if (strcasecmp(name, SQL_TYPES[i].name) == 0)
            return SQL_TYPES[i].type;
    return TYPES[cli_choose("type", name, TYPE_NAMES, COUNT_OF(TYPE_NAMES))];
}

/* TYPE, or TYPE(SIZE) as in SQL. */
static bool parse_type(char *text, baton_column *column)
{
    char *size = strchr(text, '(');
    bool has_size = size && isdigit((unsigned char)size[1]) && text[strlen(text) - 1] == ')';
    if (has_size) {
        text[strlen(text) - 1] = '\0';
        *size++ = '\0';
    }
    column->type = type_named(text);
    return !has_size || parse_attribute(size, column);
}

bool schema_text_add_column(baton_table *table, char *text)
{
    baton_column column = {.name = strsep(&text, ":")};
    if (!text) {
        cli_fail(EXIT_WRONG_CALL,
                 "column \"%.100s\" has no type; write it as in id:int64:key or note:text:null", column.name);
        return false;
    }
    bool is_valid = parse_type(strsep(&text, ":"), &column) && schema_text_check_name(column.name);
    while (is_valid && text)
        is_valid = parse_attribute(strsep(&text, ":"), &column);
    if (is_valid && baton_table_column_count(table) == BATON_COLUMNS_MAX) {
        cli_fail(EXIT_WRONG_CALL, "a table has at most %d columns", BATON_COLUMNS_MAX);
        return false;
    }
    return is_valid &&
           baton_table_add_column(table, column.name, column.type, column.size, column.flags) == BATON_OK;
}

bool schema_text_parse_index(const baton_table *table, char *text, struct column_list *columns)
{
    const char *name = strsep(&text, "=");
    if (!text) {
        cli_fail(EXIT_WRONG_CALL, "index \"%.100s\" has no columns; write it as in by_name=last,first", name);
        return false;
    }
    if (!schema_text_check_name(name) || !column_list_parse(columns, table, text))
        return false;
    if (columns->count > BATON_KEY_COLUMNS_MAX)
        cli_fail(EXIT_WRONG_CALL, "an index has at most %d columns", BATON_KEY_COLUMNS_MAX);
    return columns->count <= BATON_KEY_COLUMNS_MAX;
}

static void print_column(const baton_column *column, int name_width)
{
    printf("  %-*s  %s", name_width, column->name, baton_type_name(column->type));
    if (column->size)
        printf(":%u", column->size);
    if (column->flags & BATON_COLUMN_KEY)
        fputs(column->flags & BATON_COLUMN_PARTITION ? ":partition" : ":key", stdout);
    puts(column->flags & BATON_COLUMN_NULLABLE ? ":null" : "");
}

void schema_text_print(const baton_table *table)
{
    printf("%s%s%s%s\n", terminal_style(stdout, STYLE_BOLD), baton_table_name(table),
           terminal_style(stdout, STYLE_RESET),
           baton_table_flags(table) & BATON_TABLE_TEMPORARY ? " (temporary)" : "");
    size_t name_width = 0;
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        name_width = MAX(name_width, strlen(baton_table_column(table, i)->name));
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        print_column(baton_table_column(table, i), (int)name_width);
    for (size_t i = 0; i < baton_table_index_count(table); i++) {
        const baton_index *index = baton_table_index(table, i);
        printf("  index %s", index->name);
        for (size_t j = 0; j < index->column_count; j++)
            printf("%c%s", j ? ',' : '=', baton_table_column(table, index->columns[j])->name);
        putchar('\n');
    }
}

static json_t *column_to_json(const baton_column *column)
{
    return json_pack("{ss ss sI sb sb sb}", "name", column->name, "type", baton_type_name(column->type),
                     "size", (json_int_t)column->size, "nullable", column->flags & BATON_COLUMN_NULLABLE,
                     "key", column->flags & BATON_COLUMN_KEY, "partition",
                     column->flags & BATON_COLUMN_PARTITION);
}

static json_t *index_to_json(const baton_table *table, const baton_index *index)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < index->column_count; i++)
        json_array_append_new(columns, json_string(baton_table_column(table, index->columns[i])->name));
    return json_pack("{ss so}", "name", index->name, "columns", columns);
}

json_t *schema_text_to_json(const baton_table *table)
{
    json_t *columns = json_array(), *indexes = json_array();
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        json_array_append_new(columns, column_to_json(baton_table_column(table, i)));
    for (size_t i = 0; i < baton_table_index_count(table); i++)
        json_array_append_new(indexes, index_to_json(table, baton_table_index(table, i)));
    return json_pack("{ss sb so so}", "name", baton_table_name(table), "temporary",
                     baton_table_flags(table) & BATON_TABLE_TEMPORARY, "columns", columns, "indexes",
                     indexes);
}
