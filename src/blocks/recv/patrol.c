#include "blocks/recv/patrol.h"

#include "base/log.h"
#include "blocks/recv/closing.h"
#include "blocks/recv/places.h"
#include "blocks/recv/reading.h"

/* How long a connection in a spare place (places.h) has to show that it is a probe or an operator. While all
 * spare places are taken, one that has sent nothing gets far less. */
#define SPARE_NS NS_PER_SECOND
#define CROWDED_SPARE_NS (20 * NS_PER_MS)
#define LINGER_QUIET_NS (5 * NS_PER_SECOND)
#define LINGER_NS_MAX (30 * NS_PER_SECOND)
#define DEADLINE_PRECISION_NS (10 * NS_PER_MS)
#define SLICE_INTERVAL_NS NS_PER_MS

enum { CHECKS_FOR_A_SLICE = 64, ROUNDS_IN_A_TIMEOUT = 15 };

static bool is_undecided(const struct connection_reading *reading)
{
    return reading->place == PLACE_SPARE && reading->state < READING_ENDED;
}

static uint64_t deadline_of(const struct recv *recv, const struct connection_reading *reading)
{
    if (reading->is_cut_off)
        return CLOCK_NEVER;
    if (reading->has_lost_rights)
        return 0;
    if (reading->state == READING_LINGERING)
        return MIN(MAX(reading->since_ns, reading->discarded_ns) + LINGER_QUIET_NS,
                   reading->since_ns + (reading->needs_login ? LINGER_QUIET_NS : LINGER_NS_MAX));
    if (is_undecided(reading)) {
        const struct admission *admission = &recv->pipeline->admission;
        bool is_crowded = atomic_load(&admission->spare_count) >= admission->spare_places;
        bool is_silent = !reading->front_end && reading->tls_stage == TLS_UNUSED;
        return reading->since_ns + (is_crowded && is_silent ? CROWDED_SPARE_NS : SPARE_NS);
    }
    if (reading->needs_login || reading->place == PLACE_SPARE || reading->tls_stage == TLS_SHAKES_HANDS)
        return reading->since_ns + recv->pipeline->settings->login_timeout_ms * NS_PER_MS;
    return CLOCK_NEVER;
}

/* The spare places can become crowded without a word to this block. */
static void look_again(struct recv *recv, const struct connection_reading *reading, uint64_t deadline_ns)
{
    uint64_t soon_ns = recv->block.worker->now_ns + DEADLINE_PRECISION_NS;
    recv->patrol.deadlines_due_ns =
        MIN(recv->patrol.deadlines_due_ns, is_undecided(reading) ? soon_ns : MAX(soon_ns, deadline_ns));
}

static void set_timer(struct recv *recv)
{
    block_set_timer(&recv->block, recv->patrol.deadlines_due_ns);
    if (!TAILQ_EMPTY(&recv->all))
        block_set_timer(&recv->block, recv->patrol.slice_due_ns);
}

void patrol_watch(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    uint64_t deadline_ns = deadline_of(recv, reading);
    if (deadline_ns != CLOCK_NEVER && !reading->is_timed) {
        TAILQ_INSERT_TAIL(&recv->patrol.timed, connection, reading.in_timed);
        reading->is_timed = true;
    }
    look_again(recv, reading, deadline_ns);
    set_timer(recv);
}

static void stop_timing(struct recv *recv, struct connection *connection)
{
    if (connection->reading.is_timed)
        TAILQ_REMOVE(&recv->patrol.timed, connection, reading.in_timed);
    connection->reading.is_timed = false;
}

void patrol_forget(struct recv *recv, struct connection *connection)
{
    stop_timing(recv, connection);
    if (recv->patrol.next == connection)
        recv->patrol.next = TAILQ_NEXT(connection, reading.in_all);
}

static void cut_off(struct recv *recv, struct connection *connection, enum recv_warning warning,
                    const char *why)
{
    if (recv_may_warn(recv, warning)) {
        log_warning("closing connection %lu from %s: %s", connection->id,
                    recv_name_peer(recv, connection).text, why);
    }
    closing_cut_off(recv, connection);
}

/* For a spare place whose time is up. Its first bytes may have come while this thread had other work, so its
 * socket is read once more before the decision. */
static void admit_or_turn_away(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (reading->state == READING_IDLE && !reading->was_read_once_more) {
        reading->was_read_once_more = reading->is_readable = true;
        reading_set_state(recv, connection, READING_READY);
    } else if (reading->state != READING_READY && !places_admit_client(recv, connection)) {
        reading_stop(recv, connection);
    }
    look_again(recv, reading, 0);
}

static void expire(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (reading->has_lost_rights) {
        cut_off(recv, connection, WARNING_LOST_RIGHTS, "its user has been removed, or has lost rights");
    } else if (is_undecided(reading)) {
        admit_or_turn_away(recv, connection);
    } else if (reading->state >= READING_ENDED) {
        closing_cut_off(recv, connection);
    } else if (reading->tls_stage == TLS_SHAKES_HANDS) {
        cut_off(recv, connection, WARNING_TLS_FAILED,
                "it has not finished its TLS handshake within LoginTimeout");
    } else {
        cut_off(recv, connection, WARNING_NO_LOGIN, "it has not logged in within LoginTimeout");
    }
}

static void check_deadlines(struct recv *recv)
{
    recv->patrol.deadlines_due_ns = CLOCK_NEVER;
    for (struct connection *connection = TAILQ_FIRST(&recv->patrol.timed), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, reading.in_timed);
        uint64_t deadline_ns = deadline_of(recv, &connection->reading);
        if (deadline_ns == CLOCK_NEVER)
            stop_timing(recv, connection);
        else if (deadline_ns > recv->block.worker->now_ns)
            look_again(recv, &connection->reading, deadline_ns);
        else
            expire(recv, connection);
    }
}

/* Asks the kernel about each connection once a round, a slice at a time. The silence that counts is one round
 * shorter than the timeout, so that no client outlasts that. */
static void look_for_vanished(struct recv *recv)
{
    struct network *network = recv->pipeline->outside.network;
    uint32_t timeout_ms = recv->pipeline->settings->vanished_client_timeout_ms;
    uint32_t round_ms = timeout_ms / ROUNDS_IN_A_TIMEOUT;
    if (!recv->patrol.next)
        recv->patrol.next = TAILQ_FIRST(&recv->all);
    for (unsigned i = 0; i < CHECKS_FOR_A_SLICE && recv->patrol.next; i++) {
        struct connection *connection = recv->patrol.next;
        recv->patrol.next = TAILQ_NEXT(connection, reading.in_all);
        if (!connection->reading.is_cut_off &&
            network->has_vanished(network, connection->socket, timeout_ms - round_ms))
            cut_off(recv, connection, WARNING_VANISHED,
                    "its machine has not answered for VanishedClientTimeout");
    }
    recv->patrol.slice_due_ns =
        recv->block.worker->now_ns + (recv->patrol.next ? SLICE_INTERVAL_NS : round_ms * NS_PER_MS);
}

void patrol_on_timer(struct recv *recv)
{
    if (recv->block.worker->now_ns >= recv->patrol.deadlines_due_ns)
        check_deadlines(recv);
    if (recv->block.worker->now_ns >= recv->patrol.slice_due_ns)
        look_for_vanished(recv);
    set_timer(recv);
}
