#include "protocol/resp_inline.h"

#include <ctype.h>

#include "protocol/resp_encode.h"

struct reader {
    const uint8_t *next;
    const uint8_t *end;
};

static int hex_value(uint8_t digit)
{
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

/* What follows a backslash between double quotes. */
static uint8_t read_escape(struct reader *reader)
{
    const uint8_t *escape = reader->next++;
    if (*escape == 'x' && reader->end - escape >= 3 && isxdigit(escape[1]) && isxdigit(escape[2])) {
        reader->next += 2;
        return (uint8_t)(hex_value(escape[1]) << 4 | hex_value(escape[2]));
    }
    static const char letters[] = "nrtba";
    static const char controls[] = "\n\r\t\b\a";
    const char *letter = *escape ? strchr(letters, *escape) : NULL;
    return letter ? (uint8_t)controls[letter - letters] : *escape;
}

/* Returns the end of what it wrote, or NULL unless the quote closes and ends the word. */
static uint8_t *read_quoted(struct reader *reader, uint8_t quote, uint8_t *out)
{
    while (reader->next < reader->end) {
        uint8_t byte = *reader->next++;
        bool is_last = reader->next == reader->end;
        if (byte == quote)
            return is_last || isspace(*reader->next) ? out : NULL;
        if (byte == '\\' && !is_last && quote == '"')
            byte = read_escape(reader);
        else if (byte == '\\' && !is_last && *reader->next == quote)
            byte = *reader->next++;
        *out++ = byte;
    }
    return NULL;
}

static uint8_t *read_word(struct reader *reader, uint8_t *out)
{
    while (reader->next < reader->end && !isspace(*reader->next)) {
        uint8_t byte = *reader->next++;
        if (byte == '"' || byte == '\'')
            return read_quoted(reader, byte, out);
        *out++ = byte;
    }
    return out;
}

static bool skip_spaces(struct reader *reader)
{
    while (reader->next < reader->end && isspace(*reader->next))
        reader->next++;
    return reader->next < reader->end;
}

/* Returns an error, or NULL. The word is read into the room behind its header, whose size isn't known yet. */
static const char *translate_word(struct reader *reader, struct buffer *scratch)
{
    uint8_t *room = buffer_reserve(scratch, RESP_FRAMING_BYTES_MAX + (size_t)(reader->end - reader->next));
    if (!room)
        return "no memory for the inline request";
    uint8_t *word = room + RESP_FRAMING_BYTES_MAX;
    const uint8_t *word_end = read_word(reader, word);
    if (!word_end)
        return "unbalanced quotes in request";

    size_t length = (size_t)(word_end - word);
    uint8_t *body = memmove(resp_encode_header(room, '$', length), word, length);
    scratch->length = (size_t)(resp_encode_line_end(body + length) - scratch->data);
    return NULL;
}

enum resp_outcome resp_inline_translate(struct bytes line, struct buffer *scratch,
                                        struct resp_request *request)
{
    struct reader reader = {line.data, line.data + line.length};
    uint32_t count = 0;
    buffer_clear(scratch);
    for (; skip_spaces(&reader); count++) {
        request->error = translate_word(&reader, scratch);
        if (request->error)
            return RESP_MALFORMED;
    }
    resp_request_init(request, buffer_bytes(scratch), count);
    return count ? RESP_REQUEST : RESP_BLANK;
}
