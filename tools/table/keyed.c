#include "table/keyed.h"

#include "common/print.h"
#include "table/opened_table.h"
#include "table/value_text.h"

#include <baton/wire_row.h>
#include <stdlib.h>
#include <strings.h>

/* The values that the command line gives. */
struct keyed_call {
    const struct target *target;
    const struct keyed_options *options;
    baton_connection *connection;
    const baton_table *table;
    struct column_list order; /* the primary key, and then what else the command takes */
    size_t key_count;
    bool is_given[BATON_COLUMNS_MAX];
    baton_value row[BATON_COLUMNS_MAX];
    baton_value key[BATON_KEY_COLUMNS_MAX];
};

/* The library would refuse the value too, but could not name its column. */
static bool check_fit(const baton_column *column, baton_value value)
{
    struct baton_wire_layout layout;
    struct baton_wire_slot slot;
    baton_wire_layout_init(
        &layout, &slot,
        &(struct baton_wire_column){.size = column->size, .type = column->type, .flags = column->flags}, 1);
    int status = baton_wire_value_fit(&slot, &value);
    if (status != BATON_OK && column->size)
        cli_fail(EXIT_WRONG_CALL, "column %s (%s:%u): %s", column->name, baton_type_name(column->type),
                 column->size, baton_status_text(status));
    else if (status != BATON_OK)
        cli_fail(EXIT_WRONG_CALL, "column %s (%s): %s", column->name, baton_type_name(column->type),
                 baton_status_text(status));
    return status == BATON_OK;
}

static bool give(struct keyed_call *call, size_t number, char *text)
{
    const baton_column *column = baton_table_column(call->table, number);
    const char *fault = call->is_given[number] ? "is given twice" : NULL;
    if (call->order.count == call->key_count && !(column->flags & BATON_COLUMN_KEY))
        fault = "is not in the primary key";
    if (fault)
        cli_fail(EXIT_WRONG_CALL, "column %s %s", column->name, fault);
    call->is_given[number] = true;
    return !fault && value_text_parse(text, column, &call->row[number]) &&
           check_fit(column, call->row[number]);
}

static bool give_next(struct keyed_call *call, char *text)
{
    for (size_t i = 0; i < call->order.count; i++)
        if (!call->is_given[call->order.numbers[i]])
            return give(call, call->order.numbers[i], text);
    cli_fail(EXIT_WRONG_CALL, "no column is left for the value \"%.100s\"", text);
    return false;
}

static bool take_word(struct keyed_call *call, char *word)
{
    size_t name_length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (name_length > 0 && word[name_length] == '=') {
        uint16_t number = 0;
        word[name_length] = '\0';
        return column_find(call->table, word, &number) && give(call, number, word + name_length + 1);
    }
    bool is_valid = true;
    while (is_valid && word)
        is_valid = give_next(call, value_text_next_item(&word));
    return is_valid;
}

static bool take_words(struct keyed_call *call, struct words words, bool takes_whole_row)
{
    column_list_add_flagged(&call->order, call->table, BATON_COLUMN_KEY, BATON_COLUMN_KEY);
    call->key_count = call->order.count;
    if (takes_whole_row)
        column_list_add_flagged(&call->order, call->table, BATON_COLUMN_KEY, 0);
    for (size_t i = 0; i < words.count; i++)
        if (!take_word(call, words.items[i]))
            return false;

    for (size_t i = 0; i < (call->options->update ? call->key_count : call->order.count); i++) {
        size_t number = call->order.numbers[i];
        const baton_column *column = baton_table_column(call->table, number);
        if (!call->is_given[number] && !(column->flags & BATON_COLUMN_NULLABLE)) {
            cli_fail(EXIT_WRONG_CALL, "column %s needs a value%s", column->name,
                     i < call->key_count ? ": it is in the primary key"
                                         : "; --update keeps those that are not given");
            return false;
        }
        if (i < call->key_count)
            call->key[i] = call->row[number];
    }
    return true;
}

/* With --json, a missing row is an answer like any other. */
static int conclude(const struct keyed_call *call, const char *outcome, int status)
{
    if (call->target->json && (status == BATON_OK || status == BATON_NO_SUCH_ROW))
        print_json(json_pack("{sb}", outcome, status == BATON_OK));
    return target_report(call->connection, status);
}

static int await_change(const struct keyed_call *call, const char *outcome, int defined)
{
    return conclude(call, outcome, baton_await(call->connection, defined));
}

static int get_row(struct keyed_call *call)
{
    struct row_printer printer = {.format = row_printer_format(call->target->json, call->options->csv)};
    if (printer.format == ROWS_JSON)
        printer.format = ROWS_JSON_ONE;
    struct column_list columns;
    if (!column_list_parse(&columns, call->table, call->options->columns))
        return EXIT_WRONG_CALL;
    column_list_aim_printer(&columns, call->table, &printer);

    int status =
        baton_await(call->connection,
                    baton_row_read_columns(call->connection, NULL, call->table, call->key, columns.numbers,
                                           columns.count, BATON_COMMITTED, NULL, NULL));
    if (status != BATON_OK)
        return conclude(call, "found", status);
    size_t count = columns.count;
    if (baton_values_unpack(baton_last_result(call->connection), call->row, &count) != BATON_OK ||
        count != columns.count)
        return cli_fail(EXIT_FAILED, "%s", baton_status_text(BATON_BAD_REPLY));
    row_printer_add(&printer, call->row);
    row_printer_end(&printer);
    return EXIT_OK;
}

static int put_row(struct keyed_call *call)
{
    if (!call->options->update)
        return await_change(call, "stored",
                            baton_row_write(call->connection, NULL, call->table, call->row, NULL, NULL));
    struct column_list changed = {0};
    baton_value values[BATON_COLUMNS_MAX];
    for (size_t i = call->key_count; i < call->order.count; i++) {
        uint16_t number = call->order.numbers[i];
        if (call->is_given[number]) {
            values[changed.count] = call->row[number];
            changed.numbers[changed.count++] = number;
        }
    }
    return await_change(call, "stored",
                        baton_row_update_columns(call->connection, NULL, call->table, call->key,
                                                 changed.numbers, values, changed.count, NULL, NULL));
}

static int delete_row(struct keyed_call *call)
{
    return await_change(call, "deleted",
                        baton_row_delete(call->connection, NULL, call->table, call->key, NULL, NULL));
}

static int run(int (*act)(struct keyed_call *call), const struct target *target,
               const struct keyed_options *options, struct words words)
{
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, target, options->table);
    struct keyed_call call = {
        .target = target, .options = options, .connection = opened.connection, .table = opened.table};
    if (exit_status == EXIT_OK)
        exit_status = take_words(&call, words, act == put_row) ? act(&call) : EXIT_WRONG_CALL;
    opened_table_close(&opened);
    return exit_status;
}

bool keyed_is_meant(const struct keyed_options *options)
{
    bool is_meant = options->table && strcasecmp(options->table, "kv") != 0;
    if (!is_meant && (options->columns || options->csv || options->update))
        exit(cli_fail(EXIT_WRONG_CALL, "%s needs a --table other than kv",
                      options->update ? "--update"
                      : options->csv  ? "--csv"
                                      : "--columns"));
    return is_meant;
}

int keyed_get(const struct target *target, const struct keyed_options *options, struct words words)
{
    return run(get_row, target, options, words);
}

int keyed_put(const struct target *target, const struct keyed_options *options, struct words words)
{
    return run(put_row, target, options, words);
}

int keyed_del(const struct target *target, const struct keyed_options *options, struct words words)
{
    return run(delete_row, target, options, words);
}
