/* Turns SQL's conditions into a filter, in one pass.
 *
 * The code for a condition runs on past its end if that is true, and jumps to `otherwise` if it is false or
 * unknown. Under an odd number of NOTs it runs on if it is false instead. So NULL's third truth value needs
 * no register. */
#include "client/program.h"
#include "client/where_words.h"

#include <baton/query.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { LEFT, RIGHT }; /* registers */
enum { BRACKETS_MAX = 64, SHOWN_BYTES_MAX = 60, ALL_OUTCOMES = BATON_LESS | BATON_EQUAL | BATON_GREATER };

struct parser {
    baton_program *program;
    const baton_table *table;
    const char *at;
    unsigned open_brackets;
    char *text; /* of the latest value. It has room for twice the whole condition */
};

/* How a test is compiled: the program runs on if it holds (or, when negated, if it does not), and jumps to
 * the label `otherwise` in any other case. As in SQL, a NULL column passes neither a test nor its negation.
 */
struct aim {
    bool is_negated;
    int otherwise;
};

static bool is_well(const struct parser *parser)
{
    return parser->program->status == BATON_OK;
}

__attribute__((format(printf, 2, 3))) static void fail(struct parser *parser, const char *format, ...)
{
    if (!is_well(parser))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(parser->program->error, sizeof parser->program->error, format, arguments);
    va_end(arguments);
    parser->program->status = BATON_BAD_EXPRESSION;
}

static void fail_to_find(struct parser *parser, const char *expected)
{
    const char *rest = baton_where_skip_blanks(parser->at);
    if (*rest)
        fail(parser, "expected %s at \"%.*s\"", expected, SHOWN_BYTES_MAX, rest);
    else
        fail(parser, "expected %s at the end", expected);
}

static bool take(struct parser *parser, const char *keyword)
{
    const char *end = is_well(parser) ? baton_where_after(parser->at, keyword) : NULL;
    if (end)
        parser->at = end;
    return end;
}

static void expect(struct parser *parser, const char *keyword)
{
    if (!take(parser, keyword))
        fail_to_find(parser, keyword);
}

/* -1 if it has failed. */
static int take_column(struct parser *parser)
{
    const char *name = parser->at = baton_where_skip_blanks(parser->at),
               *end = baton_where_after_operand(name);
    int column = baton_where_column(parser->table, name, end);
    if (end == name)
        fail_to_find(parser, "a column");
    parser->at = end;
    if (column >= 0)
        return column;
    char names[200] = "";
    for (size_t i = 0, length = 0; i < parser->table->header.column_count && length < sizeof names; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
                                   parser->table->columns[i].name);
    fail(parser, "table %s has no column \"%.*s\"; it has %s", parser->table->header.name,
         (int)MIN(end - name, SHOWN_BYTES_MAX), name, names);
    return -1;
}

/* Puts it in `parser->text`, and returns whether it had quotes. */
static bool take_text(struct parser *parser, const char *end)
{
    const char *at = parser->at;
    bool is_quoted = *at != '`' && baton_where_after_quoted(at) == end;
    if (at == end)
        fail_to_find(parser, "a value");
    else if (*at == '`')
        fail(parser, "backticks name a column to compare with, and %.*s is none here",
             (int)MIN(end - at, SHOWN_BYTES_MAX), at);
    else if (!is_quoted && (*at == '\'' || *at == '"'))
        fail(parser, "in %.*s, a quote is not closed, or something other than a condition follows it",
             (int)MIN(end - at, SHOWN_BYTES_MAX), at);
    else if (!is_quoted && baton_where_hides_condition(parser->table, at, end))
        fail(parser, "is \"%.*s\" one value? If so, put it in quotes; conditions are joined by `and` or `or`",
             (int)MIN(end - at, SHOWN_BYTES_MAX), at);
    char *out = parser->text;
    for (const char *next = at + is_quoted; next < end - is_quoted; next++) {
        next += is_quoted && *next == *at;
        *out++ = *next;
    }
    *out = '\0';
    parser->at = end;
    return is_quoted;
}

static const char *find_value(struct parser *parser, struct baton_where_ends ends)
{
    parser->at = baton_where_skip_blanks(parser->at);
    ends.bracket |= parser->open_brackets > 0;
    return baton_where_after_value(parser->table, parser->at, ends);
}

