#include "table/aggregate.h"

#include "base/text.h"
#include "table/opened_table.h"

#include <stdlib.h>

static bool add_term(struct aggregate *aggregate, const baton_table *table, baton_term term)
{
    for (size_t i = 0; i < aggregate->count; i++)
        if (memcmp(&aggregate->terms[i], &term, sizeof term) == 0)
            return true;
    if (aggregate->count == BATON_TERMS_MAX) {
        cli_fail(EXIT_WRONG_CALL, "--group-by and --aggregate take at most %d items together",
                 BATON_TERMS_MAX);
        return false;
    }
    aggregate->columns[aggregate->count] = baton_term_column(table, term, aggregate->names[aggregate->count]);
    aggregate->terms[aggregate->count++] = term;
    return true;
}

static bool add_function(struct aggregate *aggregate, const baton_table *table, const char *text)
{
    baton_term term;
    const char *fault = baton_term_parse(table, text, &term);
    if (!fault && term.function == BATON_GROUP_BY)
        fault = "it is no function; --group-by takes columns";
    if (fault)
        cli_fail(EXIT_WRONG_CALL, "--aggregate \"%.100s\": %s", text, fault);
    return !fault && add_term(aggregate, table, term);
}

bool aggregate_parse(struct aggregate *aggregate, const baton_table *table, const char *group_by,
                     const char *functions, struct row_printer *printer)
{
    aggregate->count = 0;
    struct column_list columns = {0};
    bool is_valid = !group_by || column_list_parse(&columns, table, group_by);
    for (size_t i = 0; is_valid && i < columns.count; i++)
        is_valid = add_term(aggregate, table, (baton_term){BATON_GROUP_BY, columns.numbers[i]});

    char *list = text_format("%s", functions ? functions : "");
    for (char *rest = functions ? list : NULL; is_valid && rest;)
        is_valid = add_function(aggregate, table, strsep(&rest, ","));
    free(list);

    for (printer->column_count = 0; printer->column_count < aggregate->count; printer->column_count++)
        printer->columns[printer->column_count] = &aggregate->columns[printer->column_count];
    return is_valid;
}
