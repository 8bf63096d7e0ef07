#include "blocks/recv/front_ends.h"

#include "blocks/recv/http_front.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/link_front.h"
#include "blocks/recv/native_front.h"
#include "blocks/recv/places.h"
#include "blocks/recv/refusals.h"
#include "blocks/recv/resp_front.h"
#include "blocks/recv/tls_front.h"
#include "protocol/http.h"
#include "protocol/native.h"

/* The first bytes tell the protocols apart. False if there are too few of them. */
OFF_PATH static bool choose_front_end(struct recv *recv, struct connection *connection)
{
    struct bytes first = intake_unread(connection);
    if (first.length == 0)
        return false;
    if (recv->pipeline->outside.tls && !connection->tls && tls_front_recognizes(first)) {
        tls_front_open(recv, connection);
        return true;
    }
    bool is_link = link_front_starts_with(first.data[0]);
    if (!is_link && refusals_is_foreign(first.data[0])) {
        refusals_open_foreign(connection);
        return true;
    }
    enum http_verdict is_http =
        is_link || native_starts_with(first.data[0]) ? HTTP_VERDICT_NO : http_recognize(first);
    if (is_http == HTTP_VERDICT_NEEDS_MORE)
        return false;
    if (refusals_lacks_tls(recv, connection))
        refusals_open_without_tls(connection);
    else if (is_link)
        link_front_open(connection);
    else if (is_http == HTTP_VERDICT_YES)
        http_front_open(connection);
    else if (native_starts_with(first.data[0]))
        native_front_open(recv->pipeline, connection);
    else
        resp_front_open(connection);
    return true;
}

OFF_PATH enum take_result front_ends_refuse_unfinished(struct recv *recv, struct connection *connection)
{
    const struct front_end *front_end = connection->reading.front_end;
    enum take_result result = TAKE_ENDS;
    if (front_end && front_end->refuse)
        result = front_end->refuse(recv, connection);
    else if (front_end)
        intake_reply(recv, connection, 0, BATON_BUFFERS_FULL, bytes_of(NULL, 0));
    connection->reading.must_refuse = result == TAKE_PAUSED;
    connection->reading.gives_up_ns = 0;
    return result;
}

/* Starts to time the last request that was taken, unless an earlier one is still being timed: see struct
 * latency_probe. The result counts for all requests since the last probe. A blocking command is not timed,
 * since its client chose to wait. */
static void set_probe(const struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    struct latency_probe *probe = &connection->probe;
    bool is_timed = !reading->has_just_blocked && reading->dialect != DIALECT_RAW;
    reading->has_just_blocked = false;
    if (atomic_load_explicit(&probe->since_ns, memory_order_acquire))
        return;
    probe->request_count = reading->issued - probe->until;
    probe->until = reading->issued;
    atomic_store_explicit(&probe->since_ns, is_timed ? recv->block.worker->now_ns : 0, memory_order_release);
}

enum take_result front_ends_take(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (unlikely(!reading->front_end)) {
        if (!choose_front_end(recv, connection))
            return TAKE_NEEDS_BYTES;
        /* HTTP is for probes, and a native client says in its HELLO whether it is an operator. */
        if (reading->dialect == DIALECT_RESP2 && !places_admit_client(recv, connection))
            return TAKE_ENDS;
    }
    reading->is_monitored = atomic_load_explicit(&recv->pipeline->admission.monitors, memory_order_relaxed);
    if (unlikely(reading->is_monitored) && write_gate_check_publishing(recv) == INTAKE_PAUSES)
        return TAKE_PAUSED;
    uint32_t issued = reading->issued;
    enum take_result result = reading->front_end->take(recv, connection);
    if (reading->issued != issued) {
        counter_add(&recv->outbox.tally->requests, reading->issued - issued);
        reading->unfinished_since_ns = recv->block.worker->now_ns;
        set_probe(recv, connection);
    }
    if (unlikely(reading->staged)) {
        input_release(&recv->buffers, reading->staged, 1);
        reading->staged = NULL;
    }
    return result;
}
