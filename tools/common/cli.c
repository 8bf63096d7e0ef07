#include "common/cli.h"

#include "base/buffer.h"
#include "base/failure.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/print.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

enum { FLAGS_MAX = 128, HELP_COLUMN = 28, FIRST_FLAG_CODE = 256 };

/* A usage's flags, with the included lists laid out flat, as getopt wants them. */
struct parser {
    const struct usage *usage;
    size_t count;
    const struct flag *flags[FLAGS_MAX];
    const char *names[FLAGS_MAX];
    struct option options[FLAGS_MAX + 1];
};

static const struct flag help_flags[] = {{.name = "help", .help = "print this help"}, {.name = "h"}, {0}};

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
    struct failure line;
    vsnprintf(line.message, sizeof line.message, format, arguments);
    fflush(stdout);
    fputs("baton: ", stderr);
    print_escaped(stderr, bytes_of_string(line.message));
    fputc('\n', stderr);
}

int cli_fail(enum exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return status;
}

void cli_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

static const char *closest_of(const char *word, const char *const *choices, size_t count)
{
    struct suggestion suggestion = {.misspelt = word};
    for (size_t i = 0; i < count; i++)
        text_consider(&suggestion, choices[i]);
    return suggestion.best;
}

size_t cli_choose(const char *what, const char *word, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(word, choices[i]) == 0)
            return i;

    const char *closest = closest_of(word, choices, count);
    if (closest)
        exit(cli_fail(EXIT_WRONG_CALL, "unknown %s \"%.100s\"; did you mean \"%s\"?", what, word, closest));
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    cli_fail(EXIT_WRONG_CALL, "unknown %s \"%.100s\"; choose from %.*s", what, word, (int)list.length,
             list.data);
    buffer_free(&list);
    exit(EXIT_WRONG_CALL);
}

static bool is_end(const struct flag *flag)
{
    return !flag || (!flag->name && !flag->help && !flag->more);
}

static const char *dashes_of(const struct flag *flag)
{
    return flag->one_dash ? "-" : "--";
}

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; !is_end(flag); flag++) {
        if (flag->more) {
            print_flags(flag->more);
        } else if (!flag->name) {
            printf("\n%s\n", flag->help);
        } else if (flag->help) {
            int width =
                printf("  %s%s %s", dashes_of(flag), flag->name, flag->argument ? flag->argument : "");
            printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", flag->help);
        }
    }
}

static void print_help(const struct usage *usage)
{
    const char *synopsis = usage->synopsis ? usage->synopsis : "";
    printf("Usage: baton %s %s%s[FLAG]...\n\n%s\nFlags, with their defaults in parentheses:\n",
           usage->command, synopsis, *synopsis ? " " : "", usage->description);
    print_flags(help_flags);
    print_flags(usage->flags);
    puts("\nExamples:");
    for (const char *line = usage->examples; *line;) {
        size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

static void add_flags(struct parser *parser, const struct flag *flags)
{
    for (const struct flag *flag = flags; !is_end(flag); flag++) {
        add_flags(parser, flag->more);
        if (!flag->name)
            continue;
        require(parser->count < FLAGS_MAX);
        size_t index = parser->count++;
        parser->flags[index] = flag;
        parser->names[index] = flag->name;
        parser->options[index] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                                 NULL, FIRST_FLAG_CODE + (int)index};
    }
}

static const struct flag *find_flag(const struct parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->count; i++)
        if (strcmp(name, parser->names[i]) == 0)
            return parser->flags[i];
    return NULL;
}

/* The flag that `word` names in full. getopt would take a prefix too, which a later flag could make
 * ambiguous. */
