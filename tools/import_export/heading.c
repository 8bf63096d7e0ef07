/* Finds a file's format, delimiter and heading. The heading is the record near the top that names the most
 * columns, and the delimiter is the one under which it does. With --create, the columns to look for are those
 * of --key. */
#include "base/text.h"
#include "import_export/job.h"
#include "import_export/rows.h"

#include <baton/wire_value.h>
#include <inttypes.h>
#include <stdlib.h>

enum { RECORDS_SEARCHED = 100 };

struct candidate {
    char delimiter;
    uint64_t line;
    size_t matches, width;
};

static struct name name_of_field(const struct reader *reader, size_t i)
{
    return name_of_heading(bytes_of(reader->fields[i].text, reader->fields[i].length), i);
}

static struct candidate rate(const struct reader *reader, const struct names *wanted)
{
    struct candidate candidate = {.delimiter = reader->dialect.delimiter, .line = reader->line};
    bool is_named[BATON_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < reader->count; i++) {
        if (field_is_blank(&reader->fields[i]))
            continue;
        candidate.width++;
        int column = names_find_loosely(wanted, name_of_field(reader, i).text);
        if (column >= 0) {
            candidate.matches += !is_named[column];
            is_named[column] = true;
        }
    }
    return candidate;
}

/* A title may be a column's name, but it stands alone in its line. */
static bool is_better(struct candidate candidate, struct candidate best)
{
    if (candidate.matches != best.matches)
        return candidate.matches > best.matches;
    return candidate.width > best.width && (best.width <= 1 || candidate.line == best.line);
}

static void search(struct job *job, char delimiter, struct candidate *best)
{
    const struct names *wanted = job->options.create ? &job->options.keys : &job->columns;
    struct reader *reader = reader_new(&job->source, (struct dialect){FORMAT_CSV, delimiter, true});
    reader->record_bytes_max = MIB;
    for (size_t i = 0; i < RECORDS_SEARCHED && reader_next(reader); i++) {
        struct candidate candidate = rate(reader, wanted);
        if (!reader->fault && is_better(candidate, *best))
            *best = candidate;
        if (candidate.matches == wanted->count && (candidate.width > 1 || !job->options.create))
            break;
    }
    reader_free(reader);
}

/* The caller frees it. */
static struct reader *read_heading(struct job *job, bool is_padded)
{
    struct reader *reader =
        reader_new(&job->source, (struct dialect){FORMAT_CSV, job->dialect.delimiter, is_padded});
    while (reader_next(reader) && reader->line < job->heading_line)
        continue;
    return reader;
}

/* As in `id, name, age`. Else blanks are part of the text. */
static bool is_padded(struct job *job)
{
    struct reader *reader = read_heading(job, false);
    size_t padded_count = 0, count = 0;
    for (size_t i = 1; i < reader->count; i++) {
        const struct field *field = &reader->fields[i], *before = field - 1;
        count += !field_is_blank(field);
        padded_count +=
            !field_is_blank(field) &&
            (field->text[0] == ' ' || (before->length && before->text[before->length - 1] == ' '));
    }
    bool result = reader->fault || (count > 0 && padded_count == count);
    reader_free(reader);
    return result;
}

static bool map_fields(struct job *job, const struct reader *reader)
{
    bool is_taken[BATON_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < READER_FIELDS_MAX; i++) {
        job->column_of_field[i] = job->options.ignore_unknown_columns ? IGNORED_COLUMN : NO_COLUMN;
        if (i >= reader->count || field_is_blank(&reader->fields[i]))
            continue;
        job->field_count = i + 1;
        int column = job->column_of_field[i] = rows_column_named(job, &reader->fields[i], i, reader->line);
        if (column == NO_COLUMN)
            return false;
        if (column >= 0 && is_taken[column])
            return bad_rows_refuse(&job->bad_rows, reader->line, NULL,
                                   "two headings stand for column %s; rename one",
                                   job->columns.items[column].text);
        if (column >= 0)
            is_taken[column] = true;
    }
    for (size_t i = 0; !job->options.create && i < job->columns.count; i++) {
        const baton_column *column = baton_table_column(job->opened.table, i);
        if (!is_taken[i] && !(column->flags & BATON_COLUMN_NULLABLE) &&
            column->default_value.kind == BATON_KIND_NULL)
            return bad_rows_refuse(&job->bad_rows, reader->line, column->name,
                                   "the heading lacks this column, which can't be NULL and has no default");
    }
    return true;
}