/* Returns NULL, or else how to write it. Any number compares with any other. */
static const char *parse_value(char *text, bool is_quoted, enum baton_type type, baton_value *value)
{
    bool is_text = baton_type_kind(type) == BATON_KIND_BYTES;
    *value = baton_null();
    if (!is_quoted && (is_text ? strcmp(text, "NULL") : strcasecmp(text, "NULL")) == 0)
        return NULL;
    if (is_text) {
        *value = baton_text(text);
        return type == BATON_TYPE_TEXT || is_quoted ? NULL : baton_value_parse_bytes(text, value);
    }
    const char *hint = baton_value_parse(type, text, value);
    if (hint && baton_type_is_number(type) && type != BATON_TYPE_BOOL &&
        baton_type_kind(type) != BATON_KIND_REAL &&
        (!baton_value_parse(BATON_TYPE_DECIMAL, text, value) ||
         !baton_value_parse(BATON_TYPE_FLOAT64, text, value)))
        return NULL;
    return hint;
}

static baton_value take_value(struct parser *parser, int column, const char *end)
{
    const baton_column *of = &parser->table->public_columns[column];
    baton_value value;
    bool is_quoted = take_text(parser, end);
    const char *hint = parse_value(parser->text, is_quoted, of->type, &value);
    if (hint)
        fail(parser, "column %s is of type %s, and \"%.*s\" is not; %s", of->name, baton_type_name(of->type),
             SHOWN_BYTES_MAX, parser->text, hint);
    return value;
}

/* Uses RIGHT. */
static void jump_if_null(struct parser *parser, int column, int label)
{
    baton_program_read(parser->program, LEFT, column);
    if (parser->table->columns[column].flags & BATON_COLUMN_NULLABLE) {
        baton_program_constant(parser->program, RIGHT, baton_null());
        baton_program_jump_if(parser->program, LEFT, BATON_EQUAL, RIGHT, label);
    }
}

static void emit_test(struct parser *parser, enum baton_comparison comparison, struct aim aim)
{
    baton_program_jump_if(parser->program, LEFT, aim.is_negated ? comparison : ALL_OUTCOMES ^ comparison,
                          RIGHT, aim.otherwise);
}

/* A NULL that is written out compares as in an index, so `age=NULL` finds the rows that have none. */
static void compare_with_value(struct parser *parser, int column, enum baton_comparison comparison,
                               baton_value value, struct aim aim)
{
    if (value.kind == BATON_KIND_NULL)
        baton_program_read(parser->program, LEFT, column);
    else
        jump_if_null(parser, column, aim.otherwise);
    baton_program_constant(parser->program, RIGHT, value);
    emit_test(parser, comparison, aim);
}

static void compare_columns(struct parser *parser, int left, enum baton_comparison comparison, int right,
                            struct aim aim)
{
    const baton_column *columns = parser->table->public_columns;
    if ((baton_type_kind(columns[left].type) == BATON_KIND_BYTES) !=
            (baton_type_kind(columns[right].type) == BATON_KIND_BYTES) ||
        baton_type_is_number(columns[left].type) != baton_type_is_number(columns[right].type))
        fail(parser, "column %s (%s) can't be compared with column %s (%s)", columns[left].name,
             baton_type_name(columns[left].type), columns[right].name, baton_type_name(columns[right].type));
    jump_if_null(parser, right, aim.otherwise);
    jump_if_null(parser, left, aim.otherwise);
    baton_program_read(parser->program, RIGHT, right);
    emit_test(parser, comparison, aim);
}

/* A word is a value if it can be one, so a column of text takes another's name only in backticks. */
static void parse_compared(struct parser *parser, int column, enum baton_comparison comparison,
                           struct baton_where_ends ends, struct aim aim)
{
    const char *end = find_value(parser, ends), *start = parser->at;
    int other = *start == '"' ? -1 : baton_where_column(parser->table, start, end);
    if (other >= 0 && *start != '`') {
        *bytes_copy((uint8_t *)parser->text, bytes_of(start, (size_t)(end - start))) = '\0';
        if (!parse_value(parser->text, false, parser->table->columns[column].type, &(baton_value){0}))
            other = -1;
    }
    if (other < 0) {
        compare_with_value(parser, column, comparison, take_value(parser, column, end), aim);
        return;
    }
    parser->at = end;
    compare_columns(parser, column, comparison, other, aim);
}

