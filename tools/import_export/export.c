/* `baton export` */
#include "base/clock.h"
#include "common/destination.h"
#include "common/print.h"
#include "common/terminal.h"
#include "import_export/format.h"
#include "subcommands.h"
#include "table/opened_table.h"

#include <baton/scan.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { ROWS_PER_DRAW = 1024 };

static const char DESCRIPTION[] =
    "Writes all rows of a table, in no order, so that `baton import` reads them back exactly.\n"
    "Without FILE, or with -, they go to standard output. An older FILE is replaced only once\n"
    "the new one is whole. In CSV, text that a spreadsheet would run as a formula gets a ' before it.\n"
    "An export is not a snapshot: it may or may not see the writes that are made while it runs.\n"
    "For a snapshot, use `baton backup`.\n";

static const char EXAMPLES[] = "baton export users users.csv\n"
                               "baton export users users.jsonl\n"
                               "baton export users --raw | gzip > users.csv.gz\n";

/* As a shell's > would leave them. */
static void set_permissions(const struct destination *destination)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat older;
    bool exists = stat(destination->final_path, &older) == 0;
    fchmod(fileno(destination->file), exists ? older.st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
}

static int write_rows(const struct opened_table *opened, struct row_printer *printer,
                      struct destination *destination)
{
    struct column_list columns;
    column_list_parse(&columns, opened->table, NULL);
    column_list_aim_printer(&columns, opened->table, printer);
    printer->stream = destination->file;

    baton_scan *scan = baton_scan_new(opened->connection, opened->table, NULL);
    baton_value values[BATON_COLUMNS_MAX];
    struct progress progress = {0};
    int status = BATON_OK;
    while (!ferror(printer->stream) && (status = baton_scan_next(scan, values)) == BATON_OK) {
        row_printer_add(printer, values);
        if (printer->row_count % ROWS_PER_DRAW == 0 && !destination->is_standard_output)
            progress_draw_count(&progress, "export", printer->row_count, "rows");
    }
    row_printer_end(printer);
    int write_error = errno;
    progress_clear(&progress);
    int exit_status = ferror(printer->stream)       ? destination_cannot_write(destination, write_error)
                      : status == BATON_NO_SUCH_ROW ? destination_publish(destination)
                                                    : target_report(opened->connection, status);
    baton_scan_close(scan);
    return exit_status;
}

static void print_outcome(bool json, const char *path, uint64_t rows, uint64_t duration_ns)
{
    if (json) {
        print_json(json_pack("{so sI sI}", "file", print_bytes_to_json(bytes_of_string(path)), "rows",
                             (json_int_t)rows, "duration_ms", (json_int_t)(duration_ns / NS_PER_MS)));
        return;
    }
    printf("wrote %" PRIu64 " row%s to ", rows, print_plural(rows));
    print_escaped(stdout, bytes_of_string(path));
    printf(" in %s\n", quantity_duration((double)duration_ns).text);
}

int export_main(int argc, char **argv)
{
    struct target target = TARGET_DEFAULT;
    const char *format = NULL;
    bool raw = false;
    const struct flag flags[] = {
        {"format", "FORMAT", "csv or jsonl (jsonl for FILE.jsonl, and for --json with no FILE; else csv)",
         .text = &format},
        {"raw", NULL, "put no ' before text that looks like a formula", .given = &raw},
        TARGET_FLAGS(&target),
        {0}};
    const struct usage usage = {"export", "TABLE [FILE]", DESCRIPTION, EXAMPLES, flags, 1, 2};
    struct words arguments = cli_parse(&usage, argc, argv);
    struct destination destination = {.path = arguments.count > 1 ? arguments.items[1] : "-"};
    if (!format && target.json && strcmp(destination.path, "-") == 0)
        format = "jsonl";
    struct row_printer printer = {
        .format = format_choose(format, destination.path) == FORMAT_JSON_LINES ? ROWS_JSON_LINES : ROWS_CSV,
        .guard = raw ? GUARD_NOTHING : GUARD_REVERSIBLY};

    uint64_t start_ns = clock_monotonic_ns();
    struct opened_table opened;
    int exit_status = opened_table_open(&opened, &target, arguments.items[0]);
    if (exit_status == EXIT_OK)
        exit_status = destination_open(&destination);
    if (exit_status == EXIT_OK && destination.draft_path)
        set_permissions(&destination);
    if (exit_status == EXIT_OK)
        exit_status = write_rows(&opened, &printer, &destination);
    destination_close(&destination);
    opened_table_close(&opened);
    if (exit_status == EXIT_OK && !destination.is_standard_output)
        print_outcome(target.json, destination.path, printer.row_count, clock_monotonic_ns() - start_ns);
    return exit_status;
}
