/* The terms of an aggregate, as people write them. */
#include "client/table.h"

#include <baton/query.h>

#include <stdio.h>
#include <strings.h>

#define BLANKS " \t\r\n"

static const char *const FUNCTIONS[] = {
    [BATON_COUNT_ROWS] = "count", [BATON_COUNT] = "count", [BATON_SUM] = "sum",
    [BATON_MIN] = "min",          [BATON_MAX] = "max",     [BATON_AVG] = "avg"};

/* Steps over a word, and the blanks around it. A word that is too long comes out empty. */
static const char *take_word(const char *text, char word[static BATON_NAME_BYTES_MAX + 1])
{
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, BLANKS "()");
    *bytes_copy((uint8_t *)word, bytes_of(text, length <= BATON_NAME_BYTES_MAX ? length : 0)) = '\0';
    return text + length + strspn(text + length, BLANKS);
}

const char *baton_term_parse(const baton_table *table, const char *text, baton_term *term)
{
    char name[BATON_NAME_BYTES_MAX + 1];
    *term = (baton_term){BATON_GROUP_BY, 0};
    text = take_word(text, name);
    if (*text == '(') {
        for (size_t function = BATON_COUNT; function < COUNT_OF(FUNCTIONS); function++)
            if (strcasecmp(name, FUNCTIONS[function]) == 0)
                term->function = (uint16_t)function;
        if (term->function == BATON_GROUP_BY)
            return "the functions are count, sum, min, max and avg";
        text = take_word(text + 1, name);
        if (*text != ')')
            return "a function takes one column, as in sum(price)";
        text += 1 + strspn(text + 1, BLANKS);
    }
    if (*text)
        return "write a column, or a function of one, such as count(*) or sum(price)";
    if (term->function == BATON_COUNT && strcmp(name, "*") == 0) {
        term->function = BATON_COUNT_ROWS;
        return NULL;
    }
    int column = baton_table_find_column(table, name);
    if (column < 0)
        return "the table has no such column";
    term->column = (uint16_t)column;
    bool is_summed = term->function == BATON_SUM || term->function == BATON_AVG;
    return is_summed && !baton_type_is_number(table->columns[column].type)
               ? "sum and avg take a column of numbers"
               : NULL;
}

baton_column baton_term_column(const baton_table *table, baton_term term, char name[BATON_TERM_NAME_BYTES])
{
    const baton_column *source = &table->public_columns[term.column];
    baton_column column = {name, source->type, source->size, BATON_COLUMN_NULLABLE, {0}};
    enum baton_kind kind = baton_type_kind(source->type);
    if (term.function == BATON_COUNT_ROWS || term.function == BATON_COUNT)
        column = (baton_column){.name = name, .type = BATON_TYPE_UINT64};
    else if (term.function == BATON_SUM && kind == BATON_KIND_DECIMAL)
        column.size = BATON_DECIMAL_SIZE(BATON_DECIMAL_DIGITS_MAX, BATON_DECIMAL_SCALE(source->size));
    else if (term.function == BATON_SUM || term.function == BATON_AVG)
        column = (baton_column){name,
                                term.function == BATON_AVG || kind == BATON_KIND_REAL ? BATON_TYPE_FLOAT64
                                : kind == BATON_KIND_INT                              ? BATON_TYPE_INT64
                                                                                      : BATON_TYPE_UINT64,
                                .flags = BATON_COLUMN_NULLABLE};
    if (term.function == BATON_GROUP_BY)
        snprintf(name, BATON_TERM_NAME_BYTES, "%s", source->name);
    else
        snprintf(name, BATON_TERM_NAME_BYTES, "%s(%s)", FUNCTIONS[term.function],
                 term.function == BATON_COUNT_ROWS ? "*" : source->name);
    return column;
}
