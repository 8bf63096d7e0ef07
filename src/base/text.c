#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/memory.h"

enum { WORD_BYTES_MAX = 48, TELLING_PART_BYTES_MIN = 4 };

char *text_format_list(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = memory_need(size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

char *text_trimmed(const char *text, size_t length)
{
    const char *end = text + length;
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    return text_format("%.*s", (int)(end - text), text);
}

char *text_take_item(const char **rest)
{
    const char *item = *rest;
    if (!item)
        return NULL;
    size_t length = strcspn(item, ",");
    *rest = item[length] ? item + length + 1 : NULL;
    return text_trimmed(item, length);
}

/* U+2028 to U+202E and U+2066 to U+2069 break the line, or turn the text that follows them around. */
static bool is_layout_control(const uint8_t sequence[static 3])
{
    return sequence[0] == 0xE2 && ((sequence[1] == 0x80 && sequence[2] >= 0xA8 && sequence[2] <= 0xAE) ||
                                   (sequence[1] == 0x81 && sequence[2] >= 0xA6 && sequence[2] <= 0xA9));
}

/* The length of the UTF-8 sequence here; 0 if it is malformed, or a control character. */
static size_t printable_length(const uint8_t *text, size_t length)
{
    static const struct {
        uint8_t first_min, first_max, second_min, second_max, length;
    } forms[] = {
        {0xC2, 0xC2, 0xA0, 0xBF, 2}, {0xC3, 0xDF, 0x80, 0xBF, 2}, {0xE0, 0xE0, 0xA0, 0xBF, 3},
        {0xE1, 0xEC, 0x80, 0xBF, 3}, {0xED, 0xED, 0x80, 0x9F, 3}, {0xEE, 0xEF, 0x80, 0xBF, 3},
        {0xF0, 0xF0, 0x90, 0xBF, 4}, {0xF1, 0xF3, 0x80, 0xBF, 4}, {0xF4, 0xF4, 0x80, 0x8F, 4},
    };
    if (text[0] <= '~')
        return text[0] >= ' ';
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (length < forms[i].length || text[0] < forms[i].first_min || text[0] > forms[i].first_max ||
            text[1] < forms[i].second_min || text[1] > forms[i].second_max)
            continue;
        for (size_t next = 2; next < forms[i].length; next++) {
            if ((text[next] & 0xC0) != 0x80)
                return 0;
        }
        return forms[i].length == 3 && is_layout_control(text) ? 0 : forms[i].length;
    }
    return 0;
}

void text_escape(char *escaped, struct bytes bytes)
{
    for (size_t at = 0; at < bytes.length;) {
        size_t length = printable_length(bytes.data + at, bytes.length - at);
        if (length)
            escaped = mempcpy(escaped, bytes.data + at, length);
        else
            escaped += snprintf(escaped, TEXT_ESCAPED_SIZE(1), "\\x%02x", bytes.data[at]);
        at += MAX(length, 1);
    }
    *escaped = '\0';
}

char *text_printable(const char *text)
{
    char *printable = memory_need(TEXT_ESCAPED_SIZE(strlen(text)));
    text_escape(printable, bytes_of_string(text));
    return printable;
}

const char *text_skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_is(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The letters to insert, delete, replace or swap with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t edits[WORD_BYTES_MAX + 1][WORD_BYTES_MAX + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t least = edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            least = MIN(least, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[a_length][b_length];
}

void text_consider(struct suggestion *suggestion, const char *known)
{
    size_t length = strlen(suggestion->misspelt), known_length = strlen(known);
    if (length > WORD_BYTES_MAX || known_length > WORD_BYTES_MAX)
        return;
    size_t distance = edit_distance(suggestion->misspelt, length, known, known_length);
    bool is_typo = distance <= MIN(1 + known_length / 6, 3);
    bool is_part = length >= TELLING_PART_BYTES_MIN && strcasestr(known, suggestion->misspelt);
    if ((is_typo || is_part) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}
