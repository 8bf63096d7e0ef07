/* Finds the staged rows that the node would refuse, or that would overwrite each other: first by the primary
 * key, and then by each unique index, among the rows that are left. */
#include "base/text.h"
#include "import_export/repeats.h"
#include "import_export/row_sender.h"

#include <baton/scan.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct constraint {
    struct job *job;
    const baton_index *index; /* NULL for the primary key */
    size_t index_number;
    struct column_list columns, key_columns;
    char *column_names;
};

/* False if one is NULL, and so equals nothing. */
static bool pick(const struct column_list *columns, const baton_value *row, baton_value *values)
{
    for (size_t i = 0; i < columns->count; i++)
        if ((values[i] = row[columns->numbers[i]]).kind == BATON_KIND_NULL)
            return false;
    return true;
}

static struct fingerprint fingerprint_of(const struct column_list *columns, const baton_value *row)
{
    XXH128_hash_t chain[2] = {0};
    for (size_t i = 0; i < columns->count; i++) {
        baton_value value = row[columns->numbers[i]];
        /* To an index, -0 is 0, and all NaNs are one. */
        if (value.kind == BATON_KIND_REAL)
            value.real = isnan(value.real) ? NAN : value.real + 0.0;
        chain[1] = value.kind == BATON_KIND_BYTES ? XXH3_128bits(value.bytes, value.length)
                                                  : (XXH128_hash_t){.low64 = value.natural};
        chain[0] = XXH3_128bits(chain, sizeof chain);
    }
    return (struct fingerprint){chain[0].low64, chain[0].high64};
}

static void on_repeat(void *context, uint64_t line, uint64_t earlier_line)
{
    const struct constraint *constraint = context;
    bad_rows_add(&constraint->job->bad_rows, line, constraint->column_names,
                 "line %" PRIu64 " has the same %s%s", earlier_line,
                 constraint->index ? "value, in the unique index " : "key",
                 constraint->index ? constraint->index->name : "");
}

static void search_file(struct constraint *constraint)
{
    const struct job *job = constraint->job;
    struct repeats *repeats = repeats_new();
    struct stage_cursor cursor = {.stage = &job->stage};
    while (stage_next(&cursor)) {
        if (line_set_has(&job->bad_rows.lines, cursor.line) || line_set_has(&job->stage.kept, cursor.line))
            continue;
        baton_value row[BATON_COLUMNS_MAX], values[BATON_KEY_COLUMNS_MAX];
        stage_unpack(cursor.row, row);
        if (pick(&constraint->columns, row, values))
            repeats_add(repeats, fingerprint_of(&constraint->columns, row), cursor.line);
    }
    buffer_free(&cursor.window);
    repeats_end(repeats, on_repeat, constraint);
}

static int look_up(void *context, const baton_value *row, baton_callback *callback, void *callback_context)
{
    const struct constraint *constraint = context;
    const struct opened_table *opened = &constraint->job->opened;
    baton_value values[BATON_KEY_COLUMNS_MAX];
    if (!pick(&constraint->columns, row, values))
        return BATON_NO_SUCH_ROW;
    if (constraint->index)
        return baton_row_read_unique(opened->connection, NULL, opened->table, constraint->index_number,
                                     values, BATON_COMMITTED, callback, callback_context);
    return baton_row_read_columns(opened->connection, NULL, opened->table, values,
                                  constraint->columns.numbers, 1, BATON_COMMITTED, callback,
                                  callback_context);
}

static void take_existing_key(const struct constraint *constraint, uint64_t line)
{
    struct job *job = constraint->job;
    if (job->options.existing == EXISTING_KEEP) {
        line_set_add(&job->stage.kept, line);
        job->kept_count++;
        return;
    }
    bad_rows_add(&job->bad_rows, line, constraint->column_names,
                 "the table has this key already; choose --existing keep or --existing replace");
}

static int take_found(void *context, uint64_t line, struct bytes staged_row, const baton_result *result)
{
    const struct constraint *constraint = context;
    if (result->status != BATON_OK)
        return result->status == BATON_NO_SUCH_ROW ? BATON_OK : result->status;
    if (!constraint->index) {
        take_existing_key(constraint, line);
        return BATON_OK;
    }
    baton_value row[BATON_COLUMNS_MAX], found[BATON_COLUMNS_MAX];
    int status = baton_row_unpack_whole(constraint->job->opened.table, result, found);
    if (status != BATON_OK)
        return status;
    stage_unpack(staged_row, row);
    struct fingerprint own = fingerprint_of(&constraint->key_columns, row),
                       other = fingerprint_of(&constraint->key_columns, found);
    if (own.low != other.low || own.high != other.high)
        bad_rows_add(&constraint->job->bad_rows, line, constraint->column_names,
                     "another row of the table has the same value, in the unique index %s",
                     constraint->index->name);
    return BATON_OK;
}

static int search_table(struct constraint *constraint)
{
    struct row_sender_plan plan = {"compare", look_up, take_found, constraint, NULL};
    struct row_sender_outcome outcome = row_sender_run(constraint->job, &plan);
    return outcome.status == BATON_OK ? EXIT_OK : cli_fail(EXIT_FAILED, "%s", outcome.failure.message);
}

static int search(struct constraint *constraint, bool asks_table)
{
    struct buffer names = {0};
    for (size_t i = 0; i < constraint->columns.count; i++)
        buffer_printf(&names, "%s%s", i ? "," : "",
                      constraint->job->columns.items[constraint->columns.numbers[i]].text);
    constraint->column_names = text_format("%.*s", (int)names.length, names.data);
    buffer_free(&names);
    search_file(constraint);
    int exit_status = asks_table ? search_table(constraint) : EXIT_OK;
    free(constraint->column_names);
    return exit_status;
}

/* A user who may not scan gets each row looked up. */
static bool may_have_rows(const struct opened_table *opened)
{
    baton_scan *scan = baton_scan_new(opened->connection, opened->table, NULL);
    baton_scan_limit(scan, 1);
    baton_value row[BATON_COLUMNS_MAX];
    int status = baton_scan_next(scan, row);
    baton_scan_close(scan);
    return status != BATON_NO_SUCH_ROW;
}

int clashes_find(struct job *job)
{
    const baton_table *table = job->opened.table;
    bool has_rows = !job->options.create && may_have_rows(&job->opened);
    struct constraint constraint = {.job = job};
    column_list_add_flagged(&constraint.key_columns, table, BATON_COLUMN_KEY, BATON_COLUMN_KEY);
    constraint.columns = constraint.key_columns;
    int exit_status = search(&constraint, has_rows && job->options.existing != EXISTING_REPLACE);
    for (size_t i = 0; exit_status == EXIT_OK && i < baton_table_index_count(table); i++) {
        constraint.index = baton_table_index(table, i);
        constraint.index_number = i;
        if (!(constraint.index->flags & BATON_INDEX_UNIQUE))
            continue;
        column_list_of_index(&constraint.columns, table, constraint.index->name, true);
        exit_status = search(&constraint, has_rows);
    }
    return exit_status;
}
