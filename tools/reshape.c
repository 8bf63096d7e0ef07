/* baton reshape: moves a running node's blocks to other threads. */
#include "common/glossary.h"
#include "common/layout_word.h"
#include "common/print.h"
#include "common/report.h"
#include "common/target.h"
#include "config/config_file.h"
#include "config/responsiveness.h"
#include "subcommands.h"

static void print_outcome(const json_t *answer)
{
    printf("now running %s, with responsiveness %.0f; requests paused for %s\n",
           report_string(answer, "layout").text, report_number(answer, "responsiveness"),
           quantity_duration(1000 * report_number(answer, "pause_us")).text);
}

static void print_notices(const json_t *notices)
{
    for (size_t i = 0; i < json_array_size(notices); i++)
        if (json_is_string(json_array_get(notices, i)))
            cli_notice("notice: %s", json_string_value(json_array_get(notices, i)));
}

static int reshape(const struct target *target, const char *layout, int responsiveness)
{
    baton_connection *connection = NULL;
    json_t *answer = NULL;
    int exit_status = target_connect_to_one(target, "this reshapes", &connection);
    if (exit_status == EXIT_OK)
        exit_status = target_await_json(
            connection, baton_reshape(connection, layout, responsiveness, NULL, NULL), &answer);
    baton_close(connection);
    if (exit_status != EXIT_OK)
        return exit_status;

    print_notices(json_object_get(answer, "notices"));
    if (target->json)
        print_json(json_incref(answer));
    else
        print_outcome(answer);
    json_decref(answer);
    return EXIT_OK;
}

static void note_what_needs_a_restart(const struct config *config)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        if (config_origin(config, setting) && strcmp(setting->name, "ThreadConfig") != 0 &&
            strcmp(setting->name, "SchedulerResponsiveness") != 0)
            cli_notice("notice: %s: a reshape leaves %s as it is", config_origin(config, setting),
                       setting->name);
}

/* The node may be on another machine, so it alone works the layout out. */
static int reshape_from_file(const struct target *target, const char *path, int responsiveness)
{
    struct config config;
    struct failure failure;
    config_begin(&config, &(struct machine){0});
    bool is_valid = config_file_read(&config, path, 0, &failure);
    bool has_responsiveness = config_origin(&config, settings_find("SchedulerResponsiveness"));
    if (is_valid && !config.settings.thread_config && !has_responsiveness)
        is_valid = failure_set(&failure, "%s sets neither ThreadConfig nor SchedulerResponsiveness", path);
    if (has_responsiveness && responsiveness == BATON_KEEP_RESPONSIVENESS)
        responsiveness = (int)config.settings.responsiveness;

    int exit_status = is_valid ? reshape(target, config.settings.thread_config, responsiveness)
                               : cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    if (exit_status == EXIT_OK) {
        for (size_t i = 0; i < config.notices.count; i++)
            cli_notice("notice: %s", config.notices.lines[i]);
        note_what_needs_a_restart(&config);
    }
    config_free(&config);
    return exit_status;
}

int reshape_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    int64_t responsiveness = BATON_KEEP_RESPONSIVENESS;
    const struct flag flags[] = {
        {"responsiveness", "N", "from 0, for large batches and throughput, to 10, for low latency",
         .integer = &responsiveness, .max = RESPONSIVENESS_MAX},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "reshape",
        .synopsis = "[LAYOUT]",
        .description = "Changes a running node's layout, its SchedulerResponsiveness setting, or both. "
                       "Clients see only a\n"
                       "pause. If it fails, the old layout keeps running. A restart goes back to the "
                       "configured layout.\n"
                       "LAYOUT is a name from `batond --help`, a value of the ThreadConfig setting, or a "
                       "configuration file.\n"
                       "\n" GLOSSARY_LAYOUT,
        .examples = "baton reshape three-stage\n"
                    "baton reshape 'main={count=0},tc,ldm={count=2}'\n"
                    "baton reshape node.conf\n"
                    "baton reshape --responsiveness 9\n",
        .flags = flags,
        .arguments_max = 1,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    const char *layout = arguments.count > 0 && *arguments.items[0] ? arguments.items[0] : NULL;
    if (!layout && responsiveness == BATON_KEEP_RESPONSIVENESS)
        return cli_fail(EXIT_WRONG_CALL,
                        "give a layout, --responsiveness N, or both: baton reshape three-stage");
    if (layout && layout_word_is_file(layout))
        return reshape_from_file(&target, layout, (int)responsiveness);
    return reshape(&target, layout, (int)responsiveness);
}