/* As in SQL, nothing is outside a list that has a NULL. */
static void parse_list(struct parser *parser, int column, struct aim aim)
{
    baton_program *program = parser->program;
    int found = aim.is_negated ? aim.otherwise : baton_program_label(program);
    bool has_null = false;
    expect(parser, "(");
    jump_if_null(parser, column, aim.otherwise);
    do {
        const char *end = find_value(parser, (struct baton_where_ends){.bracket = true, .comma = true});
        baton_value value = take_value(parser, column, end);
        has_null |= value.kind == BATON_KIND_NULL;
        baton_program_constant(program, RIGHT, value);
        baton_program_jump_if(program, LEFT, BATON_EQUAL, RIGHT, found);
    } while (take(parser, ","));
    expect(parser, ")");
    if (!aim.is_negated || has_null)
        baton_program_jump(program, aim.otherwise);
    if (!aim.is_negated)
        baton_program_place(program, found);
}

static char take_escape(struct parser *parser)
{
    const char *at = baton_where_skip_blanks(parser->at), *end = baton_where_after_quoted(at);
    if (end != at + strlen("'!'")) {
        fail_to_find(parser, "one character in quotes");
        return '\0';
    }
    parser->at = end;
    return at[1];
}

/* The node's patterns always escape with a backslash. `text` has room for twice its length. */
static baton_value translate_pattern(char *text, char escape)
{
    size_t length = strlen(text);
    const char *next = memmove(text + length, text, length + 1);
    char *out = text;
    for (; *next; next++) {
        bool is_escaped = *next == escape && next[1];
        next += is_escaped;
        char byte = *next;
        if (is_escaped || byte == '\\')
            *out++ = '\\';
        *out++ = byte;
    }
    return baton_bytes(text, (size_t)(out - text));
}

static void parse_pattern(struct parser *parser, int column, unsigned flags, struct aim aim)
{
    const baton_column *of = &parser->table->public_columns[column];
    if (baton_type_kind(of->type) != BATON_KIND_BYTES)
        fail(parser, "like takes text or bytes, and column %s is of type %s", of->name,
             baton_type_name(of->type));
    if (!take_text(parser, find_value(parser, (struct baton_where_ends){.keyword = "escape"})) &&
        strcasecmp(parser->text, "NULL") == 0)
        fail(parser, "NULL is no pattern; write `is null`, or put it in quotes");
    char escape = take(parser, "escape") ? take_escape(parser) : '\0';
    jump_if_null(parser, column, aim.otherwise);
    baton_program_constant(parser->program, RIGHT, translate_pattern(parser->text, escape));
    baton_program_like(parser->program, LEFT, LEFT, RIGHT,
                       flags | (of->type == BATON_TYPE_TEXT ? BATON_LIKE_TEXT : 0));
    baton_program_constant(parser->program, RIGHT, baton_int(1));
    emit_test(parser, BATON_EQUAL, aim);
}

/* Parts that must all hold, or of which one must. */
struct chain {
    bool needs_all;
    struct aim aim;
    int done;
};

static struct chain begin_chain(struct parser *parser, bool is_conjunction, struct aim aim)
{
    return (struct chain){is_conjunction != aim.is_negated, aim, baton_program_label(parser->program)};
}

static struct aim begin_part(struct parser *parser, const struct chain *chain)
{
    return chain->needs_all ? chain->aim
                            : (struct aim){chain->aim.is_negated, baton_program_label(parser->program)};
}

static void end_part(struct parser *parser, const struct chain *chain, struct aim part)
{
    if (!chain->needs_all) {
        baton_program_jump(parser->program, chain->done);
        baton_program_place(parser->program, part.otherwise);
    }
}

static void end_chain(struct parser *parser, const struct chain *chain)
{
    if (!chain->needs_all)
        baton_program_jump(parser->program, chain->aim.otherwise);
    baton_program_place(parser->program, chain->done);
}

static void parse_range(struct parser *parser, int column, struct aim aim)
{
    struct chain chain = begin_chain(parser, true, aim);
    struct aim part = begin_part(parser, &chain);
    parse_compared(parser, column, BATON_GREATER_OR_EQUAL, (struct baton_where_ends){.keyword = "and"}, part);
    end_part(parser, &chain, part);
    expect(parser, "and");
    part = begin_part(parser, &chain);
    parse_compared(parser, column, BATON_LESS_OR_EQUAL, (struct baton_where_ends){0}, part);
    end_part(parser, &chain, part);
    end_chain(parser, &chain);
}

