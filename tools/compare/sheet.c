#include "compare/sheet.h"

#include "base/memory.h"
#include "base/require.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void sheet_set_title(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sheet->title, sizeof sheet->title, format, arguments);
    va_end(arguments);
}

void sheet_add_column(struct sheet *sheet, const char *heading, enum column_kind kind)
{
    require(sheet->column_count < SHEET_COLUMNS_MAX);
    sheet->columns[sheet->column_count++] = (struct column){heading, kind};
}

struct sheet_row *sheet_add_row(struct sheet *sheet)
{
    sheet->rows = memory_need_resize(sheet->rows, (sheet->row_count + 1) * sizeof *sheet->rows);
    sheet->rows[sheet->row_count] = (struct sheet_row){0};
    return &sheet->rows[sheet->row_count++];
}

void sheet_add_cell(struct sheet_row *row, const char *format, ...)
{
    require(row->cell_count < SHEET_COLUMNS_MAX);
    struct cell *cell = &row->cells[row->cell_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell->text, sizeof cell->text, format, arguments);
    va_end(arguments);
}

void sheet_add_bar(struct sheet_row *row, const double *parts, size_t count)
{
    require(count <= BAR_PARTS);
    for (size_t i = 0; i < count; i++)
        row->bar[i] = fmin(fmax(parts[i], 0), 1);
    sheet_add_cell(row, "%s", "");
}

void sheet_free(struct sheet *sheet)
{
    free(sheet->rows);
}
