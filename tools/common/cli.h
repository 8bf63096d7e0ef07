/* What all subcommands share: exit statuses, flags, help and error messages. The main thread only.
 *
 * A subcommand lists its flags once, each with the variable that it sets; parsing and --help follow from
 * that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum exit_status {
    EXIT_OK = 0,
    EXIT_NEGATIVE = 1,   /* no such key, a wrong value read */
    EXIT_WRONG_CALL = 2, /* a wrong call or configuration */
    EXIT_FAILED = 3
};

/* Words of the command line. */
struct words {
    char **items;
    size_t count;
};

/* A list of flags ends with {0}. A row with only `help` is a heading, and one with only `more` includes a
 * list. */
struct flag {
    const char *name;     /* without dashes; every flag takes one dash or two */
    const char *argument; /* the value's name in the help, or NULL if the flag takes none */
    const char *help;     /* NULL hides the flag */
    bool one_dash;        /* how the help shows it */
    bool *given;          /* set if the flag appears; it may go with one of the next four */
    const char **text;
    struct words *list; /* gets every value of a flag that may repeat; the caller frees `items` */
    int64_t *integer;   /* from `min` to `max` */
    double *number;     /* from `min` to `max` */
    double min, max;
    const struct flag *more;
};

struct usage {
    const char *command;     /* "get", or "table create" */
    const char *synopsis;    /* of its arguments: "KEY" */
    const char *description; /* lines that each end in a newline */
    const char *examples;    /* the same; the help indents them */
    const struct flag *flags;
    size_t arguments_min, arguments_max;
};

/* Sets the flags' variables, and returns the other words, which live in `argv`. `argv[0]` is the subcommand.
 * It exits after --help, and after a wrong call. */
struct words cli_parse(const struct usage *usage, int argc, char **argv);

/* For a count of arguments that depends on the flags. It exits if they are too few or too many. */
void cli_expect_arguments(const struct usage *usage, struct words arguments, size_t min, size_t max);

/* These write "baton: ..." on standard error, with control characters escaped. cli_fail() returns `status`.
 */
__attribute__((format(printf, 2, 3))) int cli_fail(enum exit_status status, const char *format, ...);
__attribute__((format(printf, 1, 2))) void cli_notice(const char *format, ...);

/* The index of `word` among `choices`, in any letter case. Else it exits, with a suggestion or the choices.
 * `what` names the word in that message: "workload". */
size_t cli_choose(const char *what, const char *word, const char *const *choices, size_t count);
