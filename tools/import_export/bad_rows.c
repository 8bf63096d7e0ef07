#include "import_export/bad_rows.h"

#include "base/memory.h"
#include "base/text.h"
#include "common/cli.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

bool line_set_has(const struct line_set *set, uint64_t line)
{
    return line / CHAR_BIT < set->bits.length && (set->bits.data[line / CHAR_BIT] >> (line % CHAR_BIT) & 1);
}

void line_set_add(struct line_set *set, uint64_t line)
{
    while (set->bits.length <= line / CHAR_BIT)
        buffer_append_needed(&set->bits, bytes_of("", 1));
    set->bits.data[line / CHAR_BIT] |= (uint8_t)(1 << (line % CHAR_BIT));
}

__attribute__((format(printf, 3, 0))) static struct complaint
complaint_of(uint64_t line, const char *column, const char *format, va_list arguments)
{
    char *message = text_format_list(format, arguments);
    struct complaint complaint = {line, column ? text_format("%s", column) : NULL, text_printable(message)};
    free(message);
    return complaint;
}

static void free_complaint(struct complaint *complaint)
{
    free(complaint->column);
    free(complaint->message);
}

bool bad_rows_add(struct bad_rows *bad, uint64_t line, const char *column, const char *format, ...)
{
    if (line_set_has(&bad->lines, line))
        return false;
    line_set_add(&bad->lines, line);
    bad->count++;

    size_t place = bad->complaint_count;
    while (place > 0 && bad->complaints[place - 1].line > line)
        place--;
    if (place == bad->complaints_max)
        return false;
    if (!bad->complaints)
        bad->complaints = memory_need(bad->complaints_max * sizeof *bad->complaints);
    if (bad->complaint_count == bad->complaints_max)
        free_complaint(&bad->complaints[--bad->complaint_count]);
    memmove(&bad->complaints[place + 1], &bad->complaints[place],
            (bad->complaint_count++ - place) * sizeof *bad->complaints);
    va_list arguments;
    va_start(arguments, format);
    bad->complaints[place] = complaint_of(line, column, format, arguments);
    va_end(arguments);
    return false;
}

bool bad_rows_refuse(struct bad_rows *bad, uint64_t line, const char *column, const char *format, ...)
{
    if (bad->is_file_refused)
        return false;
    bad->is_file_refused = true;
    va_list arguments;
    va_start(arguments, format);
    bad->refusal = complaint_of(line, column, format, arguments);
    va_end(arguments);
    return false;
}

static void print_complaint(const struct complaint *complaint, const char *file_name)
{
    cli_notice("%s, line %" PRIu64 "%s%s: %s", file_name, complaint->line,
               complaint->column ? ", column " : "", complaint->column ? complaint->column : "",
               complaint->message);
}

void bad_rows_print(const struct bad_rows *bad, const char *file_name)
{
    for (size_t i = 0; i < bad->complaint_count; i++)
        print_complaint(&bad->complaints[i], file_name);
    if (bad->count > bad->complaint_count)
        cli_notice("and %" PRIu64 " more; --show-bad-rows N lists N of them",
                   bad->count - bad->complaint_count);
    if (bad->is_file_refused)
        print_complaint(&bad->refusal, file_name);
}

static json_t *complaint_to_json(const struct complaint *complaint)
{
    return json_pack("{sI ss? ss}", "line", (json_int_t)complaint->line, "column", complaint->column,
                     "message", complaint->message);
}

json_t *bad_rows_to_json(const struct bad_rows *bad)
{
    json_t *list = json_array();
    for (size_t i = 0; i < bad->complaint_count; i++)
        json_array_append_new(list, complaint_to_json(&bad->complaints[i]));
    if (bad->is_file_refused)
        json_array_append_new(list, complaint_to_json(&bad->refusal));
    return list;
}

void bad_rows_free(struct bad_rows *bad)
{
    for (size_t i = 0; i < bad->complaint_count; i++)
        free_complaint(&bad->complaints[i]);
    free_complaint(&bad->refusal);
    free(bad->complaints);
    buffer_free(&bad->lines.bits);
}
