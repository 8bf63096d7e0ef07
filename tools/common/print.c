#include "common/print.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <wchar.h>

static char *escaped_copy(struct bytes bytes)
{
    char *escaped = memory_need(TEXT_ESCAPED_SIZE(bytes.length));
    text_escape(escaped, bytes);
    return escaped;
}

void print_escaped(FILE *stream, struct bytes bytes)
{
    char *escaped = escaped_copy(bytes);
    fputs(escaped, stream);
    free(escaped);
}

size_t print_escaped_width(struct bytes bytes)
{
    char *escaped = escaped_copy(bytes);
    size_t columns = 0;
    for (const char *next = escaped; *next;) {
        wchar_t character = L'?';
        int length = (int)mbrtowc(&character, next, strnlen(next, MB_CUR_MAX), &(mbstate_t){0});
        int width = wcwidth(character);
        columns += width < 0 ? 1 : (size_t)width;
        next += MAX(length, 1);
    }
    free(escaped);
    return columns;
}

static json_t *base64_of(struct bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = memory_need(bytes.length / 3 * 4 + 5);
    char *next = text;
    for (size_t at = 0; at < bytes.length; at += 3) {
        size_t taken = MIN(bytes.length - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < taken; i++)
            group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *next++ = i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
    json_t *string = json_string(text);
    free(text);
    return string;
}

json_t *print_bytes_to_json(struct bytes bytes)
{
    json_t *string = json_stringn(bytes.length ? (const char *)bytes.data : "", bytes.length);
    return string ? string : json_pack("{so}", "base64", base64_of(bytes));
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(value);
}

/* Three significant digits, in the largest of the units that leaves a whole part. Each is 1000 of the last.
 */
static struct quantity scaled(double value, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
        value /= 1000;
    int decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f%s", unit == 0 && value == round(value) ? 0 : decimals,
             value, units[unit]);
    return quantity;
}

struct quantity quantity_count(double count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P"};
    return scaled(count, units, COUNT_OF(units));
}

struct quantity quantity_bytes(double bytes)
{
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.23s",
             units_describe_bytes((uint64_t)fmax(bytes, 0)).text);
    return quantity;
}

struct quantity quantity_duration(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    if (!(ns >= 60e9))
        return scaled(ns, units, COUNT_OF(units));

    unsigned seconds = (unsigned)fmin(ns / 1e9, UINT32_MAX);
    unsigned minutes = seconds / 60;
    unsigned hours = minutes / 60;
    struct quantity quantity;
    if (hours == 0)
        snprintf(quantity.text, sizeof quantity.text, "%um%02us", minutes, seconds % 60);
    else if (hours < 48)
        snprintf(quantity.text, sizeof quantity.text, "%uh%02um", hours, minutes % 60);
    else
        snprintf(quantity.text, sizeof quantity.text, "%ud%02uh", hours / 24, hours % 24);
    return quantity;
}
