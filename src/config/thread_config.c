#include "config/thread_config.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/named_layouts.h"

#define NO(attribute) (1U << ATTRIBUTE_##attribute)

enum { MANY = LAYOUT_THREADS_OF_A_TYPE_MAX, ENTRIES_MAX = 8 * MANY, EXCERPT_BYTES = 32 };

static const struct thread_type {
    const char *name;
    unsigned count_min, count_max, count_if_omitted;
    unsigned forbidden;
} TYPES[THREAD_TYPE_COUNT] = {
    [BLOCK_RECV] = {"recv", 1, MANY, 1, 0},
    [BLOCK_TC] = {"tc", 0, MANY, 0, 0},
    [BLOCK_LDM] = {"ldm", 0, MANY, 1, 0},
    [BLOCK_QUERY] = {"query", 0, MANY, 0, 0},
    [BLOCK_SEND] = {"send", 0, MANY, 0, NO(NOSEND)},
    [BLOCK_MAIN] = {"main", 0, 1, 1, 0},
    [BLOCK_LOG] = {"log", 0, 1, 0, NO(NOSEND)},
    [BLOCK_IO] = {"io", 1, 1, 1, NO(NOSEND) | NO(SPINTIME)},
    [BLOCK_REP] = {"rep", 0, 1, 0, 0},
    [THREAD_WATCHDOG] = {"watchdog", 1, 1, 1, NO(NOSEND) | NO(SPINTIME)},
    [THREAD_IDXBLD] = {"idxbld", 0, 1, 0, NO(NOSEND) | NO(SPINTIME) | NO(REALTIME) | NO(THREAD_PRIO)},
    [THREAD_RECOVER] = {"recover", 0, MANY, 0, NO(NOSEND) | NO(SPINTIME)},
};

static const struct {
    const char *name;
    bool is_cpu_list;
} ATTRIBUTE_FORMS[ATTRIBUTES] = {
    [ATTRIBUTE_COUNT] = {"count", false},
    [ATTRIBUTE_CPUBIND] = {"cpubind", true},
    [ATTRIBUTE_CPUSET] = {"cpuset", true},
    [ATTRIBUTE_CPUBIND_EXCLUSIVE] = {"cpubind_exclusive", true},
    [ATTRIBUTE_CPUSET_EXCLUSIVE] = {"cpuset_exclusive", true},
    [ATTRIBUTE_REALTIME] = {"realtime", false},
    [ATTRIBUTE_THREAD_PRIO] = {"thread_prio", false},
    [ATTRIBUTE_SPINTIME] = {"spintime", false},
    [ATTRIBUTE_NOSEND] = {"nosend", false},
};

struct parser {
    const char *text;
    const char *next;
    struct failure *failure;
};

struct name {
    char text[40];
};

const char *thread_config_type_name(unsigned type)
{
    require(type < THREAD_TYPE_COUNT);
    return TYPES[type].name;
}

unsigned thread_config_count_if_omitted(unsigned type)
{
    require(type < THREAD_TYPE_COUNT);
    return TYPES[type].count_if_omitted;
}

int thread_config_nice(unsigned thread_prio)
{
    static const int nice[THREAD_PRIO_MAX + 1] = {19, 16, 12, 8, 4, 0, -4, -8, -12, -16, -20};
    require(thread_prio <= THREAD_PRIO_MAX);
    return nice[thread_prio];
}

/* Says what is wrong, and quotes the text before the fault. */
__attribute__((format(printf, 2, 3))) static bool refuse(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = text_format_list(format, arguments);
    va_end(arguments);

    int read = (int)(parser->next - parser->text), shown = MIN(read, EXCERPT_BYTES);
    if (read)
        failure_set(parser->failure, "after \"%s%.*s\": %s", shown < read ? "..." : "", shown,
                    parser->next - shown, reason);
    else
        failure_set(parser->failure, "%s", reason);
    free(reason);
    return false;
}

static char peek(struct parser *parser)
{
    parser->next = text_skip_blanks(parser->next);
    return *parser->next;
}

static bool take(struct parser *parser, char sign)
{
    bool is_there = peek(parser) == sign;
    parser->next += is_there;
    return is_there;
}

static struct name peek_name(struct parser *parser)
{
    struct name name = {""};
    peek(parser);
    for (size_t i = 0; i < sizeof name.text - 1; i++) {
        char letter = parser->next[i];
        if (!isalnum((unsigned char)letter) && letter != '_' && letter != '-')
            break;
        name.text[i] = letter;
    }
    return name;
}

