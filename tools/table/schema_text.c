#include "table/schema_text.h"

#include "base/units.h"
#include "common/print.h"
#include "common/terminal.h"
#include "table/value_text.h"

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
    {"integer", BATON_TYPE_INT32},   {"bigint", BATON_TYPE_INT64},       {"numeric", BATON_TYPE_DECIMAL},
    {"boolean", BATON_TYPE_BOOL},    {"real", BATON_TYPE_FLOAT32},       {"float", BATON_TYPE_FLOAT64},
    {"double", BATON_TYPE_FLOAT64},  {"varchar", BATON_TYPE_TEXT},       {"char", BATON_TYPE_TEXT},
    {"string", BATON_TYPE_TEXT},     {"blob", BATON_TYPE_BYTES},         {"bytea", BATON_TYPE_BYTES},
    {"varbinary", BATON_TYPE_BYTES}, {"datetime", BATON_TYPE_TIMESTAMP},
};

static const char *const ATTRIBUTE_NAMES[] = {"key", "partition", "null"};
static const unsigned ATTRIBUTES[] = {BATON_COLUMN_KEY, BATON_COLUMN_PARTITION, BATON_COLUMN_NULLABLE};

bool schema_text_check_name(const char *name)
{
    if (strlen(name) > BATON_NAME_BYTES_MAX)
        cli_fail(EXIT_WRONG_CALL, "a name has at most %d characters: \"%.100s\"", BATON_NAME_BYTES_MAX, name);
    return strlen(name) <= BATON_NAME_BYTES_MAX;
}

/* PRECISION, or PRECISION,SCALE. */
static bool parse_digits(const char *text, baton_column *column)
{
    char *end = NULL;
    unsigned long precision = strtoul(text, &end, 10), scale = 0;
    if (*end == ',' && (isdigit((unsigned char)end[1]) || end[1] == ' '))
        scale = strtoul(end + 1, &end, 10);
    column->size = BATON_DECIMAL_SIZE(precision, scale);
    if (!*end && precision >= 1 && precision <= BATON_DECIMAL_DIGITS_MAX && scale <= precision)
        return true;
    cli_fail(EXIT_WRONG_CALL,
             "column %s needs its number of digits, at most %d, and how many of them stand after the point: "
             "'decimal(10,2)'",
             column->name, BATON_DECIMAL_DIGITS_MAX);
    return false;
}

static bool parse_attribute(const char *word, baton_column *column)
{
    if (isdigit((unsigned char)*word) && column->type == BATON_TYPE_DECIMAL && !column->size)
        return parse_digits(word, column);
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

#define DEFAULT_SIGN "default="

bool schema_text_parse_column(char *text, baton_column *column)
{
    *column = (baton_column){.name = strsep(&text, ":")};
    if (!text) {
        cli_fail(EXIT_WRONG_CALL,
                 "column \"%.100s\" has no type; write it as in id:int64:key or note:text:null",
                 column->name);
        return false;
    }
    bool is_valid = parse_type(strsep(&text, ":"), column) && schema_text_check_name(column->name);
    while (is_valid && text && strncasecmp(text, DEFAULT_SIGN, strlen(DEFAULT_SIGN)) != 0)
        is_valid = parse_attribute(strsep(&text, ":"), column);
    if (is_valid && column->type == BATON_TYPE_DECIMAL && !column->size)
        return parse_digits("", column);
    if (!is_valid || !text)
        return is_valid;
    /* A value may have colons, so it takes all the rest. */
    const char *last = strrchr(text, ':');
    for (size_t i = 0; last && i < COUNT_OF(ATTRIBUTE_NAMES); i++) {
        if (strcasecmp(last + 1, ATTRIBUTE_NAMES[i]) == 0) {
            cli_fail(EXIT_WRONG_CALL, "column %s: put %s before :default=, which takes all that follows it",
                     column->name, last);
            return false;
        }
    }
    return value_text_parse(text + strlen(DEFAULT_SIGN), column, &column->default_value);
}

bool schema_text_add_column(baton_table *table, char *text)
{
    baton_column column;
    if (!schema_text_parse_column(text, &column))
        return false;
    if (baton_table_column_count(table) == BATON_COLUMNS_MAX) {
        cli_fail(EXIT_WRONG_CALL, "a table has at most %d columns", BATON_COLUMNS_MAX);
        return false;
    }
    int status = baton_table_add_column(table, column.name, column.type, column.size, column.flags);
    if (status == BATON_OK && column.default_value.kind != BATON_KIND_NULL)
        status = baton_table_set_default(table, column.default_value);
    if (status != BATON_OK)
        cli_fail(EXIT_WRONG_CALL, "the defaults of a table take at most %d bytes", BATON_DEFAULTS_BYTES_MAX);
    return status == BATON_OK;
}

bool schema_text_set_ttl(baton_table *table, char *text)
{
    const char *name = strsep(&text, ":");
    char *end = NULL;
    unsigned long long seconds = text && isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;
    if (!end || *end || seconds > UINT32_MAX) {
        cli_fail(EXIT_WRONG_CALL, "--ttl takes a column and a whole number of seconds, at most %u: seen:3600",
                 UINT32_MAX);
        return false;
    }
    uint16_t column = 0;
    return column_find(table, name, &column) &&
           baton_table_set_ttl(table, column, (uint32_t)seconds) == BATON_OK;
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
    if (column->type == BATON_TYPE_DECIMAL)
        printf("(%u,%u)", BATON_DECIMAL_PRECISION(column->size), BATON_DECIMAL_SCALE(column->size));
    else if (column->size)
        printf(":%u", column->size);
    if (column->flags & BATON_COLUMN_KEY)
        fputs(column->flags & BATON_COLUMN_PARTITION ? ":partition" : ":key", stdout);
    fputs(column->flags & BATON_COLUMN_NULLABLE ? ":null" : "", stdout);
    if (column->default_value.kind != BATON_KIND_NULL) {
        struct buffer text = {0};
        value_text_write(&text, column->type, column->default_value);
        fputs(":" DEFAULT_SIGN, stdout);
        print_escaped(stdout, buffer_bytes(&text));
        buffer_free(&text);
    }
    putchar('\n');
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
        printf("  %s %s", index->flags & BATON_INDEX_UNIQUE ? "unique" : "index", index->name);
        for (size_t j = 0; j < index->column_count; j++)
            printf("%c%s", j ? ',' : '=', baton_table_column(table, index->columns[j])->name);
        putchar('\n');
    }
    uint32_t seconds = 0;
    int ttl_column = baton_table_ttl(table, &seconds);
    if (ttl_column >= 0)
        printf("  ttl %s:%u\n", baton_table_column(table, (size_t)ttl_column)->name, seconds);
}

