/* Sends an operation for each staged row that is neither bad nor kept, with a bounded number under way. One
 * that ends with a temporary error is sent again, for as long as --timeout. The main thread only. */
#pragma once

#include "common/interruption.h"
#include "import_export/job.h"

struct row_sender_plan {
    const char *label; /* for the progress bar */
    /* Defines the row's operation, and returns the status of that. BATON_NO_SUCH_ROW says that it needs none.
     */
    int (*define)(void *context, const baton_value *row, baton_callback *callback, void *callback_context);
    /* Returns BATON_OK, or the error that ends the sending. */
    int (*take)(void *context, uint64_t line, struct bytes staged_row, const baton_result *result);
    void *context;
    struct interruption *interruption; /* ends it early; may be NULL */
};

struct row_sender_outcome {
    int status;               /* the first error */
    struct failure failure;   /* that in words */
    uint64_t first_open_line; /* of the first row that was not taken, or UINT64_MAX */
    uint64_t unknown_count;   /* rows that were sent, and got no answer */
};

/* If answers are still owed at its end, it closes the job's connection. */
struct row_sender_outcome row_sender_run(struct job *job, const struct row_sender_plan *plan);
