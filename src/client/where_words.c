#include "client/where_words.h"
#include "base/characters.h"

#include <strings.h>

#define BLANKS " \t\n\v\f\r"

/* Looking ahead is bounded, so that a long value takes time in proportion. */
enum { OPENINGS_MAX = 128 };

static bool is_one_of(char character, const char *characters)
{
    return character && strchr(characters, character);
}

const char *baton_where_skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

const char *baton_where_after(const char *at, const char *keyword)
{
    at = baton_where_skip_blanks(at);
    size_t length = strlen(keyword);
    bool is_word = is_one_of(*keyword, NAME_CHARACTERS);
    return strncasecmp(at, keyword, length) == 0 && !(is_word && is_one_of(at[length], NAME_CHARACTERS))
               ? at + length
               : NULL;
}

const struct baton_where_sign *baton_where_sign(const char *at)
{
    /* A sign comes before those that start it. */
    static const struct baton_where_sign SIGNS[] = {
        {"<=", BATON_LESS_OR_EQUAL}, {">=", BATON_GREATER_OR_EQUAL},
        {"!=", BATON_NOT_EQUAL},     {"<>", BATON_NOT_EQUAL},
        {"==", BATON_EQUAL},         {"=", BATON_EQUAL},
        {"<", BATON_LESS},           {">", BATON_GREATER}};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (baton_where_after(at, SIGNS[i].text))
            return &SIGNS[i];
    return NULL;
}

const char *baton_where_after_quoted(const char *at)
{
    at = baton_where_skip_blanks(at);
    const char *quote = is_one_of(*at, "'\"`") ? strchr(at + 1, *at) : NULL;
    while (quote && quote[1] == *at)
        quote = strchr(quote + 2, *at);
    return quote ? quote + 1 : NULL;
}

const char *baton_where_after_operand(const char *at)
{
    const char *end = baton_where_after_quoted(at);
    return end ? end : at + strcspn(at, BLANKS "<>=!(),");
}

int baton_where_column(const baton_table *table, const char *at, const char *end)
{
    char name[BATON_NAME_BYTES_MAX + 1];
    size_t quotes = end - at >= 2 && is_one_of(*at, "`\"") && end[-1] == *at;
    struct bytes written = bytes_of(at + quotes, (size_t)(end - at) - 2 * quotes);
    if (written.length >= sizeof name)
        return -1;
    *bytes_copy((uint8_t *)name, written) = '\0';
    return baton_table_find_column(table, name);
}

static const char *after_connective(const char *at)
{
    const char *end = baton_where_after(at, "and");
    return end ? end : baton_where_after(at, "or");
}

/* Whether what comes makes a condition of the word before it. Prose has `in`, `is` and `like` too. */
static bool is_predicate(const char *at, bool follows_column)
{
    const char *rest = baton_where_after(at, "is");
    if (rest)
        at = rest;
    const char *negated = baton_where_after(at, "not");
    if (rest)
        return follows_column || baton_where_after(negated ? negated : at, "null");
    if (!negated && baton_where_sign(at))
        return true;
    at = negated ? negated : at;
    if ((rest = baton_where_after(at, "in")))
        return baton_where_after(rest, "(");
    if ((rest = baton_where_after(at, "like")) || (rest = baton_where_after(at, "ilike")) ||
        (rest = baton_where_after(at, "between")))
        return follows_column || baton_where_after_quoted(rest);
    return false;
}

bool baton_where_negates(const baton_table *table, const char *at)
{
    const char *end = baton_where_after(at, "not");
    return end && !(baton_table_find_column(table, "not") >= 0 && is_predicate(end, true));
}

static bool starts_condition(const baton_table *table, const char *at)
{
    for (int i = 0; i < OPENINGS_MAX && (baton_where_after(at, "(") || baton_where_negates(table, at)); i++)
        at = baton_where_after(at, baton_where_after(at, "(") ? "(" : "not");
    at = baton_where_skip_blanks(at);
    const char *end = baton_where_after_operand(at);
    int column = baton_where_column(table, at, end);
    if (column >= 0 && table->columns[column].type == BATON_TYPE_BOOL &&
        (!*baton_where_skip_blanks(end) || baton_where_after(end, ")") || after_connective(end)))
        return true;
    return end > at && is_predicate(end, column >= 0);
}

static bool ends_value(const baton_table *table, const char *at, struct baton_where_ends ends)
{
    const char *next = after_connective(at);
    return !*baton_where_skip_blanks(at) || (ends.bracket && baton_where_after(at, ")")) ||
           (ends.comma && baton_where_after(at, ",")) ||
           (ends.keyword && baton_where_after(at, ends.keyword)) || (next && starts_condition(table, next));
}

const char *baton_where_after_value(const baton_table *table, const char *at, struct baton_where_ends ends)
{
    const char *end = baton_where_after_quoted(at);
    if (end && (ends_value(table, end, ends) || (*at == '\'' && after_connective(end))))
        return end;
    size_t open_brackets = 0;
    for (end = at; *end; end = is_one_of(*end, BLANKS) ? baton_where_skip_blanks(end) : end + 1) {
        if (is_one_of(*end, BLANKS "),") && open_brackets == 0 && ends_value(table, end, ends))
            return end;
        if (ends.bracket)
            open_brackets += (*end == '(') - (*end == ')' && open_brackets > 0);
    }
    while (end > at && is_one_of(end[-1], BLANKS))
        end--;
    return end;
}

bool baton_where_hides_condition(const baton_table *table, const char *at, const char *end)
{
    while ((at += strcspn(at, BLANKS)) < end) {
        const char *word = baton_where_skip_blanks(at);
        at = word + strspn(word, NAME_CHARACTERS);
        if (at < end && baton_where_column(table, word, at) >= 0 && baton_where_sign(at))
            return true;
    }
    return false;
}
