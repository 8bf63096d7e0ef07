/* `baton scan` */
#include "subcommands.h"
#include "table/opened_table.h"
#include "table/where.h"

#include "base/text.h"

#include <baton/scan.h>
#include <inttypes.h>
#include <stdlib.h>

static const char DESCRIPTION[] =
    "Prints the rows of a table: in the order of an index, or all of them in no order.\n"
    "A bound is values for the index's first columns, with commas between them.\n"
    "`baton table --help` says how to write values. A scan is no snapshot.\n";

static const char EXAMPLES[] = "baton scan users --where 'age>=18' --where 'name!=Ada' --csv\n"
                               "baton scan users --index by_age --from 18 --before 30 --columns id,name\n"
                               "baton scan events --index by_time --partition 42 --descending --limit 10\n";

struct scan_options {
    struct target target;
    const char *table, *index, *columns, *partition;
    const char *from, *after, *to, *before, *equal;
    struct words where;
    int64_t limit;
    bool descending, csv, count;
};

typedef void bound_setter(baton_scan *scan, const baton_value *values, size_t count, bool inclusive);

static bool set_bound(baton_scan *scan, bound_setter *set, const baton_table *table,
                      const struct column_list *columns, const char *inclusive, const char *exclusive)
{
    if (!inclusive && !exclusive)
        return true;
    baton_value values[BATON_KEY_COLUMNS_MAX];
    size_t count = 0;
    char *text = text_format("%s", inclusive ? inclusive : exclusive);
    bool is_valid = column_list_parse_values(columns, table, text, values, &count);
    if (is_valid)
        set(scan, values, count, inclusive);
    free(text);
    return is_valid;
}

static bool set_range(baton_scan *scan, const baton_table *table, const struct scan_options *options)
{
    if (options->descending)
        baton_scan_descending(scan);
    struct column_list columns;
    const char *equal = options->equal;
    return column_list_of_index(&columns, table, options->index, false) >= 0 &&
           set_bound(scan, baton_scan_low, table, &columns, equal ? equal : options->from, options->after) &&
           set_bound(scan, baton_scan_high, table, &columns, equal ? equal : options->to, options->before);
}

static bool set_partition(baton_scan *scan, const baton_table *table, const char *partition)
{
    struct column_list columns = {0};
    column_list_add_flagged(&columns, table, BATON_COLUMN_PARTITION, BATON_COLUMN_PARTITION);
    if (columns.count == 0) {
        cli_fail(EXIT_WRONG_CALL, "table %s has no partition key", baton_table_name(table));
        return false;
    }
    baton_value values[BATON_KEY_COLUMNS_MAX];
    size_t count = 0;
    char *text = text_format("%s", partition);
    bool is_valid = column_list_parse_values(&columns, table, text, values, &count);
    if (is_valid && count < columns.count)
        cli_fail(EXIT_WRONG_CALL, "--partition needs a value for each of the %zu partition columns",
                 columns.count);
    else if (is_valid)
        baton_scan_partition(scan, values);
    free(text);
    return is_valid && count == columns.count;
}

static bool set_filter(baton_scan *scan, const baton_table *table, struct words conditions)
{
    baton_program *filter = where_compile(table, conditions);
    bool is_valid = filter;
    baton_scan_filter(scan, filter);
    baton_program_free(filter);
    return is_valid;
}

static bool define(baton_scan *scan, const baton_table *table, const struct scan_options *options,
                   struct row_printer *printer)
{
    struct column_list columns;
    if (!column_list_parse(&columns, table, options->columns))
        return false;
    column_list_aim_printer(&columns, table, printer);
    if (options->columns || options->count)
        baton_scan_columns(scan, columns.numbers, options->count ? 1 : columns.count);
    baton_scan_limit(scan, (uint64_t)options->limit);
    return (!options->index || set_range(scan, table, options)) &&
           (!options->partition || set_partition(scan, table, options->partition)) &&
           (options->where.count == 0 || set_filter(scan, table, options->where));
}

/* It returns BATON_OK at the scan's end, or when nobody reads the output any more. */
static int read_rows(baton_scan *scan, bool only_counts, struct row_printer *printer)
{
    baton_value values[BATON_COLUMNS_MAX];
    uint64_t count = 0;
    int status = BATON_OK;
    for (; !ferror(stdout) && (status = baton_scan_next(scan, values)) == BATON_OK; count++)
        if (!only_counts)
            row_printer_add(printer, values);
    status = status == BATON_NO_SUCH_ROW ? BATON_OK : status;
    if (only_counts && status == BATON_OK)
        printf(printer->format == ROWS_JSON ? "{\"count\": %" PRIu64 "}\n" : "%" PRIu64 "\n", count);
    else if (!only_counts && (status == BATON_OK || count > 0))
        row_printer_end(printer);
    return status;
}

static int run(const struct scan_options *options)
{
    struct row_printer printer = {.format = row_printer_format(options->target.json, options->csv)};
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, &options->target, options->table);
    if (exit_status == EXIT_OK) {
        baton_scan *scan = baton_scan_new(opened.connection, opened.table, options->index);
        exit_status = define(scan, opened.table, options, &printer)
                          ? target_report(opened.connection, read_rows(scan, options->count, &printer))
                          : EXIT_WRONG_CALL;
        baton_scan_close(scan);
    }
    opened_table_close(&opened);
    return exit_status;
}

static const char *conflict_in(const struct scan_options *options)
{
    int lows = !!options->from + !!options->after + !!options->equal;
    int highs = !!options->to + !!options->before + !!options->equal;
    if (lows > 1 || highs > 1)
        return "give at most one low bound (--from, --after) and one high bound (--to, --before), or --equal";
    if ((lows || highs || options->descending) && !options->index)
        return "bounds and --descending need an --index; --where works without one";
    return NULL;
}

int scan_main(int argc, char **argv)
{
    struct scan_options options = {.target = TARGET_DEFAULT};
    const struct flag flags[] = {
        {"table", "TABLE", NULL, .text = &options.table},
        {"index", "NAME", "scan this index, in its order", .text = &options.index},
        {"from", "VALUES", "the low bound", .text = &options.from},
        {"after", "VALUES", "the low bound, itself left out", .text = &options.after},
        {"to", "VALUES", "the high bound", .text = &options.to},
        {"before", "VALUES", "the high bound, itself left out", .text = &options.before},
        {"equal", "VALUES", "both bounds", .text = &options.equal},
        {"descending", NULL, "from high to low", .given = &options.descending},
        {"partition", "VALUES", "only rows with this partition key", .text = &options.partition},
        {"where", "CONDITION", "COLUMN, one of = != < <= > >=, and VALUE; may repeat",
         .list = &options.where},
        {"columns", "NAMES", "print only these", .text = &options.columns},
        {"limit", "N", "stop after N rows", .integer = &options.limit, .min = 1, .max = 1e18},
        {"count", NULL, "print only how many rows there are", .given = &options.count},
        {"csv", NULL, "print CSV", .given = &options.csv},
        TARGET_FLAGS(&options.target),
        {0}};
    const struct usage usage = {"scan", "TABLE", DESCRIPTION, EXAMPLES, flags, 0, 1};
    struct words arguments = cli_parse(&usage, argc, argv);
    cli_expect_arguments(&usage, arguments, !options.table, !options.table);
    if (!options.table)
        options.table = arguments.items[0];
    const char *conflict = conflict_in(&options);
    int exit_status = conflict ? cli_fail(EXIT_WRONG_CALL, "%s", conflict) : run(&options);
    free(options.where.items);
    return exit_status;
}
