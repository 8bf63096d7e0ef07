/* Writes the staged rows, each as a transaction of its own, and says how far it came if it can't finish. */
#include "import_export/row_sender.h"

#include <inttypes.h>

static int write_row(void *context, const baton_value *row, baton_callback *callback, void *callback_context)
{
    const struct job *job = context;
    return (job->options.existing == EXISTING_REPLACE ? baton_row_write : baton_row_insert)(
        job->opened.connection, NULL, job->opened.table, row, callback, callback_context);
}

/* A clash now is with a row that another client wrote since the check. */
static int take_written(void *context, uint64_t line, struct bytes staged_row, const baton_result *result)
{
    (void)staged_row;
    struct job *job = context;
    bool is_clash = result->status == BATON_ROW_EXISTS || result->status == BATON_DUPLICATE;
    if (result->status == BATON_OK)
        job->loaded_count++;
    else if (result->status == BATON_ROW_EXISTS && job->options.existing == EXISTING_KEEP)
        job->kept_count++;
    else if (is_clash && job->options.skip_bad_rows)
        bad_rows_add(&job->bad_rows, line, NULL, "%s", baton_status_text(result->status));
    else
        return result->status;
    return BATON_OK;
}

static void explain_stop(const struct job *job, const struct row_sender_outcome *outcome)
{
    cli_notice("%s", outcome->status == BATON_OK ? "interrupted" : outcome->failure.message);
    cli_notice("%" PRIu64 " of %" PRIu64 " rows were loaded, among them all before line %" PRIu64,
               job->loaded_count, job->due_count, outcome->first_open_line);
    if (outcome->unknown_count > 0)
        cli_notice("%" PRIu64 " more were sent and got no answer, so they may have been loaded",
                   outcome->unknown_count);
    cli_notice("to load the rest, run it again%s%s",
               job->options.create ? " without --create and --key," : "",
               job->options.existing == EXISTING_REFUSE ? " with --existing keep" : "");
}

int load_rows(struct job *job)
{
    if (job->options.create) {
        int status = baton_table_create(job->opened.connection, job->opened.table);
        if (status != BATON_OK)
            return target_report(job->opened.connection, status);
    }
    struct interruption interruption;
    interruption_hold(&interruption);
    struct row_sender_plan plan = {"load", write_row, take_written, job, &interruption};
    struct row_sender_outcome outcome = row_sender_run(job, &plan);
    job->unknown_count = outcome.unknown_count;
    bool is_complete = outcome.first_open_line == UINT64_MAX;
    if (!is_complete)
        explain_stop(job, &outcome);
    /* The signal is spent, so that the caller still prints the counts. */
    interruption.signal = 0;
    interruption_release(&interruption);
    return is_complete ? EXIT_OK : EXIT_FAILED;
}
