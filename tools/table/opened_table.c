#include "table/opened_table.h"

#include "base/text.h"
#include "table/value_text.h"

#include <stdlib.h>
#include <strings.h>

int opened_table_report_missing(const char *name)
{
    return cli_fail(EXIT_WRONG_CALL, "no such table: \"%.100s\"; `baton table list` shows them", name);
}

int opened_table_open(struct opened_table *opened, const struct target *target, const char *name)
{
    *opened = (struct opened_table){0};
    if (strcasecmp(name, "kv") == 0)
        return cli_fail(
            EXIT_WRONG_CALL,
            "kv has no columns: it is the built-in table of plain keys. Redis's SCAN command lists them");
    int exit_status = target_connect_for_tables(target, &opened->connection);
    if (exit_status != EXIT_OK)
        return exit_status;
    int status = baton_table_open(opened->connection, name, &opened->table);
    return status == BATON_NO_SUCH_TABLE ? opened_table_report_missing(name)
                                         : target_report(opened->connection, status);
}

void opened_table_close(struct opened_table *opened)
{
    baton_table_free(opened->table);
    baton_close(opened->connection);
}

bool column_find(const baton_table *table, const char *name, uint16_t *number)
{
    int found = baton_table_find_column(table, name);
    *number = (uint16_t)found;
    if (found >= 0)
        return true;
    struct suggestion suggestion = {.misspelt = name};
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        text_consider(&suggestion, baton_table_column(table, i)->name);
    cli_fail(EXIT_WRONG_CALL, "table %s has no column \"%.100s\"%s%s%s", baton_table_name(table), name,
             suggestion.best ? "; did you mean " : "", suggestion.best ? suggestion.best : "",
             suggestion.best ? "?" : "");
    return false;
}

bool column_list_parse(struct column_list *list, const baton_table *table, const char *names)
{
    list->count = 0;
    if (!names) {
        column_list_add_flagged(list, table, 0, 0);
        return true;
    }
    for (const char *next = names;; next++) {
        if (list->count == COUNT_OF(list->numbers)) {
            cli_fail(EXIT_WRONG_CALL, "a list has at most %zu columns", list->count);
            return false;
        }
        size_t length = strcspn(next, ",");
        char *name = text_trimmed(next, length);
        bool found = column_find(table, name, &list->numbers[list->count++]);
        free(name);
        next += length;
        if (!found || !*next)
            return found;
    }
}

int opened_table_report_missing_index(const baton_table *table, const char *name)
{
    struct suggestion suggestion = {.misspelt = name};
    for (size_t i = 0; i < baton_table_index_count(table); i++)
        text_consider(&suggestion, baton_table_index(table, i)->name);
    if (suggestion.best)
        return cli_fail(EXIT_WRONG_CALL, "table %s has no index \"%.100s\"; did you mean %s?",
                        baton_table_name(table), name, suggestion.best);
    return cli_fail(EXIT_WRONG_CALL, "table %s has no index \"%.100s\"; `baton table list` shows them",
                    baton_table_name(table), name);
}

int column_list_of_index(struct column_list *list, const baton_table *table, const char *name, bool is_unique)
{
    int number = baton_table_find_index(table, name);
    if (number < 0) {
        opened_table_report_missing_index(table, name);
        return -1;
    }
    const baton_index *index = baton_table_index(table, (size_t)number);
    if (is_unique != !!(index->flags & BATON_INDEX_UNIQUE)) {
        cli_fail(EXIT_WRONG_CALL,
                 is_unique ? "index %s is not unique; `baton scan --index --equal` finds its rows"
                           : "index %s is unique, and has no order; `baton get --index` finds its row",
                 index->name);
        return -1;
    }
    list->count = index->column_count;
    memcpy(list->numbers, index->columns, list->count * sizeof *list->numbers);
    return number;
}

void column_list_add_flagged(struct column_list *list, const baton_table *table, unsigned mask,
                             unsigned flags)
{
    for (size_t i = 0; i < baton_table_column_count(table); i++)
        if ((baton_table_column(table, i)->flags & mask) == flags)
            list->numbers[list->count++] = (uint16_t)i;
}

bool column_list_parse_values(const struct column_list *list, const baton_table *table, char *text,
                              baton_value *values, size_t *count)
{
    for (*count = 0; text; ++*count) {
        char *item = value_text_next_item(&text);
        if (*count == list->count) {
            cli_fail(EXIT_WRONG_CALL, "no column is left for the value \"%.100s\"; " VALUE_TEXT_COMMA_HINT,
                     item);
            return false;
        }
        const baton_column *column = baton_table_column(table, list->numbers[*count]);
        if ((*count > 0 && !value_text_check_item(item, column)) ||
            !value_text_parse(item, column, &values[*count]))
            return false;
    }
    return true;
}

void column_list_aim_printer(const struct column_list *list, const baton_table *table,
                             struct row_printer *printer)
{
    printer->column_count = list->count;
    for (size_t i = 0; i < list->count; i++)
        printer->columns[i] = baton_table_column(table, list->numbers[i]);
}