static int explain_missing_heading(struct job *job, struct bytes start)
{
    const char *name = job->source.name;
    if (start.length >= 4 && (memcmp(start.data, "PK\3\4", 4) == 0 || memcmp(start.data, "\xD0\xCF", 2) == 0))
        return cli_fail(EXIT_NEGATIVE, "%s is a workbook or an archive; save it as CSV", name);
    if (start.length >= 2 && memcmp(start.data, "\x1F\x8B", 2) == 0)
        return cli_fail(EXIT_NEGATIVE, "%s is compressed; pipe it through zcat, and give - as FILE", name);
    if (memchr(start.data, '\0', start.length))
        return cli_fail(EXIT_NEGATIVE,
                        "%s, line 1: this is not UTF-8; name its encoding, as in --encoding utf-16le", name);
    const struct names *wanted = job->options.create ? &job->options.keys : &job->columns;
    return cli_fail(
        EXIT_NEGATIVE,
        "%s has no heading: none of its first %d rows names %s, such as %s. If neither , ; | nor a "
        "tab stands between its fields, give --delimiter",
        name, RECORDS_SEARCHED, job->options.create ? "a column of --key" : "a column of the table",
        wanted->items[0].text);
}

static int find_in_csv(struct job *job, const char *start, size_t length)
{
    char given[2] = {job->options.delimiter};
    const char *hint = start + (*start == '"');
    bool has_hint = text_is(hint, strlen("sep="), "sep=") && hint[4] && strchr("\"\r\n", hint[5]);
    if (!*given && has_hint)
        *given = hint[4];
    struct candidate best = {0};
    for (const char *delimiter = *given ? given : ",;\t|"; *delimiter; delimiter++)
        search(job, *delimiter, &best);
    if (best.matches == 0)
        return explain_missing_heading(job, bytes_of(start, length));

    job->heading_line = best.line;
    job->dialect.delimiter = best.delimiter;
    job->dialect.is_padded = is_padded(job);
    if (best.line > 1U + has_hint)
        cli_notice("the heading is in line %" PRIu64 "; what stands above it is left out", best.line);
    struct reader *reader = read_heading(job, true);
    job->is_heading_quoted = reader->fields[0].form == FIELD_QUOTED;
    bool is_valid = map_fields(job, reader);
    reader_free(reader);
    return is_valid ? EXIT_OK : EXIT_NEGATIVE;
}

static bool looks_like_json(const char *start)
{
    const char *first = start + strspn(start, " \t\r\n");
    const char *second = *first ? first + 1 + strspn(first + 1, " \t\r\n") : first;
    return (*first == '{' && *second == '"') || (*first == '[' && *second == '{');
}

int heading_find(struct job *job)
{
    for (size_t i = 0; job->opened.table && i < baton_table_column_count(job->opened.table); i++)
        names_add(&job->columns, baton_table_column(job->opened.table, i)->name);
    char start[SOURCE_CHUNK_BYTES + 1] = "";
    size_t length = source_read(&job->source, 0, start);
    job->dialect.format = job->options.format;
    /* An empty table is exported as no JSON lines at all. */
    if (job->dialect.format == FORMAT_UNKNOWN)
        job->dialect.format = length == 0 || looks_like_json(start) ? FORMAT_JSON_LINES : FORMAT_CSV;
    if (length == 0 && job->options.create)
        return cli_fail(EXIT_NEGATIVE, "%s is empty", job->source.name);
    if (length == 0)
        cli_notice("%s is empty", job->source.name);
    return job->dialect.format == FORMAT_CSV ? find_in_csv(job, start, length) : EXIT_OK;
}