static void parse_predicate(struct parser *parser, int column, struct aim aim)
{
    const struct baton_where_sign *sign = baton_where_sign(parser->at);
    if (sign && take(parser, sign->text)) {
        parse_compared(parser, column, sign->comparison, (struct baton_where_ends){0}, aim);
        return;
    }
    bool is_of_null = take(parser, "is"), has_not = take(parser, "not");
    aim.is_negated ^= has_not;
    if (is_of_null) {
        expect(parser, "null");
        compare_with_value(parser, column, BATON_EQUAL, baton_null(), aim);
    } else if (take(parser, "in")) {
        parse_list(parser, column, aim);
    } else if (take(parser, "like")) {
        parse_pattern(parser, column, 0, aim);
    } else if (take(parser, "ilike")) {
        parse_pattern(parser, column, BATON_LIKE_ANY_CASE, aim);
    } else if (take(parser, "between")) {
        parse_range(parser, column, aim);
    } else if (!has_not && parser->table->columns[column].type == BATON_TYPE_BOOL) {
        compare_with_value(parser, column, BATON_EQUAL, baton_uint(1), aim);
    } else {
        fail_to_find(parser, "one of = != < <= > >=, in, like, between or is null");
    }
}

/* As in `18 <= age`. False, with nothing taken, if that is not what comes. */
static bool parse_value_first(struct parser *parser, struct aim aim)
{
    const char *start = baton_where_skip_blanks(parser->at), *end = baton_where_after_operand(start);
    const struct baton_where_sign *sign = baton_where_sign(end);
    if (!sign || !*start || !strchr("'+-.0123456789", *start))
        return false;
    parser->at = baton_where_after(end, sign->text);
    int column = take_column(parser);
    if (column < 0)
        return true;
    const char *rest = parser->at;
    parser->at = start;
    unsigned outcomes = sign->comparison;
    unsigned mirrored = (outcomes & BATON_EQUAL) | (outcomes & BATON_LESS ? BATON_GREATER : 0) |
                        (outcomes & BATON_GREATER ? BATON_LESS : 0);
    compare_with_value(parser, column, mirrored, take_value(parser, column, end), aim);
    parser->at = rest;
    return true;
}

static void parse_chain(struct parser *parser, bool is_conjunction, struct aim aim);

static void parse_factor(struct parser *parser, struct aim aim)
{
    while (baton_where_negates(parser->table, parser->at) && take(parser, "not"))
        aim.is_negated = !aim.is_negated;
    if (take(parser, "(")) {
        if (++parser->open_brackets > BRACKETS_MAX)
            fail(parser, "brackets go at most %d deep", BRACKETS_MAX);
        else
            parse_chain(parser, false, aim);
        parser->open_brackets--;
        expect(parser, ")");
    } else if (!parse_value_first(parser, aim)) {
        int column = take_column(parser);
        if (column >= 0)
            parse_predicate(parser, column, aim);
    }
}

static void parse_chain(struct parser *parser, bool is_conjunction, struct aim aim)
{
    struct chain chain = begin_chain(parser, is_conjunction, aim);
    do {
        struct aim part = begin_part(parser, &chain);
        if (is_conjunction)
            parse_factor(parser, part);
        else
            parse_chain(parser, true, part);
        end_part(parser, &chain, part);
    } while (take(parser, is_conjunction ? "and" : "or"));
    end_chain(parser, &chain);
}

int baton_program_where(baton_program *program, const baton_table *table, const char *condition)
{
    if (!program || program->status != BATON_OK)
        return baton_program_state(program);
    if (!baton_table_is_open(table))
        return program->status = BATON_BAD_CALL;
    struct parser parser = {program, table, condition, .text = malloc(2 * strlen(condition) + 1)};
    if (!parser.text)
        return program->status = BATON_CLIENT_OUT_OF_MEMORY;
    int rejection = baton_program_label(program), done = baton_program_label(program);
    parse_chain(&parser, false, (struct aim){false, rejection});
    if (*baton_where_skip_blanks(parser.at))
        fail_to_find(&parser, "`and`, `or` or the end");
    baton_program_jump(program, done);
    baton_program_place(program, rejection);
    baton_program_reject(program);
    baton_program_place(program, done);
    free(parser.text);

    if (program->status == BATON_BAD_PROGRAM) {
        program->status = BATON_OK;
        fail(&parser, "the condition is too long: a filter has room for about 2,000 values in lists, or 600 "
                      "comparisons");
    }
    return program->status;
}

const char *baton_program_error(const baton_program *program)
{
    return program && program->error[0]
               ? program->error
               : baton_status_text(program ? program->status : BATON_CLIENT_OUT_OF_MEMORY);
}