static const struct flag *flag_of_word(const struct parser *parser, const char *word)
{
    const char *start = word + (word[1] == '-' ? 2 : 1);
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    const struct flag *flag = find_flag(parser, name);
    if (flag)
        return flag;

    int shown = (int)(start - word) + (int)strlen(name);
    const char *closest = closest_of(name, parser->names, parser->count);
    if (closest)
        exit(cli_fail(EXIT_WRONG_CALL, "unknown flag %.*s; did you mean %s%s?", shown, word,
                      dashes_of(find_flag(parser, closest)), closest));
    exit(cli_fail(EXIT_WRONG_CALL, "unknown flag %.*s; see `baton %s --help`%s", shown, word,
                  parser->usage->command,
                  parser->usage->arguments_max ? ". Put -- before an argument that starts with a dash" : ""));
}

static void set_number(const struct flag *flag, const char *text)
{
    char *end = NULL;
    errno = 0;
    double number = 0;
    if (flag->integer)
        number = (double)(*flag->integer = strtoll(text, &end, 10));
    else
        number = *flag->number = strtod(text, &end);
    if (errno != 0 || end == text || *end || !(number >= flag->min && number <= flag->max))
        exit(cli_fail(EXIT_WRONG_CALL, "%s%s takes a %snumber from %.15g to %.15g, not \"%.100s\"",
                      dashes_of(flag), flag->name, flag->integer ? "whole " : "", flag->min, flag->max,
                      text));
}

static void set_flag(const struct flag *flag, char *value)
{
    if (flag->given)
        *flag->given = true;
    if (flag->text)
        *flag->text = value;
    if (flag->integer || flag->number)
        set_number(flag, value);
    if (flag->list) {
        struct words *list = flag->list;
        list->items = memory_need_resize(list->items, (list->count + 1) * sizeof *list->items);
        list->items[list->count++] = value;
    }
}

/* Returns how many words the flag at `words` used. getopt takes the word before it for the program's name. */
static int take_flag(const struct parser *parser, int count, char **words)
{
    const struct flag *flag = flag_of_word(parser, words[0]);
    if (flag == &help_flags[0] || flag == &help_flags[1]) {
        print_help(parser->usage);
        exit(EXIT_OK);
    }
    optind = 0;
    if (getopt_long_only(count + 1, words - 1, "+:", parser->options, NULL) < FIRST_FLAG_CODE)
        exit(cli_fail(EXIT_WRONG_CALL, "%s%s %s%s", dashes_of(flag), flag->name,
                      flag->argument ? "needs a value: " : "takes no value",
                      flag->argument ? flag->argument : ""));
    if (optind > 2 && strncmp(optarg, "--", 2) == 0 && find_flag(parser, optarg + 2))
        exit(cli_fail(EXIT_WRONG_CALL, "%s%s needs a value: %s, but the flag %s follows it", dashes_of(flag),
                      flag->name, flag->argument, optarg));
    set_flag(flag, optarg);
    return optind - 1;
}

/* A lone dash and a negative number are arguments. */
static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

void cli_expect_arguments(const struct usage *usage, struct words arguments, size_t min, size_t max)
{
    if (arguments.count > max)
        exit(cli_fail(EXIT_WRONG_CALL, "unexpected argument \"%.100s\"; see `baton %s --help`",
                      arguments.items[max], usage->command));
    if (arguments.count < min)
        exit(cli_fail(EXIT_WRONG_CALL, "an argument is missing: baton %s %s", usage->command,
                      usage->synopsis));
}

struct words cli_parse(const struct usage *usage, int argc, char **argv)
{
    struct parser parser = {.usage = usage};
    add_flags(&parser, help_flags);
    add_flags(&parser, usage->flags);

    struct words arguments = {.items = argv + 1};
    bool flags_ended = false;
    for (int next = 1; next < argc;) {
        if (flags_ended || !is_flag(argv[next])) {
            arguments.items[arguments.count++] = argv[next++];
        } else if (strcmp(argv[next], "--") == 0) {
            flags_ended = true;
            next++;
        } else {
            next += take_flag(&parser, argc - next, argv + next);
        }
    }
    cli_expect_arguments(usage, arguments, usage->arguments_min, usage->arguments_max);
    return arguments;
}
