#include "import_export/json_line.h"

#include <baton/wire_value.h>
#include <jansson.h>

struct cursor {
    const char *at, *end;
    json_line_visitor *visit;
    void *context;
};

static void skip_blanks(struct cursor *cursor)
{
    while (*cursor->at == ' ' || *cursor->at == '\t' || *cursor->at == '\r' || *cursor->at == '\n')
        cursor->at++;
}

static bool take(struct cursor *cursor, char sign)
{
    skip_blanks(cursor);
    bool is_there = *cursor->at == sign;
    cursor->at += is_there;
    return is_there;
}

static bool take_with_jansson(struct cursor *cursor)
{
    json_error_t error;
    json_t *value = json_loadb(
        cursor->at, (size_t)(cursor->end - cursor->at),
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    if (!value)
        return false;
    cursor->visit(cursor->context,
                  json_is_string(value) ? bytes_of(json_string_value(value), json_string_length(value))
                                        : bytes_of(cursor->at, (size_t)error.position),
                  FIELD_QUOTED);
    cursor->at += error.position;
    json_decref(value);
    return true;
}

static bool take_string(struct cursor *cursor)
{
    skip_blanks(cursor);
    if (*cursor->at != '"')
        return false;
    const char *text = cursor->at + 1;
    size_t length = strcspn(text, "\"\\");
    if (text[length] != '"')
        return take_with_jansson(cursor);
    cursor->visit(cursor->context, bytes_of(text, length), FIELD_QUOTED);
    cursor->at = text + length + 1;
    return true;
}

/* NaN and Infinity are no JSON, but Python writes them. */
static bool is_scalar(struct bytes word)
{
    static const char *const WORDS[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    if (word.length > 0 && strspn((const char *)word.data, "0123456789+-.eE") == word.length)
        return true;
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (bytes_equal(word, bytes_of_string(WORDS[i])))
            return true;
    return false;
}

static bool take_value(struct cursor *cursor)
{
    skip_blanks(cursor);
    if (*cursor->at == '"')
        return take_string(cursor);
    if (*cursor->at == '{' || *cursor->at == '[')
        return take_with_jansson(cursor);
    struct bytes word = bytes_of(cursor->at, strcspn(cursor->at, ",} \t\r\n"));
    cursor->visit(cursor->context, word, *cursor->at == 'n' ? FIELD_NULL : FIELD_BARE);
    cursor->at += word.length;
    return is_scalar(word);
}

static bool take_members(struct cursor *cursor)
{
    if (take(cursor, '}'))
        return true;
    do {
        if (!take_string(cursor) || !take(cursor, ':') || !take_value(cursor))
            return false;
    } while (take(cursor, ','));
    return take(cursor, '}');
}

const char *json_line_split(struct bytes line, json_line_visitor *visit, void *context)
{
    struct cursor cursor = {(const char *)line.data, (const char *)line.data + line.length, visit, context};
    if (take(&cursor, '['))
        return "this is a JSON array, but each line must be one object; `jq -c '.[]'` makes such lines";
    bool is_valid = cursor.at == cursor.end || (take(&cursor, '{') && take_members(&cursor));
    skip_blanks(&cursor);
    if (is_valid && cursor.at == cursor.end)
        return NULL;
    return baton_wire_is_text(line.data, line.length)
               ? "this is not one whole JSON object; `jq -c .` puts each object on a line of its own"
               : "this is not UTF-8; name the file's encoding, as in --encoding windows-1252";
}
