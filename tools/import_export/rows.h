/* A pass over the file's rows, with each field under its column. The main thread only. */
#pragma once

#include "import_export/job.h"

struct rows {
    struct reader *reader;                  /* has the row's line */
    struct field *cells[BATON_COLUMNS_MAX]; /* NULL for a column that the row lacks */

    struct job *job;
    const char *label;
    bool reports;
    uint64_t record_count;
    /* The member that stood at each place of an earlier JSON line, since most lines are alike. */
    struct member {
        char *name;
        int column;
    } members[READER_FIELDS_MAX / 2];
};

/* `label` is for the progress bar. Malformed rows are passed over, and with `reports` they count as bad. */
struct rows *rows_open(struct job *job, const char *label, bool reports);
/* False at the end, and once the file is refused. */
bool rows_next(struct rows *rows);
void rows_close(struct rows *rows);

/* The column for a heading or a member's name, which --create adds if it is new. IGNORED_COLUMN, or NO_COLUMN
 * after it has refused the file. */
int rows_column_named(struct job *job, const struct field *heading, size_t position, uint64_t line);

bool field_is_blank(const struct field *field);
/* Takes off the blanks around it, no-break spaces too. */
void field_trim(struct field *field);
