#include "config/libconfig_file.h"

#include <libconfig.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "config/text_file.h"

enum { EXCERPT_BYTES = 60 };

/* libconfig takes an unclosed comment or string at the end of a file without a word. This setting is added
 * after the text, and goes missing if that happens. */
#define END_MARK "baton-end-of-file"

struct source {
    const char *path;
    const char *text;
    struct failure *failure;
};

static const char *line_start(const char *text, unsigned line)
{
    for (; line > 1 && *text; line--)
        text = strchr(text, '\n') + 1;
    return text;
}

/* libconfig would read the file unchecked, and exits the process if it is a directory. */
static bool refuse_includes(const struct source *source)
{
    unsigned number = 1;
    for (const char *line = source->text; *line; line = line_start(line, 2), number++) {
        if (strncmp(line + strspn(line, " \t"), "@include", strlen("@include")) == 0)
            return failure_set(source->failure,
                               "%s:%u: @include is not supported; copy the settings into this file",
                               source->path, number);
    }
    return true;
}

static bool may_stand_bare(const char *value)
{
    char *rest = NULL;
    double number = strtod(value, &rest);
    if (rest == value || !isfinite(number))
        return strncasecmp(value, "true", strlen("true")) == 0 ||
               strncasecmp(value, "false", strlen("false")) == 0;
    rest += strspn(rest, "L, \t");
    return !*rest || *rest == '/';
}

/* If the line gives a setting no value, or one that lacks its quotes, says how to write it. */
static bool explain_value(const struct source *source, unsigned number)
{
    char name[64], bare[256] = "", sign[2];
    if (sscanf(line_start(source->text, number), " %63[A-Za-z] %1[=:]%255[^;#\n]", name, sign, bare) < 2)
        return false;
    const struct setting *setting = settings_find(name);
    if (!setting)
        return false;

    char *value = text_trimmed(bare, strlen(bare));
    size_t length = strlen(value);
    bool needs_quotes = length && !strchr(value, '"') && !may_stand_bare(value);
    if (needs_quotes) {
        int quote = length > 1 && value[0] == '\'' && value[length - 1] == '\'';
        failure_set(source->failure, "%s:%u: %s: this value needs double quotes; write %s = \"%.*s\";",
                    source->path, number, setting->name, setting->name, (int)length - 2 * quote,
                    value + quote);
    } else if (!length) {
        failure_set(source->failure, "%s:%u: %s: the value is missing; give one, or leave the setting out",
                    source->path, number, setting->name);
    }
    free(value);
    return needs_quotes || !length;
}

/* Strings may span lines, so libconfig notices a missing quote much later, or never. Always false. */
static bool explain_early_end(const struct source *source)
{
    unsigned number = 0;
    for (const char *line = source->text; *line; line = line_start(line, 2)) {
        number++;
        bool is_in_string = false;
        for (const char *next = line; *next != '\n' && (is_in_string || *next != '#'); next++) {
            is_in_string ^= *next == '"';
            if (!is_in_string && strncmp(next, "/*", 2) == 0 && !strstr(next, "*/"))
                return failure_set(source->failure, "%s:%u: this comment never ends; add */", source->path,
                                   number);
        }
        if (is_in_string)
            return failure_set(source->failure, "%s:%u: a closing quote is missing; add \"", source->path,
                               number);
    }
    return failure_set(source->failure,
                       "%s:%u: the file ends in the middle of a setting; write Name = \"value\";",
                       source->path, number);
}

/* A bare word reads as the next setting's name, so libconfig may notice it only on the next line with a
 * token. */
static unsigned previous_line_with_text(const char *text, unsigned before)
{
    unsigned found = before;
    for (unsigned number = 1; number < before && *text; number++, text = line_start(text, 2)) {
        if (!strchr("#/\n", text[strspn(text, " \t")]))
            found = number;
    }
    return found;
}

