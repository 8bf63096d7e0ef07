/* The `baton` command: finds the subcommand, and runs it. */
#include "base/bytes.h"
#include "base/process.h"
#include "common/cli.h"
#include "subcommands.h"

#include <locale.h>
#include <stdio.h>

#define NAME_OF(name, summary) #name,
#define FUNCTION_OF(name, summary) name##_main,
#define HELP_LINE_OF(name, summary) printf("  %-12s%s\n", #name, summary);

static const char *const names[] = {SUBCOMMAND_TABLE(NAME_OF)};
static int (*const functions[])(int, char **) = {SUBCOMMAND_TABLE(FUNCTION_OF)};

static int print_help(void)
{
    puts("Usage: baton SUBCOMMAND [ARGUMENT]... [FLAG]...\n\n"
         "Reads, loads, watches and tunes a baton node. A node is an in-memory database server, which\n"
         "speaks Redis's protocol and its own. `batond` starts one.\n\n"
         "Subcommands:");
    SUBCOMMAND_TABLE(HELP_LINE_OF)
    puts("\n`baton SUBCOMMAND --help` lists its flags, and `baton --version` gives the version.\n"
         "The exit status is 0 for success, 1 for a negative answer such as a missing key, 2 for a mistake\n"
         "in the command line, and 3 for any other failure.\n\n"
         "Examples:\n"
         "  baton compare               which thread layout is fastest on this machine?\n"
         "  baton put greeting hello\n"
         "  baton get greeting\n"
         "  baton top --port 7186");
    return EXIT_OK;
}

static int run_subcommand(int argc, char **argv)
{
    return functions[cli_choose("subcommand", argv[0], names, COUNT_OF(names))](argc, argv);
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return cli_fail(EXIT_WRONG_CALL, "which subcommand? `baton --help` lists them");
    const char *first = argv[1];
    if (strcmp(first, "--version") == 0) {
        puts("baton " BATON_VERSION);
        return EXIT_OK;
    }
    if (strcmp(first, "help") == 0 && argc > 2)
        return run_subcommand(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
        return print_help();
    if (first[0] == '-')
        return cli_fail(EXIT_WRONG_CALL, "a subcommand must come before %s; `baton --help` lists them",
                        first);
    return run_subcommand(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    process_guard_standard_streams();
    /* A limit on file sizes then fails a write, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    setlocale(LC_CTYPE, "C.UTF-8");
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(EXIT_FAILED, "can't write the output: %m");
    return status;
}
