#include "table/where.h"

#include "base/text.h"
#include "table/opened_table.h"
#include "table/value_text.h"

#include <stdlib.h>

enum { COLUMN_REGISTER, CONSTANT_REGISTER, NULL_REGISTER };

/* A sign comes before those that start it. */
static const struct sign {
    const char *text;
    enum baton_comparison unless; /* when the condition fails */
} SIGNS[] = {{"<=", BATON_GREATER},         {">=", BATON_LESS},        {"!=", BATON_EQUAL},
             {"<>", BATON_EQUAL},           {"==", BATON_NOT_EQUAL},   {"=", BATON_NOT_EQUAL},
             {"<", BATON_GREATER_OR_EQUAL}, {">", BATON_LESS_OR_EQUAL}};

static const struct sign *sign_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strncmp(text, SIGNS[i].text, strlen(SIGNS[i].text)) == 0)
            return &SIGNS[i];
    return NULL;
}

static void emit_condition(baton_program *program, int column, const struct sign *sign, baton_value value,
                           int rejection)
{
    baton_program_read(program, COLUMN_REGISTER, column);
    baton_program_constant(program, CONSTANT_REGISTER, value);
    /* As in SQL, a NULL is neither less than a value nor unequal to it. */
    if (value.kind != BATON_KIND_NULL)
        baton_program_jump_if(program, COLUMN_REGISTER, BATON_EQUAL, NULL_REGISTER, rejection);
    baton_program_jump_if(program, COLUMN_REGISTER, sign->unless, CONSTANT_REGISTER, rejection);
}

/* SQL's quotes would become part of the text, and no row would match. */
static bool check_quotes(const char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '\'' || text[length - 1] != '\'')
        return true;
    cli_fail(EXIT_WRONG_CALL,
             "--where: leave out the single quotes around %.100s, or put double quotes around them if they "
             "are part of the text",
             text);
    return false;
}

static bool add_condition(baton_program *program, const baton_table *table, const char *condition,
                          int rejection)
{
    size_t name_length = strcspn(condition, "<>=!");
    const struct sign *sign = sign_at(condition + name_length);
    if (!sign) {
        cli_fail(EXIT_WRONG_CALL,
                 "--where takes a column, one of = != < <= > >=, and a value, not \"%.100s\"", condition);
        return false;
    }
    const char *rest = condition + name_length + strlen(sign->text);
    char *name = text_trimmed(condition, name_length), *text = text_trimmed(rest, strlen(rest));
    uint16_t column = 0;
    baton_value value;
    bool is_valid = column_find(table, name, &column) && check_quotes(text) &&
                    value_text_parse(text, baton_table_column(table, column), &value);
    if (is_valid)
        emit_condition(program, column, sign, value, rejection);
    free(name);
    free(text);
    return is_valid;
}

baton_program *where_compile(const baton_table *table, struct words conditions)
{
    baton_program *program = baton_program_new();
    int rejection = baton_program_label(program);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < conditions.count; i++)
        is_valid = add_condition(program, table, conditions.items[i], rejection);
    baton_program_accept(program);
    baton_program_place(program, rejection);
    baton_program_reject(program);

    int status = baton_program_finish(program);
    if (is_valid && status == BATON_OK)
        return program;
    if (is_valid)
        cli_fail(EXIT_WRONG_CALL, "too many conditions: %s", baton_status_text(status));
    baton_program_free(program);
    return NULL;
}
