/* Reads each row as the table would hold it, and stages the good ones. */
#include "import_export/cell.h"

#include <limits.h>

static bool is_within_limits(struct job *job, const struct cell_rule *rules, const baton_value *values,
                             size_t count, uint64_t line)
{
    size_t key_bytes = 0, other_bytes = 0, nullable_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = rules[i].slot.width + (rules[i].slot.varies ? values[i].length : 0);
        *(rules[i].column->flags & BATON_COLUMN_KEY ? &key_bytes : &other_bytes) += bytes;
        nullable_count += rules[i].slot.null_bit != BATON_WIRE_NOWHERE;
    }
    if (key_bytes > BATON_KEY_BYTES_MAX)
        return bad_rows_add(&job->bad_rows, line, NULL, "the primary key is longer than 64 KiB");
    return other_bytes + howmany(nullable_count, CHAR_BIT) <= BATON_VALUE_BYTES_MAX ||
           bad_rows_add(&job->bad_rows, line, NULL, "the row is longer than 64 MiB");
}

int check_rows(struct job *job)
{
    struct cell_rule rules[BATON_COLUMNS_MAX];
    baton_value values[BATON_COLUMNS_MAX];
    size_t count = job->columns.count;
    for (size_t i = 0; i < count; i++)
        rules[i] = cell_rule_of(job->opened.table, i);

    const struct bad_rows *bad = &job->bad_rows;
    bool goes_on = true;
    struct rows *rows = rows_open(job, "check", true);
    while ((goes_on = job->options.skip_bad_rows || bad->count < bad->complaints_max) && rows_next(rows)) {
        uint64_t line = rows->reader->line;
        size_t i = 0;
        while (i < count && cell_read(job, &rules[i], line, rows->cells[i], &values[i]))
            i++;
        if (i == count && is_within_limits(job, rules, values, count, line))
            stage_add(&job->stage, line, values, count);
    }
    rows_close(rows);
    return goes_on && !bad->is_file_refused ? EXIT_OK : EXIT_NEGATIVE;
}
