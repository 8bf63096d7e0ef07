/* baton checkpoint: runs one now, and shows its progress until it ends. */
#include "base/clock.h"
#include "common/print.h"
#include "common/report.h"
#include "common/target.h"
#include "common/terminal.h"
#include "subcommands.h"

#include <math.h>

enum { PROGRESS_INTERVAL_MS = 200 };

struct checkpoint {
    struct progress progress;
    bool is_over;
    int exit_status;
    json_t *answer;
};

static void on_end(const baton_result *result, void *context)
{
    struct checkpoint *checkpoint = context;
    if (checkpoint->is_over)
        return;
    checkpoint->is_over = true;
    progress_clear(&checkpoint->progress);
    struct bytes cause = bytes_of(result->data, result->length);
    checkpoint->exit_status = result->status == BATON_OK
                                  ? target_parse_json(result, &checkpoint->answer)
                                  : cli_fail(target_exit_status(result->status), "%s",
                                             target_describe_error(result->status, cause).message);
}

/* A checkpoint may take any time, so the timeout applies to these questions, which show that the node lives.
 */
static void show_progress(baton_connection *connection, struct checkpoint *checkpoint)
{
    int status = baton_await(connection, baton_stats(connection, NULL, NULL));
    if (status != BATON_OK)
        on_end(baton_last_result(connection), checkpoint);
    if (checkpoint->is_over)
        return;
    json_t *stats = json_loads(baton_last_result(connection)->data, 0, NULL);
    progress_draw(&checkpoint->progress, "checkpoint",
                  report_number(json_object_get(stats, "durability"), "checkpoint_progress"), "");
    json_decref(stats);
}

static void run_checkpoint(baton_connection *connection, double seconds, struct checkpoint *checkpoint)
{
    int status = baton_checkpoint_within(connection, (uint32_t)lround(seconds * 1000), on_end, checkpoint);
    if (status != BATON_OK)
        on_end(&(baton_result){status, "", 0}, checkpoint);
    while (!checkpoint->is_over)
        if (baton_poll(connection, 1, PROGRESS_INTERVAL_MS) == BATON_TIMED_OUT)
            show_progress(connection, checkpoint);
}

int checkpoint_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    double within_seconds = 0;
    const struct flag flags[] = {
        {"within", "SECONDS", "take about this long, which disturbs writes less (full speed)",
         .number = &within_seconds, .min = 0.001, .max = 86400},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "checkpoint",
        .description =
            "Runs a checkpoint now, and waits for its end. The node goes on serving meanwhile.\n"
            "A checkpoint copies all rows to disk. After it, a restart has less of the redo log, the log of\n"
            "changes, to replay. A node also runs checkpoints by itself.\n",
        .examples = "baton checkpoint\n"
                    "baton checkpoint --within 60\n",
        .flags = flags,
    };
    cli_parse(&usage, argc, argv);

    baton_connection *connection = NULL;
    int exit_status = target_connect_to_one(&target, "this checkpoint is of", &connection);
    if (exit_status != EXIT_OK)
        return exit_status;
    uint64_t start_ns = clock_monotonic_ns();
    struct checkpoint checkpoint = {0};
    run_checkpoint(connection, within_seconds, &checkpoint);
    baton_close(connection);

    if (checkpoint.answer && target.json)
        print_json(json_incref(checkpoint.answer));
    else if (checkpoint.answer)
        printf("checkpoint done in %s\n", quantity_duration((double)(clock_monotonic_ns() - start_ns)).text);
    json_decref(checkpoint.answer);
    return checkpoint.exit_status;
}
