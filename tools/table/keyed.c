#include "table/keyed.h"

#include "base/characters.h"
#include "common/print.h"
#include "table/opened_table.h"
#include "table/value_text.h"
#include "table/where.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* The values that the command line gives. */
struct keyed_call {
    const struct target *target;
    const struct keyed_options *options;
    baton_connection *connection;
    const baton_table *table;
    struct column_list order; /* the primary key or the index, and then what else the command takes */
    int index;
    size_t key_count;
    bool is_given[BATON_COLUMNS_MAX];
    const baton_column *last_in_order; /* of those that were not named */
    const baton_column *doubtful;      /* one whose value may have been cut at a comma */
    baton_value row[BATON_COLUMNS_MAX];
    baton_value key[BATON_KEY_COLUMNS_MAX];
};

static bool is_in_order(const struct keyed_call *call, size_t number)
{
    for (size_t i = 0; i < call->order.count; i++)
        if (call->order.numbers[i] == number)
            return true;
    return false;
}

static bool give(struct keyed_call *call, size_t number, char *text)
{
    const baton_column *column = baton_table_column(call->table, number);
    const char *fault = call->is_given[number] ? "is given twice" : NULL;
    if (!is_in_order(call, number))
        fault = call->options->index ? "is not in the index" : "is not in the primary key";
    if (fault)
        cli_fail(EXIT_WRONG_CALL, "column %s %s", column->name, fault);
    call->is_given[number] = true;
    return !fault && value_text_parse(text, column, &call->row[number]);
}

/* The first column from this place in the order on that has no value yet, or NULL. */
static const baton_column *find_open_column(const struct keyed_call *call, size_t *place)
{
    while (*place < call->order.count && call->is_given[call->order.numbers[*place]])
        ++*place;
    return *place < call->order.count ? baton_table_column(call->table, call->order.numbers[*place]) : NULL;
}

/* Whether the comma between two items could as well belong to the first: Smith,John or 1,5. */
static bool may_be_one_value(const char *item, const baton_column *column, const char *rest,
                             const baton_column *next)
{
    if (!*item || *item == '"' || *rest == '"' || (next->flags & BATON_COLUMN_KEY))
        return false;
    if (isdigit((unsigned char)item[strlen(item) - 1]) && isdigit((unsigned char)*rest))
        return true;
    return baton_type_kind(column->type) == BATON_KIND_BYTES &&
           (baton_type_kind(next->type) == BATON_KIND_BYTES || isblank((unsigned char)*rest));
}

static bool take_list(struct keyed_call *call, char *list)
{
    for (bool is_first = true; list; is_first = false) {
        size_t place = 0;
        const baton_column *column = find_open_column(call, &place);
        char *item = value_text_next_item(&list);
        if (!column) {
            cli_fail(EXIT_WRONG_CALL, "no column is left for the value \"%.100s\"%s", item,
                     is_first ? "" : "; " VALUE_TEXT_COMMA_HINT);
            return false;
        }
        if (!is_first && !value_text_check_item(item, column))
            return false;
        const baton_column *next = find_open_column(call, &(size_t){place + 1});
        if (list && next && may_be_one_value(item, column, list, next))
            call->doubtful = column;
        if (!give(call, call->order.numbers[place], item))
            return false;
        call->last_in_order = column;
    }
    return true;
}

static bool is_optional(const baton_column *column)
{
    return (column->flags & BATON_COLUMN_NULLABLE) || column->default_value.kind != BATON_KIND_NULL;
}

/* One word is a list, as a line of CSV is. Among several words, a comma that was meant as part of a value
 * pushes the later ones a column on, and nothing else would notice that if the last is optional. */
static bool check_commas(const struct keyed_call *call, size_t word_count)
{
    if (!call->doubtful || word_count == 1 || !(call->options->update || is_optional(call->last_in_order)))
        return true;
    cli_fail(
        EXIT_WRONG_CALL,
        "is the comma after the value of column %s a part of it? If so, write %s=VALUE; if not, give each "
        "value a word of its own",
        call->doubtful->name, call->doubtful->name);
    return false;
}

static bool take_word(struct keyed_call *call, char *word)
{
    size_t name_length = strspn(word, NAME_CHARACTERS);
    if (name_length > 0 && word[name_length] == '=') {
        uint16_t number = 0;
        word[name_length] = '\0';
        return column_find(call->table, word, &number) && give(call, number, word + name_length + 1);
    }
    return take_list(call, word);
}

