#include "common/print.h"

#include "base/buffer.h"
#include "base/characters.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <openssl/evp.h>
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

static size_t length_of_first_line(const char *text, size_t width)
{
    if (strlen(text) <= width)
        return strlen(text);
    const char *space = memrchr(text, ' ', width + 1), *brace = memrchr(text, '}', width - 1);
    size_t length = space                      ? (size_t)(space - text)
                    : brace && brace[1] == ',' ? (size_t)(brace - text) + 2
                                               : width;
    while ((text[length] & 0xC0) == 0x80) /* inside a UTF-8 character */
        length--;
    return length;
}

void print_wrapped(FILE *stream, const char *text, size_t indent, size_t columns)
{
    char *printable = text_printable(text);
    const char *rest = printable;
    do {
        size_t length = length_of_first_line(rest, columns - indent);
        fprintf(stream, "%*s%.*s\n", rest == printable ? 0 : (int)indent, "", (int)length, rest);
        rest += length + strspn(rest + length, " ");
    } while (*rest);
    free(printable);
}

char *print_shell_word(const char *word)
{
    static const char SAFE[] = LETTERS_AND_DIGITS "._-=,/";
    if (*word && strspn(word, SAFE) == strlen(word))
        return text_format("%s", word);
    struct buffer inside = {0};
    for (; *word; word++)
        buffer_append_needed(&inside, *word == '\'' ? bytes_of_string("'\\''") : bytes_of(word, 1));
    char *quoted = text_format("'%.*s'", (int)inside.length, inside.length ? (const char *)inside.data : "");
    buffer_free(&inside);
    return quoted;
}

const char *print_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static json_t *base64_of(struct bytes bytes)
{
    unsigned char *text = memory_need(howmany(bytes.length, 3) * 4 + 1);
    EVP_EncodeBlock(text, bytes.data, (int)bytes.length);
    json_t *string = json_string((const char *)text);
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
