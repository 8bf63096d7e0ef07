#include "import_export/rows.h"

#include "base/memory.h"
#include "base/text.h"

#include <baton/wire_value.h>
#include <stdlib.h>

enum { RECORDS_PER_DRAW = 1024 };

#define NO_BREAK_SPACE "\xC2\xA0"

static size_t blank_length(const char *text)
{
    if (*text == ' ' || *text == '\t')
        return 1;
    return text[0] == NO_BREAK_SPACE[0] && text[1] == NO_BREAK_SPACE[1] ? 2 : 0;
}

static size_t indentation_of(const struct field *field)
{
    size_t at = 0;
    for (size_t length; (length = blank_length(field->text + at)) > 0;)
        at += length;
    return at;
}

bool field_is_blank(const struct field *field)
{
    return indentation_of(field) == field->length;
}

void field_trim(struct field *field)
{
    size_t indentation = indentation_of(field);
    field->text += indentation;
    field->length -= indentation;
    while (field->length > 1) {
        const char *end = field->text + field->length;
        size_t length = blank_length(end - 2) == 2 ? 2 : blank_length(end - 1);
        if (length == 0)
            break;
        field->length -= length;
    }
    field->text[field->length] = '\0';
}

static void refuse_unknown_column(struct job *job, const char *heading, const char *name, uint64_t line)
{
    struct suggestion suggestion = {.misspelt = name};
    for (size_t i = 0; i < job->columns.count; i++)
        text_consider(&suggestion, job->columns.items[i].text);
    bad_rows_refuse(&job->bad_rows, line, NULL,
                    "the table has no column \"%.100s\"%s%s%s; --ignore-unknown-columns leaves it out",
                    heading, suggestion.best ? " (did you mean " : "", suggestion.best ? suggestion.best : "",
                    suggestion.best ? "?)" : "");
}

int rows_column_named(struct job *job, const struct field *heading, size_t position, uint64_t line)
{
    if (!baton_wire_is_text(heading->text, heading->length)) {
        bad_rows_refuse(&job->bad_rows, line, NULL,
                        "the name of column %zu, \"%.100s\", is not UTF-8; " ENCODING_HINT, position + 1,
                        heading->text);
        return NO_COLUMN;
    }
    struct name name = name_of_heading(bytes_of(heading->text, heading->length), position);
    if (!job->opened.table) {
        int column = names_find(&job->columns, name.text);
        if (column < 0 && (column = names_add(&job->columns, name.text)) < 0)
            bad_rows_refuse(&job->bad_rows, line, name.text, "a table has at most %d columns",
                            BATON_COLUMNS_MAX);
        return column;
    }
    int column = names_find_loosely(&job->columns, name.text);
    if (column < 0 && job->options.ignore_unknown_columns)
        return IGNORED_COLUMN;
    if (column < 0)
        refuse_unknown_column(job, heading->text, name.text, line);
    return column;
}

struct rows *rows_open(struct job *job, const char *label, bool reports)
{
    struct rows *rows = memory_need(sizeof *rows);
    rows->job = job;
    rows->label = label;
    rows->reports = reports;
    rows->reader = reader_new(&job->source, job->dialect);
    return rows;
}

void rows_close(struct rows *rows)
{
    progress_clear(&rows->job->progress);
    for (size_t i = 0; i < COUNT_OF(rows->members); i++)
        free(rows->members[i].name);
    reader_free(rows->reader);
    free(rows);
}

/* Where the key may be "", a row of "" is a row: export writes it so. */
static bool has_only_text_keys(const baton_table *table)
{
    for (size_t i = 0; table && i < baton_table_column_count(table); i++) {
        const baton_column *column = baton_table_column(table, i);
        if ((column->flags & BATON_COLUMN_KEY) && column->type != BATON_TYPE_TEXT)
            return false;
    }
    return table;
}

