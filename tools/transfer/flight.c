#include "transfer/flight.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>

enum { SEATS = 16384, ROWS_PER_SEND = 512, SEAT_BYTES_KEPT = 1024, RETRY_PAUSE_US = 20000 };

#define BYTES_UNDER_WAY_MAX (8 * MIB)

struct seat {
    struct flight *flight;
    struct seat *next; /* among the free ones, or those to send again */
    uint64_t line;
    struct buffer row;
};

struct flight {
    struct job *job;
    const struct flight_plan *plan;
    struct flight_outcome outcome;
    struct seat *free, *refused;
    size_t bytes_under_way;
    uint64_t refused_since_ns; /* 0 if a row was taken since the last temporary error */
    struct seat seats[SEATS];
};

static void fail(struct flight *flight, int status, const baton_result *result)
{
    if (flight->outcome.status != BATON_OK)
        return;
    flight->outcome.status = status;
    bool is_explained = result && result->status == status;
    flight->outcome.failure = target_describe_error(
        status, is_explained ? bytes_of(result->data, result->length) : bytes_of("", 0));
}

static void leave_open(struct flight *flight, uint64_t line)
{
    flight->outcome.first_open_line = MIN(flight->outcome.first_open_line, line);
}

static void release(struct seat *seat)
{
    struct flight *flight = seat->flight;
    flight->bytes_under_way -= seat->row.length;
    if (seat->row.capacity > SEAT_BYTES_KEPT)
        buffer_free(&seat->row);
    buffer_clear(&seat->row);
    seat->next = flight->free;
    flight->free = seat;
}

static bool is_worth_retrying(struct flight *flight, int status)
{
    if (status == BATON_OK || baton_status_class_of(status) != BATON_CLASS_TEMPORARY)
        return false;
    uint64_t now_ns = clock_monotonic_ns();
    if (!flight->refused_since_ns)
        flight->refused_since_ns = now_ns;
    return (double)(now_ns - flight->refused_since_ns) / NS_PER_MS <
           flight->job->options.target.timeout_seconds * 1000;
}

static void on_result(const baton_result *result, void *context)
{
    struct seat *seat = context;
    struct flight *flight = seat->flight;
    if (is_worth_retrying(flight, result->status)) {
        seat->next = flight->refused;
        flight->refused = seat;
        return;
    }
    int status = flight->plan->take(flight->plan->context, seat->line, buffer_bytes(&seat->row), result);
    if (status == BATON_OK) {
        flight->refused_since_ns = 0;
    } else {
        fail(flight, status, result);
        leave_open(flight, seat->line);
        flight->outcome.unknown_count += baton_status_class_of(status) == BATON_CLASS_UNKNOWN;
    }
    release(seat);
}

static void send_row(struct seat *seat)
{
    struct flight *flight = seat->flight;
    baton_value row[BATON_COLUMNS_MAX];
    stage_unpack(buffer_bytes(&seat->row), row);
    int status = flight->plan->define(flight->plan->context, row, on_result, seat);
    if (status == BATON_OK)
        return;
    if (status != BATON_NO_SUCH_ROW) {
        fail(flight, status, NULL);
        leave_open(flight, seat->line);
    }
    release(seat);
}

static bool has_room(const struct flight *flight)
{
    return flight->free && flight->bytes_under_way < BYTES_UNDER_WAY_MAX;
}

/* False after the last row. */
static bool send_some(struct flight *flight, struct stage_cursor *cursor)
{
    const struct job *job = flight->job;
    for (size_t i = 0; i < ROWS_PER_SEND && has_room(flight); i++) {
        if (!stage_next(cursor))
            return false;
        if (line_set_has(&job->bad_rows.lines, cursor->line) || line_set_has(&job->stage.kept, cursor->line))
            continue;
        struct seat *seat = flight->free;
        flight->free = seat->next;
        seat->line = cursor->line;
        buffer_append_needed(&seat->row, cursor->row);
        flight->bytes_under_way += cursor->row.length;
        send_row(seat);
    }
    return true;
}

static void send_refused(struct flight *flight)
{
    usleep(RETRY_PAUSE_US);
    while (flight->refused) {
        struct seat *seat = flight->refused;
        flight->refused = seat->next;
        send_row(seat);
    }
}

static bool poll_for(struct flight *flight, size_t minimum)
{
    const struct job *job = flight->job;
    int status =
        baton_poll(job->opened.connection, minimum, (int)(job->options.target.timeout_seconds * 1000));
    if (status != BATON_OK)
        fail(flight, status, NULL);
    return status == BATON_OK;
}

static void fly(struct flight *flight, struct stage_cursor *cursor)
{
    struct job *job = flight->job;
    struct interruption *interruption = flight->plan->interruption;
    bool has_more = true, is_answering = true;
    while (flight->outcome.status == BATON_OK && !(interruption && interruption_has_come(interruption)) &&
           (has_more || flight->refused || baton_pending(job->opened.connection) > 0)) {
        if (flight->refused && baton_pending(job->opened.connection) == 0)
            send_refused(flight);
        else if (!flight->refused && has_more)
            has_more = send_some(flight, cursor);
        is_answering = poll_for(flight, has_more && has_room(flight) && !flight->refused ? 0 : 1);
        progress_draw(&job->progress, flight->plan->label,
                      (double)cursor->offset / (double)MAX(scratch_length(&job->stage.file), 1), NULL);
    }
    while (is_answering && baton_pending(job->opened.connection) > 0)
        is_answering = poll_for(flight, 1);
    progress_clear(&job->progress);
}

struct flight_outcome flight_run(struct job *job, const struct flight_plan *plan)
{
    struct flight *flight = memory_need(sizeof *flight);
    flight->job = job;
    flight->plan = plan;
    flight->outcome.first_open_line = UINT64_MAX;
    for (size_t i = 0; i < SEATS; i++) {
        flight->seats[i].flight = flight;
        release(&flight->seats[i]);
    }
    struct stage_cursor cursor = {.stage = &job->stage};
    fly(flight, &cursor);
    if (baton_pending(job->opened.connection) > 0) {
        baton_close(job->opened.connection);
        job->opened.connection = NULL;
    }
    if (stage_next(&cursor))
        leave_open(flight, cursor.line);
    for (const struct seat *seat = flight->refused; seat; seat = seat->next)
        leave_open(flight, seat->line);

    struct flight_outcome outcome = flight->outcome;
    for (size_t i = 0; i < SEATS; i++)
        buffer_free(&flight->seats[i].row);
    buffer_free(&cursor.window);
    free(flight);
    return outcome;
}
