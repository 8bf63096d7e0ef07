/* The table for --create. Each column gets the first type that holds all of its values unharmed, and text
 * holds anything. */
#include "import_export/cell.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum fit {
    FITS_BOOL = 1,
    FITS_INTEGER = 2,
    FITS_DECIMAL = 4,
    FITS_FLOAT = 8,
    FITS_DATE = 16,
    FITS_TIMESTAMP = 32,
    FITS_NUMBERS = FITS_INTEGER | FITS_DECIMAL | FITS_FLOAT,
    FITS_TIMES = FITS_DATE | FITS_TIMESTAMP
};

struct evidence {
    unsigned ruled_out; /* a set of enum fit */
    uint64_t value_count, blank_count;
    size_t whole_digits_max, fraction_digits_max;
    /* Of the first value that fits no type of those before it; 0 if that is the first of all. */
    uint64_t odd_line;
};

static size_t significant_digits(const char *plain, char *digits)
{
    size_t count = 0;
    for (; *plain && *plain != 'e' && *plain != 'E'; plain++)
        if (isdigit((unsigned char)*plain) && (count > 0 || *plain != '0'))
            digits[count++] = *plain;
    digits[count] = '\0';
    return count;
}

static bool survives_as_float(const struct number *number)
{
    if (!number->has_exponent && number->whole_digits + number->fraction_digits <= DBL_DIG)
        return true;
    char digits[NUMBER_BYTES_MAX + 1], printed[NUMBER_BYTES_MAX], read_back[NUMBER_BYTES_MAX];
    size_t count = significant_digits(number->plain, digits);
    baton_value value;
    if (count == 0 || count > DBL_DECIMAL_DIG || baton_value_parse(BATON_TYPE_FLOAT64, number->plain, &value))
        return count == 0;
    snprintf(printed, sizeof printed, "%.*e", (int)count - 1, value.real);
    significant_digits(printed, read_back);
    return strcmp(digits, read_back) == 0;
}

/* 007, +4670, 12E3, 555 123 and 192.168.100.200 are codes, which a number would not give back. */
static bool looks_like_code(const struct job *job, const struct field *field, const struct number *number)
{
    const char *digits = number->plain + (*number->plain == '-');
    if (*digits == '+' || (*digits == '0' && number->whole_digits > 1))
        return true;
    if (job->dialect.format == FORMAT_JSON_LINES)
        return false;
    if (number->fraction_digits == 0 && strchr(digits, '.'))
        return true;
    if (number->has_exponent && number->fraction_digits == 0 && !strpbrk(digits, "+-"))
        return true;
    if (job->options.decimal_mark != MARK_UNKNOWN)
        return false;
    if (number->is_grouped)
        return number->fraction_digits == 0 &&
               (strpbrk(field->text, " '") || (number->mark != MARK_UNKNOWN && number->whole_digits > 6));
    return job->dialect.delimiter == ',' && strchr(field->text, ',');
}

static unsigned fits_of_number(struct job *job, size_t column, const struct field *field,
                               struct evidence *evidence)
{
    struct number number;
    enum number_verdict verdict = cell_read_number(job, column, field, &number);
    /* If all others are numbers too, the check asks how this one is meant. */
    if (verdict == NUMBER_AMBIGUOUS)
        return FITS_NUMBERS;
    if (verdict == NUMBER_INVALID || looks_like_code(job, field, &number))
        return 0;
    bool is_negative_zero = *number.plain == '-' && !strpbrk(number.plain, "123456789");
    bool is_exact = !number.has_exponent && !is_negative_zero;
    bool is_whole = !number.has_exponent && number.fraction_digits == 0;
    evidence->whole_digits_max = MAX(evidence->whole_digits_max, number.whole_digits);
    evidence->fraction_digits_max = MAX(evidence->fraction_digits_max, number.fraction_digits);
    baton_value value;
    bool is_int64 = is_exact && is_whole &&
                    (number.whole_digits <= BATON_DECIMAL_DIGITS_MAX ||
                     (!baton_value_parse(BATON_TYPE_INT64, number.plain, &value) &&
                      (value.kind == BATON_KIND_INT || value.natural <= INT64_MAX)));
    bool is_float = !(evidence->ruled_out & FITS_FLOAT) &&
                    (is_whole ? number.whole_digits <= DBL_DIG : survives_as_float(&number));
    return (is_int64 ? FITS_INTEGER : 0) | (is_exact ? FITS_DECIMAL : 0) | (is_float ? FITS_FLOAT : 0);
}

/* Quotes that nothing called for, in a file that does not quote everything, say that this is text. */
static bool is_marked_as_text(const struct job *job, const struct field *field)
{
    return field->form == FIELD_QUOTED && !job->is_heading_quoted &&
           (job->dialect.format == FORMAT_JSON_LINES || !strchr(field->text, job->dialect.delimiter));
}

