/* `baton watch` */
#include "subcommands.h"
#include "table/opened_table.h"

#include <baton/watch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char DESCRIPTION[] =
    "Prints a line of JSON for each committed change to a table, in commit order:\n"
    "  {\"epoch\": 7, \"change\": \"put\", \"row\": {\"id\": 1, \"item\": \"tea\"}}\n"
    "A delete's row has just the key. An epoch is a numbered set of writes that went to disk together.\n"
    "Without --from, it prints every write that is acknowledged after it says that it is\n"
    "watching. If the node no longer has a change, it says so and exits with status 3.\n";

static const char EXAMPLES[] = "baton table create orders id:uint64:key item:text\n"
                               "baton put --table orders 1 tea\n"
                               "baton watch orders --from 1 --limit 1\n"
                               "baton watch orders --from 1 --catch-up > changes.jsonl\n";

enum { PLACE_DIGITS = 2 * sizeof(baton_place) };

struct watch_options {
    struct target target;
    const char *table, *resume;
    int64_t from, limit;
    bool catches_up;
};

static bool parse_place(const char *text, baton_place *place)
{
    if (strlen(text) != PLACE_DIGITS || strspn(text, "0123456789abcdef") != PLACE_DIGITS)
        return false;
    for (size_t i = 0; i < sizeof *place; i++)
        ((uint8_t *)place)[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return place->table != 0;
}

static void say_how_to_resume(baton_place place)
{
    char text[PLACE_DIGITS + 1];
    for (size_t i = 0; i < sizeof place; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)&place)[i]);
    cli_notice("to go on from here: --resume %s", text);
}

static void print_change(struct row_printer *printer, const baton_change *change)
{
    bool is_put = change->kind == BATON_CHANGE_PUT;
    unsigned flags = is_put ? 0 : BATON_COLUMN_KEY;
    struct column_list columns;
    columns.count = 0;
    column_list_add_flagged(&columns, change->table, flags, flags);
    column_list_aim_printer(&columns, change->table, printer);
    baton_value values[BATON_COLUMNS_MAX];
    for (size_t i = 0; i < columns.count; i++)
        values[i] = change->row[columns.numbers[i]];
    printf("{\"epoch\": %" PRIu64 ", \"change\": \"%s\", \"row\": ", change->epoch,
           is_put ? "put" : "delete");
    row_printer_add(printer, values);
    puts("}");
}

/* It returns BATON_OK at the end that was asked for, or when nobody reads the output any more. */
static int print_changes(baton_watch *watch, const struct watch_options *options)
{
    struct row_printer printer = {.format = ROWS_JSON_BARE};
    int status = BATON_OK;
    for (int64_t count = 0; (!options->limit || count < options->limit) && !ferror(stdout); count++) {
        const baton_change *change = NULL;
        status = baton_watch_next(watch, options->catches_up ? 0 : BATON_FOREVER, &change);
        if (status != BATON_OK)
            break;
        print_change(&printer, change);
        if (change->ends_epoch)
            fflush(stdout);
    }
    fflush(stdout);
    row_printer_end(&printer);
    return status == BATON_NO_SUCH_ROW ? BATON_OK : status;
}

static int follow(baton_connection *connection, baton_watch *watch, const struct watch_options *options)
{
    cli_notice("watching %s from epoch %" PRIu64, baton_table_name(baton_watch_table(watch)),
               baton_watch_place(watch).epoch);
    int status = print_changes(watch, options);
    if (status == BATON_NO_SUCH_TABLE)
        return cli_fail(EXIT_FAILED, "table %s was dropped", baton_table_name(baton_watch_table(watch)));
    int exit_status = target_report(connection, status);
    if (status != BATON_CHANGES_LOST && !ferror(stdout))
        say_how_to_resume(baton_watch_place(watch));
    return exit_status;
}

static int run(const struct watch_options *options, const baton_place *place)
{
    baton_connection *connection = NULL;
    baton_watch *watch = NULL;
    int exit_status = target_connect_for_tables(&options->target, &connection);
    if (exit_status == EXIT_OK) {
        int status = place ? baton_watch_resume(connection, place, &watch)
                           : baton_watch_open(connection, options->table, (uint64_t)options->from, &watch);
        if (status == BATON_NO_SUCH_TABLE && !place)
            exit_status = opened_table_report_missing(options->table);
        else
            exit_status = watch ? follow(connection, watch, options) : target_report(connection, status);
    }
    baton_watch_close(watch);
    baton_close(connection);
    return exit_status;
}

int watch_main(int argc, char **argv)
{
    struct watch_options options = {.target = TARGET_DEFAULT};
    const struct flag flags[] = {
        {"table", "TABLE", NULL, .text = &options.table},
        {"from", "EPOCH", "begin with the first change of this epoch", .integer = &options.from, .min = 1,
         .max = 1e18},
        {"resume", "PLACE", "go on exactly where an earlier watch said it ended", .text = &options.resume},
        {"limit", "N", "stop after N changes", .integer = &options.limit, .min = 1, .max = 1e18},
        {"catch-up", NULL, "stop when there is no more, instead of waiting", .given = &options.catches_up},
        TARGET_FLAGS(&options.target),
        {0}};
    const struct usage usage = {"watch", "TABLE", DESCRIPTION, EXAMPLES, flags, 0, 1};
    struct words arguments = cli_parse(&usage, argc, argv);
    cli_expect_arguments(&usage, arguments, !options.table && !options.resume, !options.table);
    if (arguments.count)
        options.table = arguments.items[0];
    baton_place place;
    if (options.resume && options.from)
        return cli_fail(EXIT_WRONG_CALL, "give --from or --resume, not both");
    if (options.resume && !parse_place(options.resume, &place))
        return cli_fail(EXIT_WRONG_CALL, "--resume takes the %d digits that a watch prints at its end",
                        PLACE_DIGITS);
    if (options.table && strcasecmp(options.table, "kv") == 0)
        return cli_fail(EXIT_WRONG_CALL, "kv has no change events; only tables with columns have. For its "
                                         "plain keys, use Redis's keyspace events");
    return run(&options, options.resume ? &place : NULL);
}
