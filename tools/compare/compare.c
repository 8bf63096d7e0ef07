/* baton compare: which layout should I run?
 *
 *     arguments -> lineup -> turns: trial, trial, ... -> verdict -> render_text, _json, _csv, _html
 */
#include "base/process.h"
#include "base/text.h"
#include "compare/arguments.h"
#include "compare/lineup.h"
#include "compare/phrase.h"
#include "compare/render.h"
#include "compare/turns.h"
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
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    fputs("baton", out);
    for (int i = 0; i < argc; i++) {
        char *word = print_shell_word(argv[i]);
        fprintf(out, " %s", word);
        free(word);
    }
    return phrase_close(&phrase);
}

static void describe_system(struct comparison *comparison)
{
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

static bool measure(struct comparison *comparison, struct remote *remote, const char *data_parent)
{
    process_was_paused();
    bool measured = request_is_remote(&comparison->request)
                        ? turns_take_on_running_node(comparison, remote)
                        : turns_take_on_new_nodes(comparison, data_parent);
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
        render_text(stdout, comparison, &verdict,
                    (struct text_style){locale_is_utf8(), outputs->is_verbose, outputs->shows_curve});
    fflush(stdout);

    int status = exit_status(comparison, &verdict);
    verdict_free(&verdict);
    return html_failed ? cli_fail(EXIT_FAILED, "can't write %s: %s", outputs->html_path, strerror(html_error))
                       : status;
}

/* A dry run may be for another machine. One that a budget asks for has the client's share on top. */
static void pretend_machine(struct comparison *comparison, struct topology topology)
{
    unsigned budget = comparison->request.cpu_budget;
    if (topology.sockets) {
        machine_pretend_topology(&comparison->machine, topology);
        snprintf(comparison->cpu_model, sizeof comparison->cpu_model, "a described machine, %ux%ux%u",
                 topology.sockets, topology.cores, topology.threads);
    } else if (budget > comparison->machine.usable_cpus) {
        unsigned cpus = MIN(budget + MAX(budget / 2, 1), CPU_LIST_CPUS_MAX);
        cli_notice("--cpu-budget %u is more than this process may use, so this is the plan for a machine "
                   "with %u CPUs",
                   budget, cpus);
        machine_pretend(&comparison->machine, cpus);
    }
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

static int compare(struct comparison *comparison, struct remote *remote, int argc, char **argv)
{
    struct outputs outputs = {0};
    struct failure failure;
    if (!arguments_parse(&comparison->request, &outputs, &comparison->machine, argc, argv, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    if (outputs.html_path && !can_write(outputs.html_path))
        return cli_fail(EXIT_WRONG_CALL, "--html: can't write %s: %s", outputs.html_path, strerror(errno));

    if (request_is_remote(&comparison->request)) {
        int status = remote_survey(remote, comparison);
        if (status != EXIT_OK)
            return status;
    } else {
        describe_system(comparison);
        if (outputs.dry_run)
            pretend_machine(comparison, outputs.topology);
    }
    if (!lineup_plan(comparison, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);

    give_notices(comparison);
    if (!outputs.dry_run)
        return measure(comparison, remote, outputs.data_parent) ? report(comparison, &outputs) : EXIT_FAILED;
    if (outputs.json)
        print_json(render_json_plan(comparison));
    else
        render_text_plan(stdout, comparison);
    return EXIT_OK;
}

int compare_main(int argc, char **argv)
{
    struct comparison comparison = {.command_line = quote_command_line(argc, argv)};
    struct remote remote = {0};
    machine_detect(&comparison.machine);
    int status = compare(&comparison, &remote, argc, argv);
    remote_free(&remote);
    comparison_free(&comparison);
    return status;
}