static bool parse_number(struct parser *parser, const char *attribute, uint32_t *number)
{
    if (peek(parser) == '-')
        return refuse(parser, "%s can't be negative", attribute);
    take(parser, '+');
    if (!isdigit((unsigned char)peek(parser)))
        return refuse(parser, "the value of %s is missing; write a number, as in %s=1", attribute, attribute);
    char *end = NULL;
    unsigned long long value = strtoull(parser->next, &end, 0);
    if (isalnum((unsigned char)*end) || *end == '.')
        return refuse(parser, "%s needs a whole number, written as in C, where a leading 0 means octal",
                      attribute);
    if (value > UINT32_MAX)
        return refuse(parser, "the value of %s is too large; the most is %u", attribute, UINT32_MAX);
    *number = (uint32_t)value;
    parser->next = end;
    return true;
}

static bool parse_attribute_name(struct parser *parser, unsigned *attribute)
{
    struct name name = peek_name(parser);
    struct suggestion suggestion = {.misspelt = name.text};
    for (*attribute = 0; *attribute < ATTRIBUTES; ++*attribute) {
        if (strcasecmp(name.text, ATTRIBUTE_FORMS[*attribute].name) == 0) {
            parser->next += strlen(name.text);
            return true;
        }
        text_consider(&suggestion, ATTRIBUTE_FORMS[*attribute].name);
    }
    if (!*name.text)
        return refuse(parser, "an attribute is missing; add one such as count=1, or remove the extra sign");
    if (suggestion.best)
        return refuse(parser, "unknown attribute \"%s\"; did you mean %s?", name.text, suggestion.best);
    return refuse(parser,
                  "unknown attribute \"%s\"; use count, cpubind, cpuset, realtime, thread_prio, spintime or "
                  "nosend, or close the entry with '}'",
                  name.text);
}

static bool parse_attribute(struct parser *parser, struct thread_entry *entry)
{
    unsigned attribute = 0;
    if (!parse_attribute_name(parser, &attribute))
        return false;
    const char *name = ATTRIBUTE_FORMS[attribute].name, *type = TYPES[entry->type].name;
    if (TYPES[entry->type].forbidden & (1U << attribute))
        return refuse(parser, "%s is not allowed on %s; remove it", name, type);
    if (entry->has[attribute])
        return refuse(parser, "%s is given twice in one %s entry; remove one", name, type);
    if (!take(parser, '='))
        return refuse(parser, "'=' is missing; write %s=1", name);
    entry->has[attribute] = true;

    if (!ATTRIBUTE_FORMS[attribute].is_cpu_list)
        return parse_number(parser, name, &entry->numbers[attribute]);
    if (CPU_COUNT(&entry->cpus))
        return refuse(parser,
                      "an entry takes only one of cpubind, cpuset and their _exclusive forms; remove one");
    return cpu_list_parse_prefix(&entry->cpus, &parser->next, parser->failure) ||
           refuse(parser, "%s: %s", name, parser->failure->message);
}

static bool parse_attributes(struct parser *parser, struct thread_entry *entry)
{
    if (take(parser, '}'))
        return true;
    do {
        if (!peek(parser))
            break;
        if (!parse_attribute(parser, entry))
            return false;
    } while (take(parser, ','));

    if (!peek(parser))
        return refuse(parser, "the closing brace of %s is missing; add '}'", TYPES[entry->type].name);
    return take(parser, '}') ||
           refuse(parser, "unexpected \"%.16s\"; put ',' between attributes, and '}' after the last",
                  parser->next);
}

static bool refuse_type(struct parser *parser, const char *name, struct suggestion *suggestion)
{
    if (!peek(parser))
        return refuse(parser, "nothing follows the comma; remove it");
    if (!*name)
        return refuse(parser, "unexpected \"%.16s\"; an entry starts with a thread type, as in ldm={count=2}",
                      parser->next);
    if (named_layouts_find(name))
        return refuse(parser, "%s names a whole layout, so it must stand alone", name);

    bool stands_alone = !strpbrk(parser->text, ",=");
    for (size_t i = 0; stands_alone && i < NAMED_LAYOUT_COUNT; i++)
        text_consider(suggestion, NAMED_LAYOUTS[i].name);
    const char *kind = stands_alone ? "layout or thread type" : "thread type";
    if (suggestion->best)
        return refuse(parser, "unknown %s \"%s\"; did you mean %s?", kind, name, suggestion->best);

    refuse(parser, "unknown %s \"%s\"; use", kind, name);
    for (size_t i = 0; stands_alone && i < NAMED_LAYOUT_COUNT; i++)
        failure_set(parser->failure, "%s %s,", parser->failure->message, NAMED_LAYOUTS[i].name);
    return failure_set(parser->failure, "%s%s recv, tc, ldm, query, send, main, log, io, rep or watchdog",
                       parser->failure->message, stands_alone ? " or entries of" : "");
}