static unsigned fits_of(struct job *job, size_t column, const struct field *field, struct evidence *evidence)
{
    static const char *const NON_NUMBERS[] = {"nan", "NaN", "inf", "-inf", "Infinity", "-Infinity"};
    bool is_text = is_marked_as_text(job, field);
    if (strlen(field->text) != field->length || (is_text && job->dialect.format == FORMAT_CSV))
        return 0;
    unsigned open = ~evidence->ruled_out, fits = 0;
    if (!is_text && (open & FITS_NUMBERS) && (fits = fits_of_number(job, column, field, evidence)))
        return fits;
    if (!is_text && (strcasecmp(field->text, "true") == 0 || strcasecmp(field->text, "false") == 0))
        return FITS_BOOL;
    for (size_t i = 0; i < COUNT_OF(NON_NUMBERS); i++)
        if (bytes_equal(bytes_of(field->text, field->length), bytes_of_string(NON_NUMBERS[i])))
            return FITS_FLOAT;
    struct moment moment;
    if ((open & FITS_TIMES) && date_text_read(field->text, ORDER_UNKNOWN, &moment) != DATE_INVALID)
        return moment.has_time || moment.us < BATON_DATE_MIN ? FITS_TIMESTAMP : FITS_TIMES;
    return 0;
}

static void weigh(struct job *job, size_t column, struct field *field, uint64_t line,
                  struct evidence *evidence)
{
    if (!field || cell_is_missing(job, field))
        return;
    evidence->value_count++;
    if (evidence->ruled_out == ~0U)
        return;
    field_trim(field);
    if (field->length == 0)
        evidence->blank_count++;
    else
        evidence->ruled_out |= ~fits_of(job, column, field, evidence);
    if (evidence->ruled_out == ~0U && evidence->value_count > evidence->blank_count + 1)
        evidence->odd_line = line;
}

static enum baton_type type_of(const struct evidence *evidence, bool is_key)
{
    unsigned fits = evidence->value_count > evidence->blank_count ? ~evidence->ruled_out : 0;
    if (fits & FITS_BOOL)
        return BATON_TYPE_BOOL;
    if (fits & FITS_INTEGER)
        return BATON_TYPE_INT64;
    if ((fits & FITS_DECIMAL) &&
        evidence->whole_digits_max + evidence->fraction_digits_max <= BATON_DECIMAL_DIGITS_MAX)
        return BATON_TYPE_DECIMAL;
    if ((fits & FITS_FLOAT) && !is_key && evidence->whole_digits_max + evidence->fraction_digits_max > 0)
        return BATON_TYPE_FLOAT64;
    if (fits & FITS_TIMES)
        return fits & FITS_DATE ? BATON_TYPE_DATE : BATON_TYPE_TIMESTAMP;
    return BATON_TYPE_TEXT;
}

static bool mark_named(const struct job *job, const struct names *named, const char *flag, bool *is_named)
{
    for (size_t i = 0; i < named->count; i++) {
        int column = names_find_loosely(&job->columns, named->items[i].text);
        if (column < 0) {
            cli_fail(EXIT_WRONG_CALL, "%s names %s, but %s has no such column", flag, named->items[i].text,
                     job->source.name);
            return false;
        }
        is_named[column] = true;
    }
    return true;
}

static void add_column(struct job *job, size_t column, const struct evidence *evidence, bool is_key,
                       bool is_text)
{
    enum baton_type type = is_text ? BATON_TYPE_TEXT : type_of(evidence, is_key);
    uint32_t size = type == BATON_TYPE_DECIMAL
                        ? BATON_DECIMAL_SIZE(BATON_DECIMAL_DIGITS_MAX, evidence->fraction_digits_max)
                        : 0;
    if (evidence->odd_line && !is_text)
        cli_notice("column %s is text, because line %" PRIu64
                   " has another kind of value than those above it. If that "
                   "stands for no value, name it with --null",
                   job->columns.items[column].text, evidence->odd_line);
    /* That this file has no gaps says little about the next. */
    baton_table_add_column(job->opened.table, job->columns.items[column].text, type, size,
                           is_key ? BATON_COLUMN_KEY : BATON_COLUMN_NULLABLE);
}

int inference_define_table(struct job *job)
{
    struct evidence evidence[BATON_COLUMNS_MAX] = {0};
    struct rows *rows = rows_open(job, "types", !job->options.skip_bad_rows);
    while (job->bad_rows.count < job->bad_rows.complaints_max && rows_next(rows))
        for (size_t i = 0; i < job->columns.count; i++)
            weigh(job, i, rows->cells[i], rows->reader->line, &evidence[i]);
    rows_close(rows);
    if (job->bad_rows.is_file_refused || job->bad_rows.count > 0)
        return EXIT_NEGATIVE;

    bool is_key[BATON_COLUMNS_MAX] = {0}, is_text[BATON_COLUMNS_MAX] = {0};
    if (!mark_named(job, &job->options.keys, "--key", is_key) ||
        !mark_named(job, &job->options.text_columns, "--text", is_text))
        return EXIT_WRONG_CALL;
    job->opened.table = baton_table_new(job->options.table, 0);
    for (size_t i = 0; i < job->columns.count; i++)
        add_column(job, i, &evidence[i], is_key[i], is_text[i]);
    if (!job->opened.table || baton_table_column_count(job->opened.table) != job->columns.count)
        return cli_fail(EXIT_FAILED, "can't define table %s", job->options.table);
    return EXIT_OK;
}
