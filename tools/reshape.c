/* baton reshape: moves a running node's blocks to other threads. */
#include "common/print.h"
#include "common/report.h"
#include "common/target.h"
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
    int exit_status = target_connect(target, &connection);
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

int reshape_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    int64_t responsiveness = BATON_KEEP_RESPONSIVENESS;
    const struct flag flags[] = {
        {"responsiveness", "N", "0 (the largest batches) to 10 (the smallest)", .integer = &responsiveness,
         .max = RESPONSIVENESS_MAX},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "reshape",
        .synopsis = "[LAYOUT]",
        .description =
            "Changes a running node's threads, its SchedulerResponsiveness, or both. LAYOUT is a name or a\n"
            "ThreadConfig string. Clients see only a pause. If it fails, the old layout keeps running.\n"
            "A restart goes back to the configured layout.\n",
        .examples = "baton reshape three-stage\n"
                    "baton reshape 'main={count=0},tc,ldm={count=2}'\n"
                    "baton reshape --responsiveness 9\n",
        .flags = flags,
        .arguments_max = 1,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    const char *layout = arguments.count > 0 && *arguments.items[0] ? arguments.items[0] : NULL;
    if (!layout && responsiveness == BATON_KEEP_RESPONSIVENESS)
        return cli_fail(EXIT_WRONG_CALL,
                        "give a layout, --responsiveness N, or both: baton reshape three-stage");
    return reshape(&target, layout, (int)responsiveness);
}