static bool take_words(struct keyed_call *call, struct words words, bool takes_whole_row)
{
    if (!call->options->index)
        column_list_add_flagged(&call->order, call->table, BATON_COLUMN_KEY, BATON_COLUMN_KEY);
    else if ((call->index = column_list_of_index(&call->order, call->table, call->options->index, true)) < 0)
        return false;
    baton_row_defaults(call->table, call->row);
    call->key_count = call->order.count;
    if (takes_whole_row)
        column_list_add_flagged(&call->order, call->table, BATON_COLUMN_KEY, 0);
    for (size_t i = 0; i < words.count; i++)
        if (!take_word(call, words.items[i]))
            return false;
    if (!check_commas(call, words.count))
        return false;

    for (size_t i = 0; i < (call->options->update ? call->key_count : call->order.count); i++) {
        size_t number = call->order.numbers[i];
        const baton_column *column = baton_table_column(call->table, number);
        if (!call->is_given[number] && !(takes_whole_row && !call->options->update && is_optional(column))) {
            cli_fail(EXIT_WRONG_CALL, "column %s needs a value%s", column->name,
                     call->options->index  ? ": it is in the index"
                     : i < call->key_count ? ": it is in the primary key"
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

/* These two leave the chosen columns in `row`. */
static int read_by_key(struct keyed_call *call, const struct column_list *columns)
{
    int status =
        baton_await(call->connection,
                    baton_row_read_columns(call->connection, NULL, call->table, call->key, columns->numbers,
                                           columns->count, BATON_COMMITTED, NULL, NULL));
    size_t count = columns->count;
    if (status == BATON_OK &&
        (baton_values_unpack(baton_last_result(call->connection), call->row, &count) != BATON_OK ||
         count != columns->count))
        return baton_await(call->connection, BATON_BAD_REPLY);
    return status;
}

static int read_by_index(struct keyed_call *call, const struct column_list *columns)
{
    int status = baton_await(call->connection,
                             baton_row_read_unique(call->connection, NULL, call->table, (size_t)call->index,
                                                   call->key, BATON_COMMITTED, NULL, NULL));
    baton_value whole[BATON_COLUMNS_MAX];
    if (status == BATON_OK &&
        baton_row_unpack_whole(call->table, baton_last_result(call->connection), whole) != BATON_OK)
        return baton_await(call->connection, BATON_BAD_REPLY);
    for (size_t i = 0; status == BATON_OK && i < columns->count; i++)
        call->row[i] = whole[columns->numbers[i]];
    return status;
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

    int status = call->options->index ? read_by_index(call, &columns) : read_by_key(call, &columns);
    if (status != BATON_OK)
        return conclude(call, "found", status);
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

static int delete_where(const struct target *target, const struct opened_table *opened,
                        struct words conditions)
{
    baton_scan *scan = baton_scan_new(opened->connection, opened->table, NULL);
    uint64_t count = 0;
    int exit_status = where_apply(scan, opened->table, conditions, WHERE_TO_DELETE)
                          ? target_report(opened->connection, baton_scan_delete(scan, &count))
                          : EXIT_WRONG_CALL;
    if (exit_status == EXIT_OK || count > 0)
        printf(target->json ? "{\"deleted\": %" PRIu64 "}\n" : "rows deleted: %" PRIu64 "\n", count);
    baton_scan_close(scan);
    return exit_status;
}

static int run(int (*act)(struct keyed_call *call), const struct target *target,
               const struct keyed_options *options, struct words words)
{
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, target, options->table);
    struct keyed_call call = {
        .target = target, .options = options, .connection = opened.connection, .table = opened.table};
    if (exit_status == EXIT_OK && options->where.count > 0)
        exit_status = words.count > 0 ? cli_fail(EXIT_WRONG_CALL, "give a key or --where, not both")
                                      : delete_where(target, &opened, options->where);
    else if (exit_status == EXIT_OK)
        exit_status = take_words(&call, words, act == put_row) ? act(&call) : EXIT_WRONG_CALL;
    opened_table_close(&opened);
    return exit_status;
}

bool keyed_is_meant(const struct keyed_options *options)
{
    bool is_meant = options->table && strcasecmp(options->table, "kv") != 0;
    if (!is_meant &&
        (options->columns || options->csv || options->update || options->index || options->where.count))
        exit(cli_fail(EXIT_WRONG_CALL,
                      "%s needs a --table with columns; kv, which holds the plain keys, has none",
                      options->update        ? "--update"
                      : options->index       ? "--index"
                      : options->where.count ? "--where"
                      : options->csv         ? "--csv"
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
