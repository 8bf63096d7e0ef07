#include "bench/native_tables.h"

#include "bench/native_lookup.h"
#include "bench/tatp_rows.h"

struct name {
    char text[BATON_NAME_BYTES_MAX + 1];
};

static struct name numbered(const char *stem, uint32_t number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s_%u", stem, number);
    return name;
}

static struct name name_of_table(const struct link *link, uint32_t number)
{
    if (link->options->workload != LOAD_TATP)
        return numbered(link->rows->prefix, number);
    struct name name;
    snprintf(name.text, sizeof name.text, "%s_%s", link->rows->prefix, TATP_TABLE_NAMES[number]);
    return name;
}

static baton_table *define(const struct load_options *options, uint32_t number, const char *name)
{
    baton_table *table = baton_table_new(name, options->temporary ? BATON_TABLE_TEMPORARY : 0);
    if (options->workload == LOAD_TATP) {
        tatp_rows_define(table, number);
        return table;
    }
    baton_table_add_column(table, "key", BATON_TYPE_UINT64, 0, BATON_COLUMN_KEY);
    for (uint32_t i = 1; i < options->columns; i++) {
        if (options->column_words == 1)
            baton_table_add_column(table, numbered("column", i).text, BATON_TYPE_UINT32, 0, 0);
        else
            baton_table_add_column(table, numbered("column", i).text, BATON_TYPE_BINARY,
                                   options->column_words * sizeof(uint32_t), 0);
    }
    if (options->workload == LOAD_SCAN)
        baton_table_add_index(table, NATIVE_SCAN_INDEX, &(uint16_t){0}, 1);
    if (options->workload == LOAD_LOOKUP)
        baton_table_add_unique_index(table, "by_stamp", (uint16_t[]){1, 2}, NATIVE_LOOKUP_COLUMNS);
    for (uint32_t i = 1; i <= options->indexes; i++)
        baton_table_add_index(table, numbered("by_column", i).text, &(uint16_t){(uint16_t)i}, 1);
    return table;
}

static bool succeeded(const struct native_link *native, int status, const char *verb, const char *name,
                      struct failure *failure)
{
    const char *hint = "";
    if (status == BATON_NO_SUCH_TABLE)
        hint = "; -create_table makes it";
    if (status == BATON_TABLE_EXISTS)
        hint = "; use it with -no_table_create, or remove it with -drop_table";
    return status == BATON_OK ||
           failure_set(failure, "can't %s table %s: %s%s", verb, name, baton_error(native->connection), hint);
}

bool native_tables_create(struct link *link, uint32_t number, struct failure *failure)
{
    struct native_link *native = native_link_of(link);
    struct name name = name_of_table(link, number);
    baton_table *table = define(link->options, number, name.text);
    int status = baton_table_create(native->connection, table);
    baton_table_free(table);
    return succeeded(native, status, "create", name.text, failure);
}

bool native_tables_drop(struct link *link, uint32_t number, struct failure *failure)
{
    struct native_link *native = native_link_of(link);
    struct name name = name_of_table(link, number);
    return succeeded(native, baton_table_drop(native->connection, name.text), "drop", name.text, failure);
}

static bool has_the_columns(const baton_table *table, const struct load_options *options)
{
    if (baton_table_column_count(table) != options->columns)
        return false;
    const baton_column *last = baton_table_column(table, options->columns - 1);
    return options->column_words == 1 ? last->type == BATON_TYPE_UINT32
                                      : last->size == options->column_words * sizeof(uint32_t);
}

static bool is_tatp_table(const baton_table *table, const struct load_options *options, uint32_t number)
{
    baton_table *wanted = define(options, number, baton_table_name(table));
    bool is_same = wanted && baton_table_column_count(table) == baton_table_column_count(wanted);
    for (size_t i = 0; is_same && i < baton_table_column_count(table); i++) {
        const baton_column *a = baton_table_column(table, i);
        const baton_column *b = baton_table_column(wanted, i);
        is_same = strcmp(a->name, b->name) == 0 && a->type == b->type && a->flags == b->flags;
    }
    baton_table_free(wanted);
    return is_same;
}

bool native_tables_open(struct link *link, struct failure *failure)
{
    struct native_link *native = native_link_of(link);
    for (uint32_t i = 0; i < link->options->tables; i++) {
        struct name name = name_of_table(link, i);
        baton_table_free(native->tables[i]);
        if (!succeeded(native, baton_table_open(native->connection, name.text, &native->tables[i]), "open",
                       name.text, failure))
            return false;
        bool is_tatp = link->options->workload == LOAD_TATP;
        if (is_tatp && !is_tatp_table(native->tables[i], link->options, i))
            return failure_set(failure, "table %s has other columns than tatp's; choose another -table",
                               name.text);
        if (!is_tatp && !has_the_columns(native->tables[i], link->options))
            return failure_set(failure,
                               "table %s has other columns; give the -a and -s that it was created with",
                               name.text);
        if (link->options->workload == LOAD_LOOKUP &&
            baton_table_find_index(native->tables[i], "by_stamp") != NATIVE_LOOKUP_INDEX)
            return failure_set(failure, "table %s lacks the unique index; create it with --workload lookup",
                               name.text);
    }
    return true;
}
