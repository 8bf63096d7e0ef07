#include "blocks/recv/intake.h"

/* A burst ends now and then, so that tc can move a connection that never pauses. */
enum { BURST_LENGTH_MAX = 4096 };

static struct input_buffer *reference_sections(struct connection_reading *reading)
{
    struct input_buffer *input = reading->staged;
    if (unlikely(input)) {
        reading->staged = NULL;
        return input;
    }
    reading->input->references++;
    return reading->input;
}

/* Fills in what the reply will need, and takes the credit. */
static void enter(struct recv *recv, struct connection *connection, struct request *request)
{
    struct connection_reading *reading = &connection->reading;
    request->connection = connection;
    request->dialect = (uint8_t)reading->dialect;
    if (connection->is_ordered)
        request->id = reading->issued;
    reading->issued++;
    if (request->flags & REQUEST_HAS_NO_CREDIT)
        return;
    request->input = reference_sections(reading);
    reading->credits++;
    recv->credits--;
    recv->turn_left--;
}

static struct request *post(struct recv *recv, struct connection *connection, struct block *to,
                            enum signal_kind kind, const struct request *draft)
{
    struct request *request = block_post(&recv->block, to);
    *request = *draft;
    request->kind = kind;
    enter(recv, connection, request);
    return request;
}

/* What is on its way through a query block must not be overtaken. A request that has given its credit back is
 * answered, or has its place in a queue of the ldm. */
static bool end_burst(struct recv *recv, struct connection *connection)
{
    if (connection->reading.burst_length && connection->reading.credits > 0)
        return intake_pause(recv, READING_AWAITS_ANSWER);
    connection->reading.burst_length = 0;
    return true;
}

static bool join_burst(struct recv *recv, struct connection *connection, const struct request *draft,
                       uint8_t *flags)
{
    struct connection_reading *reading = &connection->reading;
    if (draft->flags & REQUEST_IN_TRANSACTION)
        return end_burst(recv, connection);
    if (reading->burst_length == BURST_LENGTH_MAX && !end_burst(recv, connection))
        return false;
    if (intake_in_flight(connection) == 0) {
        *flags = REQUEST_IN_BURST | REQUEST_STARTS_BURST;
        reading->burst_length = 1;
    } else if (reading->burst_length) {
        *flags = REQUEST_IN_BURST;
        reading->burst_length++;
    }
    return true;
}

/* Writers are slowed here, before they hold anything, when the node can't keep up with them. */
static bool admit_write(struct recv *recv)
{
    if (unlikely(atomic_load_explicit(&recv->pipeline->admission.write_holds, memory_order_relaxed)))
        return intake_pause(recv, READING_HELD);
    return true;
}

bool intake_issue_key(struct recv *recv, struct connection *connection, const struct request *draft)
{
    if (operation_has(draft, OPERATION_WRITES) && !admit_write(recv))
        return false;
    uint8_t burst_flags = 0;
    if (unlikely(recv->has_query) && !join_burst(recv, connection, draft, &burst_flags))
        return false;

    struct request *request = post(recv, connection, connection->tc, SIGNAL_KEY_REQUEST, draft);
    const struct key_hasher *hasher = &recv->pipeline->store.hasher;
    request->hash = draft->table == BATON_TABLE_KV
                        ? key_hash_tagged(hasher, request_key(draft))
                        : key_hash_partitioned(hasher, request_key(draft), draft->partition_key_length);
    request->flags |= burst_flags;
    return true;
}

bool intake_issue(struct recv *recv, struct connection *connection, struct block *to, enum signal_kind kind,
                  const struct request *draft)
{
    if (!end_burst(recv, connection))
        return false;
    post(recv, connection, to, kind, draft);
    return true;
}

/* One ldm keeps a connection's order by itself. With several, a plan is a barrier in both directions. */
static bool plans_are_barriers(const struct recv *recv)
{
    return recv->pipeline->shape->counts[BLOCK_LDM] > 1;
}

bool intake_admits_plan(struct recv *recv, struct connection *connection, bool writes)
{
    if (plans_are_barriers(recv) && intake_in_flight(connection) > 0)
        return intake_pause(recv, READING_AWAITS_ANSWER);
    return end_burst(recv, connection) && (!writes || admit_write(recv));
}

void intake_issue_plan(struct recv *recv, struct connection *connection, struct plan *plan)
{
    plan->request =
        *post(recv, connection, connection->tc, SIGNAL_PLAN_REQUEST, &(struct request){.plan = plan});
    connection->reading.awaits_idle = plans_are_barriers(recv);
    recv->turn_left -= MIN(plan->step_count, recv->turn_left);
}

struct buffer *intake_begin_reply(struct recv *recv, struct connection *connection, struct request *request,
                                  uint32_t id)
{
    *request = (struct request){.id = id, .flags = REQUEST_HAS_NO_CREDIT};
    enter(recv, connection, request);
    recv->turn_left -= recv->turn_left > 0;
    return outbox_begin(&recv->outbox, request);
}

OFF_PATH void intake_reply(struct recv *recv, struct connection *connection, uint32_t id, int status,
                           struct bytes body)
{
    struct request request;
    buffer_append(intake_begin_reply(recv, connection, &request, id), body);
    intake_end_reply(recv, &request, status);
}

void intake_issue_farewell(struct recv *recv, struct connection *connection)
{
    struct request draft = {.flags = REQUEST_HAS_NO_CREDIT};
    post(recv, connection, connection->tc, SIGNAL_CLIENT_GONE, &draft)->dialect = DIALECT_RAW;
}

const uint8_t *intake_stage(struct recv *recv, struct connection *connection, struct bytes bytes)
{
    struct connection_reading *reading = &connection->reading;
    input_release(&recv->buffers, reading->staged, 1);
    reading->staged = input_copy(&recv->buffers, bytes);
    return reading->staged ? reading->staged->bytes : NULL;
}

bool intake_authenticate(struct recv *recv, struct connection *connection, struct bytes password)
{
    const struct settings *settings = recv->pipeline->settings;
    uint8_t offered[BATON_PASSWORD_BYTES_MAX] = {0};
    bytes_copy(offered, bytes_of(password.data, MIN(password.length, sizeof offered)));

    volatile size_t difference = password.length ^ settings->password_length;
    for (size_t i = 0; i < sizeof offered; i++)
        difference |= (size_t)(offered[i] ^ settings->password[i]) * (i < settings->password_length);
    if (difference != 0 && settings->password_length != 0)
        return false;
    atomic_store(&connection->is_authenticated, true);
    return true;
}