/* As `put` takes it. NULL if it has none. */
static json_t *default_to_json(const baton_column *column)
{
    if (column->default_value.kind == BATON_KIND_NULL)
        return NULL;
    struct buffer text = {0};
    value_text_write(&text, column->type, column->default_value);
    json_t *string = print_bytes_to_json(buffer_bytes(&text));
    buffer_free(&text);
    return string;
}

/* What only some tables have is left out for the others. */
static json_t *column_to_json(const baton_column *column)
{
    bool is_decimal = column->type == BATON_TYPE_DECIMAL;
    return json_pack("{ss ss sI so* sb sb sb so*}", "name", column->name, "type",
                     baton_type_name(column->type), "size",
                     (json_int_t)(is_decimal ? BATON_DECIMAL_PRECISION(column->size) : column->size), "scale",
                     is_decimal ? json_integer(BATON_DECIMAL_SCALE(column->size)) : NULL, "nullable",
                     column->flags & BATON_COLUMN_NULLABLE, "key", column->flags & BATON_COLUMN_KEY,
                     "partition", column->flags & BATON_COLUMN_PARTITION, "default", default_to_json(column));
}

static json_t *index_to_json(const baton_table *table, const baton_index *index)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < index->column_count; i++)
        json_array_append_new(columns, json_string(baton_table_column(table, index->columns[i])->name));
    return json_pack("{ss so so*}", "name", index->name, "columns", columns, "unique",
                     index->flags & BATON_INDEX_UNIQUE ? json_true() : NULL);
}

static json_t *ttl_to_json(const baton_table *table)
{
    uint32_t seconds = 0;
    int column = baton_table_ttl(table, &seconds);
    return column < 0 ? NULL
                      : json_pack("{ss sI}", "column", baton_table_column(table, (size_t)column)->name,
                                  "seconds", (json_int_t)seconds);
}

json_t *schema_text_to_json(const baton_table *table)
{
    json_t *columns = json_array(), *indexes = json_array();
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        json_array_append_new(columns, column_to_json(baton_table_column(table, i)));
    for (size_t i = 0; i < baton_table_index_count(table); i++)
        json_array_append_new(indexes, index_to_json(table, baton_table_index(table, i)));
    return json_pack("{ss sb so so so*}", "name", baton_table_name(table), "temporary",
                     baton_table_flags(table) & BATON_TABLE_TEMPORARY, "columns", columns, "indexes", indexes,
                     "ttl", ttl_to_json(table));
}
