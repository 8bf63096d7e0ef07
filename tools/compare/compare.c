/* baton compare: which layout should I run?
 *
 *     arguments -> lineup -> trial, trial, ... -> verdict -> render_text, _json, _csv, _html
 */
#include "base/process.h"
#include "base/text.h"
#include "compare/arguments.h"
#include "compare/lineup.h"
#include "compare/phrase.h"
#include "compare/render.h"
#include "compare/trial.h"
#include "subcommands.h"

#include <errno.h>
#include <langinfo.h>
#include <libgen.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* So that a reader of the report can run it again. */
static char *quote_command_line(int argc, char **argv)
{
    static const char SAFE[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-=,/";
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    fputs("baton", out);
    for (int i = 0; i < argc; i++) {
        const char *quote = *argv[i] && strspn(argv[i], SAFE) == strlen(argv[i]) ? "" : "'";
        fprintf(out, " %s", quote);
        for (const char *c = argv[i]; *c; c++)
            *c == '\'' ? fputs("'\\''", out) : fputc(*c, out);
        fputs(quote, out);
    }
    return phrase_close(&phrase);
}

static void describe_host(struct comparison *comparison)
{
    machine_detect(&comparison->machine);
    struct utsname system;
    uname(&system);
    snprintf(comparison->kernel, sizeof comparison->kernel, "%s", system.release);
    snprintf(comparison->cpu_model, sizeof comparison->cpu_model, "%s", system.machine);

    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    if (!cpuinfo)
        return;
    char line[256];
    while (fgets(line, sizeof line, cpuinfo) &&
           sscanf(line, "model name : %127[^\n]", comparison->cpu_model) != 1)
        continue;
    fclose(cpuinfo);
}

static cpu_set_t siblings_here(int cpu)
{
    return machine_siblings("", cpu);
}

/* Asked before the measurements, which a wrong path would waste. Sets errno. */
static bool can_write(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = EISDIR;
        return !S_ISDIR(status.st_mode) && access(path, W_OK) == 0;
    }
    if (errno != ENOENT || *path == '\0' || path[strlen(path) - 1] == '/')
        return false;
    char *copy = text_format("%s", path);
    bool is_writable = access(dirname(copy), W_OK | X_OK) == 0;
    free(copy);
    return is_writable;
}

/* Repeats take turns, so that a slow minute of the machine falls on every layout alike. */
static bool take_turns(struct comparison *comparison, struct sandbox *sandbox)
{
    struct progress progress = {0};
    size_t trials = comparison->run_count * comparison->request.repeats;
    for (size_t i = 0; i < trials; i++) {
        struct run *run = &comparison->runs[i % comparison->run_count];
        struct trial_turn turn = {(unsigned)(i / comparison->run_count), (double)i / (double)trials,
                                  &progress};
        struct failure failure;
        if (!trial_run(&comparison->request, run, sandbox, turn, &failure)) {
            progress_clear(&progress);
            cli_fail(EXIT_FAILED, "%s: %s", run->layout, failure.message);
            return false;
        }
    }
    progress_clear(&progress);
    return true;
}

static bool measure(struct comparison *comparison, const char *data_parent)
{
    struct sandbox sandbox;
    struct failure failure;
    process_was_paused();
    if (!sandbox_create(&sandbox, data_parent, &failure)) {
        cli_fail(EXIT_FAILED, "%s", failure.message);
        return false;
    }
    bool measured = take_turns(comparison, &sandbox);
    sandbox_remove(&sandbox);
    if (process_was_paused())
        cli_notice("compare was stopped and continued, and that pause may be in its figures");
    return measured;
}

static bool write_html(const struct comparison *comparison, const struct verdict *verdict, const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    render_html(file, comparison, verdict);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale)
        return false;
    bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return is_utf8;
}

static int exit_status(const struct comparison *comparison, const struct verdict *verdict)
{
    int status = verdict->recommended ? EXIT_OK : EXIT_NEGATIVE;
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        if (run->errors)
            status = cli_fail(run->wrong_values ? EXIT_NEGATIVE : EXIT_FAILED, "%s: %s", run->layout,
                              run->first_error.message);
    }
    return status;
}

static int report(const struct comparison *comparison, const struct outputs *outputs)
{
    struct verdict verdict = verdict_reach(comparison);
    /* The file first: a reader that closes standard output early must not cost it. */
    bool html_failed = outputs->html_path && !write_html(comparison, &verdict, outputs->html_path);
    int html_error = errno;
    if (outputs->json)
        print_json(render_json(comparison, &verdict));
    else if (outputs->csv)
        render_csv(stdout, comparison, &verdict);
    else
        render_text(stdout, comparison, &verdict, locale_is_utf8());
    fflush(stdout);

    int status = exit_status(comparison, &verdict);
    verdict_free(&verdict);
    return html_failed ? cli_fail(EXIT_FAILED, "can't write %s: %s", outputs->html_path, strerror(html_error))
                       : status;
}

static cpu_set_t no_siblings(int cpu)
{
    return cpu_list_of(cpu);
}

/* A dry run may have a budget that this machine can't give. Its machine has the client's share on top. */
static bool plan(struct comparison *comparison, bool is_dry_run, struct failure *failure)
{
    unsigned budget = comparison->request.cpu_budget;
    if (!is_dry_run || budget <= comparison->machine.usable_cpus)
        return lineup_plan(comparison, siblings_here, failure);
    unsigned cpus = MIN(budget + MAX(budget / 2, 1), CPU_LIST_CPUS_MAX);
    cli_notice(
        "--cpu-budget %u is more than this process may use, so this is the plan for a machine with %u CPUs",
        budget, cpus);
    machine_pretend(&comparison->machine, cpus);
    return lineup_plan(comparison, no_siblings, failure);
}

/* What the nodes will ignore of their settings. The report itself shows how the threads are placed. */
static void give_notices(const struct comparison *comparison)
{
    struct notices given = {0};
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        for (size_t i = 0; i < run->config.notices.count; i++) {
            const char *line = run->config.notices.lines[i];
            if (notices_have(&run->config.layout.notices, line) || notices_have(&given, line))
                continue;
            notices_add(&given, "%s", line);
            cli_notice("notice: %s: %s", run->label, line);
        }
    }
    notices_free(&given);
}

static int compare(struct comparison *comparison, int argc, char **argv)
{
    struct outputs outputs = {0};
    struct failure failure;
    if (!arguments_parse(&comparison->request, &outputs, &comparison->machine, argc, argv, &failure) ||
        !plan(comparison, outputs.dry_run, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    if (outputs.html_path && !can_write(outputs.html_path))
        return cli_fail(EXIT_WRONG_CALL, "--html: can't write %s: %s", outputs.html_path, strerror(errno));

    give_notices(comparison);
    if (!outputs.dry_run)
        return measure(comparison, outputs.data_parent) ? report(comparison, &outputs) : EXIT_FAILED;
    if (outputs.json)
        print_json(render_json_plan(comparison));
    else
        render_text_plan(stdout, comparison);
    return EXIT_OK;
}

int compare_main(int argc, char **argv)
{
    struct comparison comparison = {.command_line = quote_command_line(argc, argv)};
    describe_host(&comparison);
    int status = compare(&comparison, argc, argv);
    comparison_free(&comparison);
    return status;
}
