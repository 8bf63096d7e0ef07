/* `baton scan` */
#include "subcommands.h"
#include "table/opened_table.h"
#include "table/where.h"

#include "base/text.h"
#include "table/aggregate.h"

#include <baton/scan.h>
#include <inttypes.h>
#include <stdlib.h>

static const char DESCRIPTION[] =
    "Prints the rows of a table: in the order of an index, or all of them in no order.\n"
    "A bound is values for the index's first columns, with commas between them.\n"
    "`baton table --help` says how to write values. A scan is not a snapshot: it may or may not see\n"
    "the writes that are made while it runs.\n";

static const char EXAMPLES[] = "baton scan users --where \"age >= 18 and name not like 'A%'\" --csv\n"
                               "baton scan users --aggregate 'count(*),avg(age)' --group-by name\n"
                               "baton scan users --index by_age --from 18 --before 30 --columns id,name\n"
                               "baton scan events --index by_time --partition 42 --descending --limit 10\n";

struct scan_options {
    struct target target;
    const char *table, *index, *columns, *partition, *aggregate, *group_by;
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

static bool choose_output(baton_scan *scan, const baton_table *table, const struct scan_options *options,
                          struct aggregate *aggregate, struct row_printer *printer)
{
    const char *functions = options->count ? "count(*)" : options->aggregate;
    if (functions || options->group_by) {
        bool is_valid = aggregate_parse(aggregate, table, options->group_by, functions, printer);
        baton_scan_aggregate(scan, aggregate->terms, aggregate->count);
        return is_valid;
    }
    struct column_list columns;
    if (!column_list_parse(&columns, table, options->columns))
        return false;
    column_list_aim_printer(&columns, table, printer);
    if (options->columns)
        baton_scan_columns(scan, columns.numbers, columns.count);
    return true;
}

static bool choose_rows(baton_scan *scan, const baton_table *table, const struct scan_options *options)
{
    baton_scan_limit(scan, (uint64_t)options->limit);
    return (!options->index || set_range(scan, table, options)) &&
           (!options->partition || set_partition(scan, table, options->partition)) &&
           where_apply(scan, table, options->where, WHERE_TO_READ);
}

static int print_count(baton_scan *scan, const struct scan_options *options)
{
    baton_value count;
    int status = baton_scan_next(scan, &count);
    if (status == BATON_OK)
        printf(options->target.json ? "{\"count\": %" PRIu64 "}\n" : "%" PRIu64 "\n",
               options->limit ? MIN(count.natural, (uint64_t)options->limit) : count.natural);
    return status;
}

static int run(const struct scan_options *options)
{
    struct row_printer printer = {.format = row_printer_format(options->target.json, options->csv)};
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, &options->target, options->table);
    if (exit_status == EXIT_OK) {
        baton_scan *scan = baton_scan_new(opened.connection, opened.table, options->index);
        struct aggregate aggregate;
        if (!choose_output(scan, opened.table, options, &aggregate, &printer) ||
            !choose_rows(scan, opened.table, options))
            exit_status = EXIT_WRONG_CALL;
        else
            exit_status =
                target_report(opened.connection, options->count ? print_count(scan, options)
                                                                : row_printer_add_all(&printer, scan));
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
    if ((options->aggregate || options->group_by) &&
        (options->columns || options->count || options->descending))
        return "--aggregate and --group-by go without --columns, --count and --descending";
    return NULL;
}

int scan_main(int argc, char **argv)
{
    struct scan_options options = {.target = TARGET_DEFAULT};
    const struct flag flags[] = {
        {"table", "TABLE", NULL, .text = &options.table},
        {"index", "NAME", "scan this index, in its order", .text = &options.index},
        {"from", "VALUES", "the low bound, itself included", .text = &options.from},
        {"after", "VALUES", "the low bound, itself left out", .text = &options.after},
        {"to", "VALUES", "the high bound, itself included", .text = &options.to},
        {"before", "VALUES", "the high bound, itself left out", .text = &options.before},
        {"equal", "VALUES", "only rows with exactly these values", .text = &options.equal},
        {"descending", NULL, "from high to low", .given = &options.descending},
        {"partition", "VALUES", "only rows with this partition key", .text = &options.partition},
        WHERE_FLAG(&options.where),
        {"aggregate", "FUNCTIONS",
         "print these in place of the rows: count(*), and count, sum, min, max or avg of a column",
         .text = &options.aggregate},
        {"group-by", "COLUMNS", "print a line for each combination of these columns' values, in order",
         .text = &options.group_by},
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