static bool explain_parse_error(const struct source *source, const config_t *parsed)
{
    unsigned number = (unsigned)config_error_line(parsed);
    const char *line = line_start(source->text, number);
    line += strspn(line, " \t");
    int shown = (int)MIN(strcspn(line, "\n"), EXCERPT_BYTES);

    if (strstr(config_error_text(parsed), "duplicate"))
        return failure_set(source->failure, "%s:%u: %.*s: this setting is given twice; remove one",
                           source->path, number, shown, line);
    if (memmem(line, strcspn(line, "#\"\n"), NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return failure_set(source->failure,
                           "%s:%u: this line has a no-break space; type a plain one in its place",
                           source->path, number);
    if (*line == '[')
        return failure_set(
            source->failure,
            "%s:%u: %.*s looks like a section of NDB's config.ini; give such a file a name that ends in .ini",
            source->path, number, shown, line);
    if (explain_value(source, previous_line_with_text(source->text, number)) || explain_value(source, number))
        return false;
    if (!*line)
        return explain_early_end(source);
    return failure_set(source->failure,
                       "%s:%u: %s in: %.*s (write Name = 123; or Name = \"text\"; and close each quote)",
                       source->path, number, config_error_text(parsed), shown, line);
}

/* Whether libconfig may have made `item` of the number that starts `digits`, whose end this finds. */
static bool is_spelling_of(const config_setting_t *item, const char *digits, char **end)
{
    if (config_setting_type(item) == CONFIG_TYPE_FLOAT)
        return strtod(digits, end) == config_setting_get_float(item) && *end > digits;
    uint32_t low_bits = (uint32_t)config_setting_get_int64(item),
             as_in_c = (uint32_t)strtoll(digits, NULL, 0);
    uint32_t as_written = (uint32_t)strtoll(digits, end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
    return *end > digits && (low_bits == as_written || low_bits == as_in_c);
}

/* libconfig 1.5 cuts an integer to 32 bits, and 1.7 takes 0100 for octal, both without a word. So the digits
 * are taken from the text. NULL if a comment hides them. */
static char *number_as_written(const struct source *source, const config_setting_t *item)
{
    const char *name = config_setting_name(item);
    const char *line = line_start(source->text, config_setting_source_line(item));
    for (const char *found = strstr(line, name); found; found = strstr(found + 1, name)) {
        const char *sign = text_skip_blanks(found + strlen(name));
        if (*sign != '=' && *sign != ':')
            continue;
        const char *digits = text_skip_blanks(sign + 1);
        digits += *digits == '+';
        char *end = NULL;
        if (is_spelling_of(item, digits, &end))
            return text_trimmed(digits, (size_t)(end - digits));
    }
    return NULL;
}

/* 1e4 and 5.0 are whole numbers. 10.000 may be ten thousand, so it stays as it is, and is refused. */
static char *float_as_text(const struct source *source, const config_setting_t *item)
{
    char *written = number_as_written(source, item);
    const char *point = written ? strchr(written, '.') : NULL;
    double number = config_setting_get_float(item);
    if (!written || number != floor(number) ||
        (point && strspn(point + 1, "0") == strlen("000") && !point[strlen(".000")]))
        return written;
    free(written);
    return text_format("%.0f", number);
}

/* NULL if it isn't one plain value. */
static char *value_as_text(const struct source *source, const config_setting_t *item)
{
    switch (config_setting_type(item)) {
    case CONFIG_TYPE_STRING:
        return text_format("%s", config_setting_get_string(item));
    case CONFIG_TYPE_BOOL:
        return text_format("%s", config_setting_get_bool(item) ? "true" : "false");
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return number_as_written(source, item);
    case CONFIG_TYPE_FLOAT:
        return float_as_text(source, item);
    default:
        return NULL;
    }
}

static bool check_item(const config_setting_t *item, const char *value, const char *origin,
                       struct failure *failure)
{
    const char *name = config_setting_name(item);
    const config_setting_t *root = config_setting_parent(item);
    for (unsigned i = 0; config_setting_get_elem(root, i) != item; i++) {
        const config_setting_t *earlier = config_setting_get_elem(root, i);
        if (text_is(name, strlen(name), config_setting_name(earlier)))
            return failure_set(failure, "%s: %s is given twice, first on line %u; remove one", origin, name,
                               config_setting_source_line(earlier));
    }
    if (!value)
        return failure_set(
            failure, "%s: %s: each setting stands at the top level with one value; write Name = \"value\";",
            origin, name);

    const struct setting *setting = settings_find(name);
    if (!setting || setting->kind != SETTING_SIZE || config_setting_type(item) != CONFIG_TYPE_INT)
        return true;
    uint64_t bytes = 0;
    return failure_set(failure,
                       "%s: %s: a size needs double quotes, because libconfig cuts a bare number to 32 bits; "
                       "write %s = \"%s\";",
                       origin, setting->name, setting->name,
                       units_parse(value, &bytes) ? units_format(bytes).text : "4G");
}

static bool apply_item(struct config *config, const struct source *source, const config_setting_t *item)
{
    char *origin = text_format("%s:%u", source->path, config_setting_source_line(item));
    char *value = value_as_text(source, item);
    bool is_set = check_item(item, value, origin, source->failure) &&
                  config_set(config, config_setting_name(item), value, origin, source->failure);
    free(value);
    free(origin);
    return is_set;
}

static bool parse(const struct source *source, config_t *parsed)
{
    char *marked = text_format("%s" END_MARK " = true;\n", source->text);
    bool is_parsed = config_read_string(parsed, marked);
    free(marked);
    if (!is_parsed)
        return explain_parse_error(source, parsed);
    return config_setting_remove(config_root_setting(parsed), END_MARK) || explain_early_end(source);
}

bool libconfig_file_apply(struct config *config, const char *path, const char *text, struct failure *failure)
{
    struct source source = {path, text, failure};
    if (!refuse_includes(&source))
        return false;

    config_t parsed;
    config_init(&parsed);
    bool is_valid = parse(&source, &parsed);
    const config_setting_t *root = config_root_setting(&parsed);
    for (int i = 0; is_valid && i < config_setting_length(root); i++)
        is_valid = apply_item(config, &source, config_setting_get_elem(root, (unsigned)i));
    config_destroy(&parsed);
    return is_valid;
}
