/* A table of short ASCII cells, which the terminal report and the HTML report each draw in their own way.
 * Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SHEET_COLUMNS_MAX = 12, BAR_PARTS = 3 };

enum column_kind { COLUMN_TEXT, COLUMN_NUMBER, COLUMN_BAR };

struct column {
    const char *heading;
    enum column_kind kind;
};

struct cell {
    char text[32];
};

struct sheet_row {
    struct cell cells[SHEET_COLUMNS_MAX];
    size_t cell_count;
    double bar[BAR_PARTS]; /* shares of the bar column's width, stacked */
    bool is_recommended;
};

/* One with no rows has nothing to show. */
struct sheet {
    char title[96];
    const char *note; /* under the table, or NULL */
    struct column columns[SHEET_COLUMNS_MAX];
    size_t column_count;
    struct sheet_row *rows;
    size_t row_count;
};

__attribute__((format(printf, 2, 3))) void sheet_set_title(struct sheet *sheet, const char *format, ...);
void sheet_add_column(struct sheet *sheet, const char *heading, enum column_kind kind);

/* Valid until the next row is added. */
struct sheet_row *sheet_add_row(struct sheet *sheet);

/* Fills the row's next column. */
__attribute__((format(printf, 2, 3))) void sheet_add_cell(struct sheet_row *row, const char *format, ...);
void sheet_add_bar(struct sheet_row *row, const double *parts, size_t count);

void sheet_free(struct sheet *sheet);
