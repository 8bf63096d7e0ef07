#include "table/where.h"

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>

static bool is_valid(const baton_table *table, const char *condition)
{
    baton_program *trial = baton_program_new();
    int status = baton_program_where(trial, table, condition);
    baton_program_free(trial);
    return status == BATON_OK;
}

/* To release 1.0.0, all after the sign was one value, even if it was empty or began with a stray quote. */
static bool is_one_odd_value(const char *value)
{
    bool has_connective = strcasestr(value, " and ") || strcasestr(value, " or ");
    return !*value ||
           (strchr("'\"`", *value) && !strpbrk(value, "=<>") && !(*value == '\'' && has_connective));
}

/* The condition with such a value in quotes, or else as it is. The caller frees it. */
static char *quote_odd_value(const baton_table *table, const char *condition)
{
    size_t sign_end = strcspn(condition, "<>=!");
    sign_end += strspn(condition + sign_end, "<>=!");
    char *value = text_trimmed(condition + sign_end, strlen(condition + sign_end));
    struct buffer quoted = {0};
    buffer_append_needed(&quoted, bytes_of(condition, sign_end));
    buffer_append_needed(&quoted, bytes_of_string("'"));
    for (const char *next = value; *next; next++)
        buffer_append_needed(&quoted, *next == '\'' ? bytes_of_string("''") : bytes_of(next, 1));
    buffer_append_needed(&quoted, bytes_of("'", sizeof "'"));

    const char *rewritten = (const char *)quoted.data;
    bool is_taken = is_one_odd_value(value) && !is_valid(table, condition) && is_valid(table, rewritten);
    if (is_taken && *value)
        cli_notice("--where: all of %.100s is taken as one value, with its quotes", value);
    char *result = text_format("%s", is_taken ? rewritten : condition);
    buffer_free(&quoted);
    free(value);
    return result;
}

bool where_apply(baton_scan *scan, const baton_table *table, struct words conditions, enum where_use use)
{
    if (conditions.count == 0)
        return true;
    baton_program *filter = baton_program_new();
    for (size_t i = 0; i < conditions.count; i++) {
        char *mended = use == WHERE_TO_READ ? quote_odd_value(table, conditions.items[i]) : NULL;
        baton_program_where(filter, table, mended ? mended : conditions.items[i]);
        free(mended);
    }
    int status = baton_program_finish(filter);
    if (status == BATON_OK)
        baton_scan_filter(scan, filter);
    else
        cli_fail(EXIT_WRONG_CALL, "--where: %s", baton_program_error(filter));
    baton_program_free(filter);
    return status == BATON_OK;
}