static bool is_empty_row(const struct job *job, const struct reader *reader)
{
    bool has_quotes = false;
    for (size_t i = 0; i < reader->count; i++) {
        if (!field_is_blank(&reader->fields[i]))
            return false;
        has_quotes |= reader->fields[i].form == FIELD_QUOTED;
    }
    return !has_quotes || job->is_heading_quoted || job->options.create ||
           !has_only_text_keys(job->opened.table);
}

/* Where everything is in quotes, they mean nothing: "" is an empty field. */
static void forget_needless_quotes(struct reader *reader)
{
    for (size_t i = 0; i < reader->count; i++)
        if (reader->fields[i].form != FIELD_QUOTED)
            return;
    for (size_t i = 0; i < reader->count; i++)
        reader->fields[i].form = FIELD_BARE;
}

static bool place_fields(struct rows *rows)
{
    struct job *job = rows->job;
    struct reader *reader = rows->reader;
    if (is_empty_row(job, reader))
        return false;
    if (job->is_heading_quoted)
        forget_needless_quotes(reader);
    if (reader->count < job->field_count) {
        if (rows->reports)
            bad_rows_add(&job->bad_rows, reader->line, NULL,
                         "the row has only %zu of the heading's %zu fields", reader->count, job->field_count);
        return false;
    }
    for (size_t i = 0; i < reader->count; i++) {
        int column = job->column_of_field[i];
        bool is_stray = column == NO_COLUMN || (column < 0 && i >= job->field_count);
        if (column >= 0) {
            rows->cells[column] = &reader->fields[i];
        } else if (is_stray && !field_is_blank(&reader->fields[i])) {
            if (rows->reports)
                bad_rows_add(&job->bad_rows, reader->line, NULL, "field %zu, \"%.60s\", has no heading; %s",
                             i + 1, reader->fields[i].text,
                             i < job->field_count ? "--ignore-unknown-columns leaves it out"
                                                  : "a value with the delimiter in it needs double quotes");
            return false;
        }
    }
    return true;
}

static bool place_members(struct rows *rows)
{
    struct job *job = rows->job;
    struct reader *reader = rows->reader;
    for (size_t i = 0; i < job->columns.count; i++)
        rows->cells[i] = NULL;
    for (size_t i = 0; i < reader->count / 2; i++) {
        struct member *member = &rows->members[i];
        const struct field *name = &reader->fields[2 * i];
        if (!member->name || strcmp(member->name, name->text) != 0) {
            free(member->name);
            *member =
                (struct member){text_format("%s", name->text), rows_column_named(job, name, i, reader->line)};
        }
        if (member->column == NO_COLUMN)
            return false;
        if (member->column == IGNORED_COLUMN)
            continue;
        if (rows->cells[member->column]) {
            if (rows->reports)
                bad_rows_add(&job->bad_rows, reader->line, job->columns.items[member->column].text,
                             "the object has two values for it");
            return false;
        }
        rows->cells[member->column] = &reader->fields[2 * i + 1];
    }
    return true;
}

static void draw_progress(struct rows *rows)
{
    struct job *job = rows->job;
    if (job->source.size)
        progress_draw(&job->progress, rows->label, (double)rows->reader->offset / (double)job->source.size,
                      NULL);
    else
        progress_draw_count(&job->progress, rows->label, rows->record_count, "rows");
}

bool rows_next(struct rows *rows)
{
    struct job *job = rows->job;
    struct reader *reader = rows->reader;
    while (!job->bad_rows.is_file_refused && reader_next(reader)) {
        if (++rows->record_count % RECORDS_PER_DRAW == 0)
            draw_progress(rows);
        if (reader->is_stuck)
            return bad_rows_refuse(&job->bad_rows, reader->line, NULL, "%s", reader->fault);
        if (reader->line <= job->heading_line)
            continue;
        if (reader->fault && rows->reports)
            bad_rows_add(&job->bad_rows, reader->line, NULL, "%s", reader->fault);
        if (!reader->fault && (job->dialect.format == FORMAT_CSV ? place_fields(rows) : place_members(rows)))
            return true;
    }
    return false;
}
