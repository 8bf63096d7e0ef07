#include "import_export/cell.h"

#include <baton/wire_value.h>
#include <strings.h>

/* A longer number is saved rounded, as 1.23457E+11. */
enum { SPREADSHEET_DIGITS_MAX = 11 };

struct cell {
    struct job *job;
    size_t number;
    const baton_column *column;
    uint64_t line;
    struct field *field;
};

static bool is_null(const struct job *job, const struct field *field)
{
    const char *word = job->options.null_word;
    return field->form == FIELD_NULL ||
           (word && (field->form == FIELD_BARE || job->is_heading_quoted) &&
            bytes_equal(bytes_of(field->text, field->length), bytes_of_string(word)));
}

bool cell_is_missing(const struct job *job, const struct field *field)
{
    return is_null(job, field) || (field->length == 0 && field->form == FIELD_BARE);
}

static void survey_marks(struct job *job)
{
    job->has_surveyed_marks = true;
    struct rows *rows = rows_open(job, "numbers", false);
    while (rows_next(rows)) {
        for (size_t i = 0; i < job->columns.count; i++) {
            if (!rows->cells[i])
                continue;
            field_trim(rows->cells[i]);
            struct number number;
            if (number_text_read(rows->cells[i]->text, MARK_UNKNOWN, &number) == NUMBER_OK)
                job->marks_seen[i] |= number.mark;
        }
    }
    rows_close(rows);
}

enum number_verdict cell_read_number(struct job *job, size_t column, const struct field *field,
                                     struct number *number)
{
    bool is_json = job->dialect.format == FORMAT_JSON_LINES;
    enum decimal_mark mark = is_json && field->form == FIELD_BARE ? MARK_POINT : job->options.decimal_mark;
    enum number_verdict verdict = number_text_read(field->text, mark, number);
    if (verdict != NUMBER_AMBIGUOUS)
        return verdict;
    /* Those who write decimal commas put something else between their fields. */
    bool has_point = !number->is_grouped;
    if (has_point && (is_json || (job->dialect.delimiter == ',' && field->form == FIELD_BARE)))
        return NUMBER_OK;
    if (!job->has_surveyed_marks)
        survey_marks(job);
    unsigned seen = job->marks_seen[column];
    if (seen == MARK_POINT || seen == MARK_COMMA)
        return number_text_read(field->text, (enum decimal_mark)seen, number);
    return has_point && !seen && job->dialect.delimiter != ';' ? NUMBER_OK : NUMBER_AMBIGUOUS;
}

struct cell_rule cell_rule_of(const baton_table *table, size_t column)
{
    const baton_column *definition = baton_table_column(table, column);
    struct baton_wire_column alone = {.size = definition->size,
                                      .type = (uint8_t)definition->type,
                                      .flags = definition->flags & BATON_COLUMN_NULLABLE};
    struct cell_rule rule = {.number = column, .column = definition};
    struct baton_wire_layout layout;
    baton_wire_layout_init(&layout, &rule.slot, &alone, 1);
    return rule;
}

static bool complain(const struct cell *cell, const char *hint)
{
    static const char *const GAPS[] = {"NA", "N/A", "#N/A", "\\N", "None", "-"};
    for (size_t i = 0; i < COUNT_OF(GAPS); i++)
        if (strcasecmp(cell->field->text, GAPS[i]) == 0)
            hint = "if it stands for no value, name it with --null";
    return bad_rows_add(&cell->job->bad_rows, cell->line, cell->column->name, "\"%.60s\" is no %s; %s",
                        cell->field->text, baton_type_name(cell->column->type), hint);
}

static bool refuse(const struct cell *cell, const char *doubt)
{
    bool may_be_text = cell->job->options.create && cell->column->type != BATON_TYPE_TEXT;
    return bad_rows_refuse(&cell->job->bad_rows, cell->line, cell->column->name, "\"%.60s\" %s%s",
                           cell->field->text, doubt, may_be_text ? ". --text keeps a column as it is" : "");
}

static bool parse(const struct cell *cell, const char *text, baton_value *value)
{
    const char *hint = baton_value_parse(cell->column->type, text, value);
    return !hint || complain(cell, hint);
}

