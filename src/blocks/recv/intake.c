#include "blocks/recv/intake.h"

/* A burst ends now and then, so that tc can move a connection that never pauses. */
enum { BURST_LENGTH_MAX = 4096 };
/* A task with many keys uses up more of a turn than one request does. */
enum { KEYS_WORTH_A_REQUEST = 4 };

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
    if (connection->is_ordered) {
        request->id = reading->issued;
        request->follows_nothing = reading->issued == reading->answered;
    }
    reading->issued++;
    if (request->flags & REQUEST_HAS_NO_CREDIT) {
        /* It was staged for a request that is now refused, and the next must not take it for its own. */
        if (unlikely(reading->staged))
            input_release(&recv->buffers, reference_sections(reading), 1);
        return;
    }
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

/* Ends the burst (signals/burst.h), so that a request of another kind can follow. That must not overtake what
 * is on its way through a query block, so it waits until all credits are back: those requests are answered,
 * or have their place in an ldm's wait queue. False means TAKE_PAUSED. */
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

/* A transaction's redo is claimed at its commit, and a typed table's by the ldm, since a row's size is only
 * known there. */
static struct write_demand demand_of(const struct request *draft, unsigned traits)
{
    struct write_demand demand = {.writes = true, .grows = !(traits & COMMAND_FREES)};
    if (table_is_database(draft->table) && !(draft->flags & REQUEST_IN_TRANSACTION)) {
        demand.bytes = (size_t)draft->key_length + draft->value_length;
        demand.redo_bytes = request_redo_bytes(draft);
    }
    return demand;
}

static uint64_t hash_of(const struct key_hasher *hasher, const struct request *draft)
{
    struct bytes key = request_key(draft);
    uint64_t hash = key_hash(hasher, key);
    return table_is_database(draft->table)
               ? key_hash_apply_tag(hasher, hash, key)
               : key_hash_apply_prefix(hasher, hash, key, draft->partition_key_length);
}

/* Field by field, the draft never leaves the registers. A copy of the whole would wait for each of its narrow
 * stores to reach the cache, which takes as long as parsing does. */
static struct request *post_on_key(struct recv *recv, struct connection *connection,
                                   const struct request *draft, uint8_t flags)
{
    uint64_t hash = hash_of(&recv->pipeline->store.hasher, draft);
    struct request *request = block_post(&recv->block, connection->tc);
    *request = (struct request){.kind = SIGNAL_KEY_REQUEST,
                                .opcode = draft->opcode,
                                .id = draft->id,
                                .hash = hash,
                                .key = draft->key,
                                .key_length = draft->key_length,
                                .value_length = draft->value_length,
                                .flags = draft->flags | flags,
                                .value_gap = draft->value_gap,
                                .partition_key_length = draft->partition_key_length,
                                .table = draft->table,
                                .argument_count = draft->argument_count};
    enter(recv, connection, request);
    return request;
}

bool intake_issue_key(struct recv *recv, struct connection *connection, const struct request *draft,
                      unsigned traits)
{
    struct write_demand demand = {0};
    if (traits & COMMAND_WRITES) {
        demand = demand_of(draft, traits);
        int status = write_gate_check(recv, connection, &demand);
        if (unlikely(status != BATON_OK)) {
            if (status != INTAKE_PAUSES)
                intake_reply(recv, connection, draft->id, status, bytes_of(NULL, 0));
            return status != INTAKE_PAUSES;
        }
    }
    uint8_t burst_flags = 0;
    if (unlikely(recv->has_query) && !join_burst(recv, connection, draft, &burst_flags))
        return false;

    struct request *request = post_on_key(recv, connection, draft, burst_flags);
    if (demand.writes) {
        connection->reading.writes_until = connection->reading.issued;
        if (unlikely(traits & COMMAND_CLAIMS) && recv->gate.is_durable)
            connection->reading.claims_until = connection->reading.issued;
        request->flags |= write_gate_take_claim(recv, demand.redo_bytes) ? REQUEST_HAS_REDO_CLAIM : 0;
    }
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

int intake_admit_task(struct recv *recv, struct connection *connection, const struct write_demand *demand)
{
    if (!end_burst(recv, connection) ||
        (unlikely(demand->publishes) && write_gate_check_publishing(recv) == INTAKE_PAUSES))
        return INTAKE_PAUSES;
    return demand->writes ? write_gate_check(recv, connection, demand) : BATON_OK;
}

/* Makes the task borrow all partitions, for either of two reasons. A script may touch any key, unless
 * ScriptKeys forbids that. And the cache of scripts belongs to no partition, so only this keeps a command
 * that looks there in order with one of the same connection that adds to it, and is still in flight. */
OFF_PATH static void widen_for_scripts(const struct recv *recv, struct connection *connection,
                                       struct command_list *list)
{
    struct connection_reading *reading = &connection->reading;
    bool adds = list->traits & COMMAND_ADDS_A_SCRIPT, needs = list->traits & COMMAND_NEEDS_SCRIPTS;
    bool has_any_key =
        (list->traits & COMMAND_IS_SCRIPT) && recv->pipeline->settings->script_keys == SCRIPT_KEYS_ANY;
    uint32_t in_flight = intake_in_flight(connection);
    if (has_any_key || (needs && in_flight > reading->issued - reading->script_adds_until) ||
        (adds && in_flight > reading->issued - reading->script_needs_until))
        list->traits |= COMMAND_ON_ALL_PARTITIONS;
    list->empties_kv |= has_any_key && (list->traits & COMMAND_WRITES);
    reading->script_adds_until = adds ? reading->issued : reading->script_adds_until;
    reading->script_needs_until = needs ? reading->issued : reading->script_needs_until;
}

/* A command on all partitions may run in slices, and its connection's later commands must not pass it. A
 * script runs in one piece, so `awaits_idle` is set before it is widened. */
void intake_issue_task(struct recv *recv, struct connection *connection, struct task *task,
                       const struct write_demand *demand)
{
    struct connection_reading *reading = &connection->reading;
    task->list.version = dialect_version(reading->dialect);
    task->list.demand = *demand;
    task->redo_claim = write_gate_take_claim(recv, demand->redo_bytes);
    task->follows_no_write = intake_in_flight(connection) <= reading->issued - reading->writes_until;
    task->follows_a_claim = intake_in_flight(connection) > reading->issued - reading->claims_until;
    task->request =
        *post(recv, connection, connection->tc, SIGNAL_TASK_REQUEST, &(struct request){.task = task});
    if (demand->writes)
        reading->writes_until = reading->issued;
    if (unlikely(task->list.traits & COMMAND_CLAIMS) && recv->gate.is_durable)
        reading->claims_until = reading->issued;
    reading->awaits_idle =
        task->may_block || (task->list.traits & COMMAND_ON_ALL_PARTITIONS) || task->selected_database >= 0;
    if (unlikely(task->list.traits & (COMMAND_ADDS_A_SCRIPT | COMMAND_NEEDS_SCRIPTS)))
        widen_for_scripts(recv, connection, &task->list);
    recv->turn_left -= MIN(task->list.key_count / KEYS_WORTH_A_REQUEST, recv->turn_left);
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

void intake_issue_client_gone(struct recv *recv, struct connection *connection)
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
