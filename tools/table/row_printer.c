#include "table/row_printer.h"

#include "common/cli.h"
#include "common/print.h"
#include "common/terminal.h"
#include "table/value_text.h"

#include <baton/wire_value.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { HELD_BYTES_MAX = 1 << 20, PADDED_WIDTH_MAX = 60 };

enum row_format row_printer_format(bool json, bool csv)
{
    if (json && csv)
        exit(cli_fail(EXIT_WRONG_CALL, "give --json or --csv, not both"));
    return json ? ROWS_JSON : csv ? ROWS_CSV : ROWS_ALIGNED;
}

static void exit_if_failed(const struct buffer *buffer)
{
    if (buffer->failed)
        exit(cli_fail(EXIT_FAILED, "out of memory"));
}

/* Valid until the next call. */
static struct bytes text_of(struct row_printer *printer, size_t column, baton_value value)
{
    buffer_clear(&printer->cell);
    value_text_write(&printer->cell, printer->columns[column]->type, value);
    exit_if_failed(&printer->cell);
    return buffer_bytes(&printer->cell);
}

/* Numbers stand to the right. */
static void print_padded(const struct row_printer *printer, size_t column, struct bytes text)
{
    bool is_last = column + 1 == printer->column_count,
         is_right = baton_type_is_number(printer->columns[column]->type);
    int padding = (int)(printer->widths[column] - MIN(print_escaped_width(text), printer->widths[column]));
    printf("%*s", is_right ? padding : 0, "");
    print_escaped(stdout, text);
    printf("%*s%s", is_right || is_last ? 0 : padding, "", is_last ? "\n" : "  ");
}

static void widen(struct row_printer *printer, size_t column, struct bytes text)
{
    printer->widths[column] = MAX(printer->widths[column], MIN(print_escaped_width(text), PADDED_WIDTH_MAX));
}

static void print_held(struct row_printer *printer)
{
    fputs(terminal_style(stdout, STYLE_BOLD), stdout);
    for (size_t i = 0; i < printer->column_count; i++) {
        widen(printer, i, bytes_of_string(printer->columns[i]->name));
        print_padded(printer, i, bytes_of_string(printer->columns[i]->name));
    }
    fputs(terminal_style(stdout, STYLE_RESET), stdout);
    printer->has_heading = true;

    for (size_t at = 0, i = 0; at < printer->held.length; i = (i + 1) % printer->column_count) {
        baton_value value;
        at += baton_wire_value_read(printer->held.data + at, printer->held.length - at, &value);
        print_padded(printer, i, text_of(printer, i, value));
    }
}

static void add_aligned(struct row_printer *printer, size_t column, baton_value value)
{
    if (printer->has_heading) {
        print_padded(printer, column, text_of(printer, column, value));
        return;
    }
    widen(printer, column, text_of(printer, column, value));
    uint8_t *room = buffer_reserve(&printer->held, baton_wire_value_length(value));
    exit_if_failed(&printer->held);
    printer->held.length += (size_t)(baton_wire_value_write(room, value) - room);
}

static void print_csv_heading(const struct row_printer *printer)
{
    for (size_t i = 0; i < printer->column_count; i++)
        fprintf(printer->stream, "%s%c", printer->columns[i]->name,
                i + 1 < printer->column_count ? ',' : '\n');
}

bool row_printer_hides_formula(struct bytes text)
{
    size_t at = 0;
    while (at < text.length && text.data[at] == '\'')
        at++;
    return at < text.length && text.data[at] && strchr("=+-@\t\r", text.data[at]);
}

static bool needs_guard(enum row_guard guard, struct bytes text)
{
    return guard != GUARD_NOTHING && row_printer_hides_formula(text) &&
           (guard == GUARD_REVERSIBLY || text.data[0] != '\'');
}

/* Text is always quoted, which tells an empty one from NULL. An apostrophe keeps a spreadsheet from running
 * it. */