static bool parse_type(struct parser *parser, unsigned *type)
{
    struct name name = peek_name(parser);
    struct suggestion suggestion = {.misspelt = name.text};
    for (*type = 0; *type < THREAD_TYPE_COUNT; ++*type) {
        if (strcasecmp(name.text, TYPES[*type].name) == 0) {
            parser->next += strlen(name.text);
            return true;
        }
        text_consider(&suggestion, TYPES[*type].name);
    }
    return refuse_type(parser, name.text, &suggestion);
}

static bool parse_entry(struct parser *parser, struct thread_entry *entry)
{
    if (!parse_type(parser, &entry->type))
        return false;
    const char *type = TYPES[entry->type].name;
    if (peek(parser) == '{')
        return refuse(parser, "'=' is missing before '{'; write %s={...}", type);
    if (!take(parser, '='))
        return true;
    if (!take(parser, '{'))
        return refuse(parser, "the opening brace is missing; write %s={count=N}, or just %s", type, type);
    return parse_attributes(parser, entry);
}

static bool check_entry(const struct thread_entry *entry, struct failure *failure)
{
    const char *type = TYPES[entry->type].name;
    uint32_t count = entry->numbers[ATTRIBUTE_COUNT];
    if (thread_entry_binds(entry) && (uint32_t)CPU_COUNT(&entry->cpus) < count)
        return failure_set(
            failure,
            "%s has count=%u, but cpubind lists only %d of the CPUs that this needs; list one for "
            "each thread, or share them with cpuset",
            type, count, CPU_COUNT(&entry->cpus));
    if (entry->numbers[ATTRIBUTE_THREAD_PRIO] > THREAD_PRIO_MAX)
        return failure_set(failure, "%s has thread_prio=%u; use 0 to %d", type,
                           entry->numbers[ATTRIBUTE_THREAD_PRIO], THREAD_PRIO_MAX);
    if (entry->has[ATTRIBUTE_THREAD_PRIO] && entry->numbers[ATTRIBUTE_REALTIME])
        return failure_set(
            failure, "%s has both thread_prio and realtime, which exclude each other; remove one", type);
    return true;
}

static bool add_entry(struct thread_config *config, const struct thread_entry *entry, struct failure *failure)
{
    const struct thread_type *type = &TYPES[entry->type];
    uint64_t threads = (uint64_t)config->thread_counts[entry->type] + entry->numbers[ATTRIBUTE_COUNT];
    if (threads > type->count_max)
        return failure_set(failure, "%s has a count of %llu in all; the most is %u", type->name,
                           (unsigned long long)threads, type->count_max);
    if (config->entry_count == ENTRIES_MAX)
        return failure_set(failure, "there are more than %d entries; join those of one type", ENTRIES_MAX);

    config->thread_counts[entry->type] = (unsigned)threads;
    if (powerof2(config->entry_count))
        config->entries =
            memory_need_resize(config->entries, MAX(config->entry_count * 2, 1) * sizeof *entry);
    config->entries[config->entry_count++] = *entry;
    return true;
}

static bool parse_entries(struct parser *parser, struct thread_config *config)
{
    do {
        struct thread_entry entry = {.numbers[ATTRIBUTE_COUNT] = 1};
        if (!parse_entry(parser, &entry) || !check_entry(&entry, parser->failure) ||
            !add_entry(config, &entry, parser->failure))
            return false;
    } while (take(parser, ','));
    return !peek(parser) ||
           refuse(parser, "unexpected \"%.16s\"; only a comma may stand between entries", parser->next);
}

static bool complete_type(struct thread_config *config, unsigned type, struct failure *failure)
{
    for (size_t i = 0; i < config->entry_count; i++) {
        if (config->entries[i].type == type)
            return config->thread_counts[type] >= TYPES[type].count_min ||
                   failure_set(failure, "%s has a count of 0, but a node needs that thread; use count=1",
                               TYPES[type].name);
    }
    struct thread_entry entry = {.type = type, .numbers[ATTRIBUTE_COUNT] = TYPES[type].count_if_omitted};
    return !TYPES[type].count_if_omitted || add_entry(config, &entry, failure);
}

bool thread_config_parse(struct thread_config *config, const char *text, struct failure *failure)
{
    *config = (struct thread_config){0};
    struct parser parser = {text, text, failure};
    bool is_valid = parse_entries(&parser, config);
    for (unsigned type = 0; is_valid && type < THREAD_TYPE_COUNT; type++)
        is_valid = complete_type(config, type, failure);
    if (!is_valid)
        thread_config_free(config);
    return is_valid;
}

void thread_config_free(struct thread_config *config)
{
    free(config->entries);
    *config = (struct thread_config){0};
}
