#include "import_export/row_sender.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>

enum { PENDING_ROWS_MAX = 16384, ROWS_PER_SEND = 512, ROW_BYTES_KEPT = 1024, RETRY_PAUSE_US = 20000 };

#define BYTES_UNDER_WAY_MAX (8 * MIB)

/* A row from when it is sent until its answer is taken. */
struct pending_row {
    struct row_sender *sender;
    struct pending_row *next; /* among the free ones, or those to send again */
    uint64_t line;
    struct buffer row;
};

struct row_sender {
    struct job *job;
    const struct row_sender_plan *plan;
    struct row_sender_outcome outcome;
    struct pending_row *free, *refused;
    size_t bytes_under_way;
    uint64_t refused_since_ns; /* 0 if a row was taken since the last temporary error */
    struct pending_row pending_rows[PENDING_ROWS_MAX];
};

static void fail(struct row_sender *sender, int status, const baton_result *result)
{
    if (sender->outcome.status != BATON_OK)
        return;
    sender->outcome.status = status;
    bool is_explained = result && result->status == status;
    sender->outcome.failure = target_describe_error(
        status, is_explained ? bytes_of(result->data, result->length) : bytes_of("", 0));
}

static void leave_open(struct row_sender *sender, uint64_t line)
{
    sender->outcome.first_open_line = MIN(sender->outcome.first_open_line, line);
}

static void release(struct pending_row *pending)
{
    struct row_sender *sender = pending->sender;
    sender->bytes_under_way -= pending->row.length;
    if (pending->row.capacity > ROW_BYTES_KEPT)
        buffer_free(&pending->row);
    buffer_clear(&pending->row);
    pending->next = sender->free;
    sender->free = pending;
}

static bool is_worth_retrying(struct row_sender *sender, int status)
{
    if (status == BATON_OK || baton_status_class_of(status) != BATON_CLASS_TEMPORARY)
        return false;
    uint64_t now_ns = clock_monotonic_ns();
    if (!sender->refused_since_ns)
        sender->refused_since_ns = now_ns;
    return (double)(now_ns - sender->refused_since_ns) / NS_PER_MS <
           sender->job->options.target.timeout_seconds * 1000;
}

static void on_result(const baton_result *result, void *context)
{
    struct pending_row *pending = context;
    struct row_sender *sender = pending->sender;
    if (is_worth_retrying(sender, result->status)) {
        pending->next = sender->refused;
        sender->refused = pending;
        return;
    }
    int status =
        sender->plan->take(sender->plan->context, pending->line, buffer_bytes(&pending->row), result);
    if (status == BATON_OK) {
        sender->refused_since_ns = 0;
    } else {
        fail(sender, status, result);
        leave_open(sender, pending->line);
        sender->outcome.unknown_count += baton_status_class_of(status) == BATON_CLASS_UNKNOWN;
    }
    release(pending);
}

static void send_row(struct pending_row *pending)
{
    struct row_sender *sender = pending->sender;
    baton_value row[BATON_COLUMNS_MAX];
    stage_unpack(buffer_bytes(&pending->row), row);
    int status = sender->plan->define(sender->plan->context, row, on_result, pending);
    if (status == BATON_OK)
        return;
    if (status != BATON_NO_SUCH_ROW) {
        fail(sender, status, NULL);
        leave_open(sender, pending->line);
    }
    release(pending);
}

static bool has_room(const struct row_sender *sender)
{
    return sender->free && sender->bytes_under_way < BYTES_UNDER_WAY_MAX;
}

/* False after the last row. */
static bool send_some(struct row_sender *sender, struct stage_cursor *cursor)
{
    const struct job *job = sender->job;
    for (size_t i = 0; i < ROWS_PER_SEND && has_room(sender); i++) {
        if (!stage_next(cursor))
            return false;
        if (line_set_has(&job->bad_rows.lines, cursor->line) || line_set_has(&job->stage.kept, cursor->line))
            continue;
        struct pending_row *pending = sender->free;
        sender->free = pending->next;
        pending->line = cursor->line;
        buffer_append_needed(&pending->row, cursor->row);
        sender->bytes_under_way += cursor->row.length;
        send_row(pending);
    }
    return true;
}

static void send_refused(struct row_sender *sender)
{
    usleep(RETRY_PAUSE_US);
    while (sender->refused) {
        struct pending_row *pending = sender->refused;
        sender->refused = pending->next;
        send_row(pending);
    }
}

static bool poll_for(struct row_sender *sender, size_t minimum)
{
    const struct job *job = sender->job;
    int status =
        baton_poll(job->opened.connection, minimum, (int)(job->options.target.timeout_seconds * 1000));
    if (status != BATON_OK)
        fail(sender, status, NULL);
    return status == BATON_OK;
}

static void send_all(struct row_sender *sender, struct stage_cursor *cursor)
{
    struct job *job = sender->job;
    struct interruption *interruption = sender->plan->interruption;
    bool has_more = true, is_answering = true;
    while (sender->outcome.status == BATON_OK && !(interruption && interruption_has_come(interruption)) &&
           (has_more || sender->refused || baton_pending(job->opened.connection) > 0)) {
        if (sender->refused && baton_pending(job->opened.connection) == 0)
            send_refused(sender);
        else if (!sender->refused && has_more)
            has_more = send_some(sender, cursor);
        is_answering = poll_for(sender, has_more && has_room(sender) && !sender->refused ? 0 : 1);
        progress_draw(&job->progress, sender->plan->label,
                      (double)cursor->offset / (double)MAX(scratch_length(&job->stage.file), 1), NULL);
    }
    while (is_answering && baton_pending(job->opened.connection) > 0)
        is_answering = poll_for(sender, 1);
    progress_clear(&job->progress);
}

struct row_sender_outcome row_sender_run(struct job *job, const struct row_sender_plan *plan)
{
    struct row_sender *sender = memory_need(sizeof *sender);
    sender->job = job;
    sender->plan = plan;
    sender->outcome.first_open_line = UINT64_MAX;
    for (size_t i = 0; i < PENDING_ROWS_MAX; i++) {
        sender->pending_rows[i].sender = sender;
        release(&sender->pending_rows[i]);
    }
    struct stage_cursor cursor = {.stage = &job->stage};
    send_all(sender, &cursor);
    if (baton_pending(job->opened.connection) > 0) {
        baton_close(job->opened.connection);
        job->opened.connection = NULL;
    }
    if (stage_next(&cursor))
        leave_open(sender, cursor.line);
    for (const struct pending_row *pending = sender->refused; pending; pending = pending->next)
        leave_open(sender, pending->line);

    struct row_sender_outcome outcome = sender->outcome;
    for (size_t i = 0; i < PENDING_ROWS_MAX; i++)
        buffer_free(&sender->pending_rows[i].row);
    buffer_free(&cursor.window);
    free(sender);
    return outcome;
}