static void print_csv_text(const struct row_printer *printer, struct bytes text)
{
    fputs(needs_guard(printer->guard, text) ? "\"'" : "\"", printer->stream);
    while (text.length > 0) {
        const uint8_t *quote = memchr(text.data, '"', text.length);
        size_t length = quote ? (size_t)(quote - text.data) + 1 : text.length;
        if (printer->is_terminal)
            print_escaped(printer->stream, bytes_of(text.data, length));
        else
            fwrite(text.data, 1, length, printer->stream);
        fputs(quote ? "\"" : "", printer->stream);
        text = bytes_of(text.data + length, text.length - length);
    }
    putc('"', printer->stream);
}

static void add_csv(struct row_printer *printer, size_t column, baton_value value)
{
    struct bytes text = text_of(printer, column, value);
    if (value.kind == BATON_KIND_BYTES && printer->columns[column]->type == BATON_TYPE_TEXT)
        print_csv_text(printer, text);
    else if (value.kind != BATON_KIND_NULL)
        fwrite(text.data, 1, text.length, printer->stream);
    putc(column + 1 < printer->column_count ? ',' : '\n', printer->stream);
}

/* Numbers don't go through Jansson, which has none above INT64_MAX. */
static void add_json(struct row_printer *printer, size_t column, baton_value value)
{
    struct bytes text = text_of(printer, column, value);
    fprintf(printer->stream, "%s\"%s\": ", column ? ", " : "{", printer->columns[column]->name);
    if (value.kind == BATON_KIND_NULL) {
        fputs("null", printer->stream);
    } else if (baton_type_is_number(printer->columns[column]->type) &&
               (value.kind != BATON_KIND_REAL || isfinite(value.real))) {
        fwrite(text.data, 1, text.length, printer->stream);
    } else {
        json_t *string = print_bytes_to_json(text);
        json_dumpf(string, printer->stream, JSON_ENCODE_ANY | (printer->is_terminal ? JSON_ENSURE_ASCII : 0));
        json_decref(string);
    }
    fputs(column + 1 < printer->column_count ? "" : "}", printer->stream);
}

static void begin_once(struct row_printer *printer)
{
    if (printer->row_count > 0)
        return;
    if (!printer->stream)
        printer->stream = stdout;
    printer->is_terminal = isatty(fileno(printer->stream));
}

void row_printer_add(struct row_printer *printer, const baton_value *values)
{
    begin_once(printer);
    if (printer->format == ROWS_JSON)
        fputs(printer->row_count ? ",\n  " : "{\"rows\": [\n  ", printer->stream);
    else if (printer->format == ROWS_JSON_ONE)
        fputs("{\"found\": true, \"row\": ", printer->stream);
    else if (printer->format == ROWS_CSV && printer->row_count == 0)
        print_csv_heading(printer);
    for (size_t i = 0; i < printer->column_count; i++) {
        if (printer->format == ROWS_ALIGNED)
            add_aligned(printer, i, values[i]);
        else if (printer->format == ROWS_CSV)
            add_csv(printer, i, values[i]);
        else
            add_json(printer, i, values[i]);
    }
    if (printer->format == ROWS_JSON_LINES)
        putc('\n', printer->stream);
    printer->row_count++;
    if (!printer->has_heading && printer->held.length > HELD_BYTES_MAX)
        print_held(printer);
}

void row_printer_end(struct row_printer *printer)
{
    begin_once(printer);
    if (printer->format == ROWS_ALIGNED && !printer->has_heading)
        print_held(printer);
    else if (printer->format == ROWS_CSV && printer->row_count == 0)
        print_csv_heading(printer);
    else if (printer->format == ROWS_JSON)
        fputs(printer->row_count ? "\n]}\n" : "{\"rows\": []}\n", printer->stream);
    else if (printer->format == ROWS_JSON_ONE)
        fputs("}\n", printer->stream);
    buffer_free(&printer->cell);
    buffer_free(&printer->held);
}

int row_printer_add_all(struct row_printer *printer, baton_scan *scan)
{
    baton_value values[BATON_COLUMNS_MAX];
    int status = BATON_OK;
    while (!ferror(stdout) && (status = baton_scan_next(scan, values)) == BATON_OK)
        row_printer_add(printer, values);
    status = status == BATON_NO_SUCH_ROW ? BATON_OK : status;
    if (status == BATON_OK || printer->row_count > 0)
        row_printer_end(printer);
    return status;
}