static bool read_number(const struct cell *cell, baton_value *value)
{
    struct number number;
    enum number_verdict verdict = cell_read_number(cell->job, cell->number, cell->field, &number);
    if (verdict == NUMBER_AMBIGUOUS)
        return refuse(cell, "may have thousands or decimals; name the decimal mark with --decimal point or "
                            "--decimal comma");
    enum baton_kind kind = baton_type_kind(cell->column->type);
    if (verdict == NUMBER_INVALID && strpbrk(cell->field->text, ".,") && cell->job->options.decimal_mark)
        return complain(cell, "it is no number with the mark that --decimal names");
    if (verdict == NUMBER_INVALID)
        return parse(cell, cell->field->text, value);
    if (number.has_exponent && kind != BATON_KIND_REAL) {
        size_t given_digits = number.whole_digits + number.fraction_digits;
        number_text_drop_exponent(&number);
        if (number.whole_digits > MAX(given_digits, SPREADSHEET_DIGITS_MAX))
            return complain(cell, "a spreadsheet may have cut off its last digits, so write all of them");
    }
    /* Programs that have only floats write 36 as 36.0. */
    char *point = kind == BATON_KIND_INT || kind == BATON_KIND_UINT ? strchr(number.plain, '.') : NULL;
    if (point && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    return parse(cell, number.plain, value);
}

static bool read_time(const struct cell *cell, baton_value *value)
{
    struct moment moment;
    enum date_order order = cell->job->options.date_order;
    enum date_verdict verdict = date_text_read(cell->field->text, order, &moment);
    if (verdict == DATE_AMBIGUOUS)
        return refuse(cell, "may have the day or the month first; say which with --dates dmy or --dates mdy");
    if (verdict == DATE_OK) {
        *value = baton_int(moment.us);
        return true;
    }
    if (order != ORDER_UNKNOWN && date_text_read(cell->field->text, ORDER_UNKNOWN, &moment) == DATE_OK)
        return complain(cell, "its day and month are not in the order that --dates names");
    /* A spreadsheet's count of days would pass as a moment in the first second of 1970. */
    size_t whole_length = strspn(cell->field->text, "0123456789");
    if (whole_length == strlen("46053") && whole_length == cell->field->length)
        return complain(cell,
                        "it looks like a spreadsheet's count of days, so format the column as dates; for "
                        "microseconds since 1970, put us after it");
    return parse(cell, cell->field->text, value);
}

static bool read_bytes(const struct cell *cell, baton_value *value)
{
    const struct job *job = cell->job;
    struct field *field = cell->field;
    *value = baton_bytes(field->text, field->length);
    if (cell->column->type != BATON_TYPE_TEXT)
        return strncasecmp(field->text, "0x", 2) != 0 ||
               (strlen(field->text) == field->length && !baton_value_parse_bytes(field->text, value)) ||
               complain(cell, "after 0x come pairs of hex digits");
    if (field->text[0] == '\'' && job->dialect.format == FORMAT_CSV && !job->options.raw &&
        row_printer_hides_formula(bytes_of(field->text, field->length)))
        *value = baton_bytes(field->text + 1, field->length - 1);
    return true;
}

static bool read_nothing(const struct cell *cell, baton_value *value)
{
    const baton_column *column = cell->column;
    bool is_nullable = column->flags & BATON_COLUMN_NULLABLE;
    bool is_empty = cell->field && !is_null(cell->job, cell->field);
    bool may_be_empty = (column->type == BATON_TYPE_TEXT || column->type == BATON_TYPE_BYTES) &&
                        !(column->flags & BATON_COLUMN_KEY);
    if (is_empty && !is_nullable && may_be_empty)
        *value = baton_text("");
    else
        *value = !cell->field || (is_empty && !is_nullable) ? column->default_value : baton_null();
    return is_nullable || value->kind != BATON_KIND_NULL ||
           bad_rows_add(&cell->job->bad_rows, cell->line, column->name, "it has no value, and can't be NULL");
}

static bool read_value(const struct cell *cell, enum baton_kind kind, baton_value *value)
{
    struct field *field = cell->field;
    if (!field || cell_is_missing(cell->job, field))
        return read_nothing(cell, value);
    if (kind == BATON_KIND_BYTES)
        return read_bytes(cell, value);
    field_trim(field);
    if (field->length == strlen("NULL") && strcasecmp(field->text, "NULL") == 0)
        field->form = FIELD_NULL;
    if (field->length == 0 || field->form == FIELD_NULL)
        return read_nothing(cell, value);
    if (strlen(field->text) != field->length)
        return complain(cell, "a NUL byte follows that");
    enum baton_type type = cell->column->type;
    if (type == BATON_TYPE_BOOL)
        return parse(cell, field->text, value);
    return type == BATON_TYPE_TIMESTAMP || type == BATON_TYPE_DATE ? read_time(cell, value)
                                                                   : read_number(cell, value);
}

static bool explain_misfit(const struct cell *cell, baton_value value, int status)
{
    const baton_column *column = cell->column;
    struct bad_rows *bad = &cell->job->bad_rows;
    if (value.kind == BATON_KIND_BYTES && status == BATON_TYPE_MISMATCH)
        return refuse(cell, cell->job->source.is_converted
                                ? "is not in the file's encoding; is --encoding right?"
                                : "is not UTF-8; " ENCODING_HINT);
    if (value.kind == BATON_KIND_BYTES)
        return bad_rows_add(bad, cell->line, column->name,
                            "the value has %u bytes, and the column takes %s %u", value.length,
                            column->type == BATON_TYPE_BINARY ? "exactly" : "at most",
                            column->size ? column->size : (unsigned)BATON_VALUE_BYTES_MAX);
    if (column->type == BATON_TYPE_DECIMAL)
        return bad_rows_add(bad, cell->line, column->name,
                            "\"%.60s\" has too many digits before or after the point for decimal(%u,%u)",
                            cell->field->text, BATON_DECIMAL_PRECISION(column->size),
                            BATON_DECIMAL_SCALE(column->size));
    return complain(cell, column->type == BATON_TYPE_DATE
                              ? "a date has no time of day, and lies in the years 1 to 9999"
                              : "it is out of that type's range");
}

bool cell_read(struct job *job, const struct cell_rule *rule, uint64_t line, struct field *field,
               baton_value *value)
{
    struct cell cell = {job, rule->number, rule->column, line, field};
    if (!read_value(&cell, rule->slot.kind, value))
        return false;
    int status = baton_wire_value_fit(&rule->slot, value);
    return status == BATON_OK || !field || explain_misfit(&cell, *value, status);
}
