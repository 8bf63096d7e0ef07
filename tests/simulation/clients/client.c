#include "client.h"

#include <baton/wire.h>

#include "native.h"
#include "resp.h"
#include "world/host.h"
#include "world/scenario.h"

static struct client *clients[CONNECTIONS_MAX];
static unsigned client_count, open_count, open_calls;

static void forget(struct client_call *call)
{
    TAILQ_REMOVE(&call->client->calls, call, link);
    call->client->call_count--;
    open_calls -= !call->may_wait_for_ever;
}

static void answer(struct client_call *call, int status, struct bytes body)
{
    forget(call);
    call->on_reply(call, status, body);
}

static void expect_farewell(const struct client *client)
{
    if (!scenario_is_short_of_memory())
        world_fail("client %u got a reply to no request", client->number);
}

static bool take_resp_reply(struct client *client, struct tape *received)
{
    size_t length = resp_reply_length(tape_bytes(received));
    if (length == 0)
        return false;
    struct bytes reply = tape_take(received, length);
    world_narrate("client %u gets %.*s", client->number, (int)strcspn((const char *)reply.data, "\r"),
                  reply.data);
    if (client->on_message && resp_hand_over_message(client, reply))
        return true;
    if (TAILQ_EMPTY(&client->calls))
        expect_farewell(client);
    else
        answer(TAILQ_FIRST(&client->calls), BATON_OK, reply);
    return true;
}

static bool take_native_reply(struct client *client, struct tape *received)
{
    struct baton_wire_reply header;
    if (tape_bytes(received).length < sizeof header)
        return false;
    memcpy(&header, tape_bytes(received).data, sizeof header);
    if (tape_length(received) < header.length)
        return false;
    tape_take(received, sizeof header);
    struct bytes body = tape_take(received, header.length - sizeof header);
    world_narrate("client %u gets status %u for call %u", client->number, header.status, header.id);

    struct client_call *call = TAILQ_FIRST(&client->calls);
    while (call && call->id != header.id)
        call = TAILQ_NEXT(call, link);
    if (call)
        answer(call, header.status, body);
    else if (header.id == BATON_WIRE_FAREWELL_ID)
        expect_farewell(client);
    else
        world_fail("client %u got a second reply to call %u", client->number, header.id);
    return true;
}

static void on_bytes(struct peer *peer, struct tape *received)
{
    struct client *client = CONTAINER_OF(peer, struct client, peer);
    while (client->speaks_resp ? take_resp_reply(client, received) : take_native_reply(client, received)) {
    }
}

/* The client could have sent a request just as the node read its last byte, so that counts as its call. This
 * makes the check stricter, and leaves fewer orders to try. */
static void on_read(struct peer *peer)
{
    struct client *client = CONTAINER_OF(peer, struct client, peer);
    for (struct client_call *call = TAILQ_FIRST(&client->calls);
         call && call->end_byte <= client->socket->read_bytes; call = TAILQ_NEXT(call, link)) {
        if (!call->is_read && call->entry)
            call->entry->called = world_moment();
        call->is_read = true;
    }
}

/* The node closes a socket only when nothing of it is in flight, so its calls can't take effect later. */
static void on_closed(struct peer *peer)
{
    struct client *client = CONTAINER_OF(peer, struct client, peer);
    world_narrate("client %u is closed", client->number);
    bool is_expected = client->has_vanished || (client->has_left && client->call_count == 0);
    if (!is_expected && !host_is_ending() && !scenario_is_short_of_memory())
        world_fail("client %u was closed for no reason, with %u calls open", client->number,
                   client->call_count);
    client->has_left = true;
    open_count--;
    for (struct client_call *call; (call = TAILQ_FIRST(&client->calls)); forget(call))
        history_end(call->entry, call->is_read ? ENTRY_UNKNOWN : ENTRY_VOID);
}

struct client *client_connect(bool speaks_resp)
{
    require(client_count < CONNECTIONS_MAX);
    struct client *client = clients[client_count++] = world_allocate(sizeof *client);
    *client = (struct client){
        .peer = {on_bytes, on_read, on_closed}, .number = client_count, .speaks_resp = speaks_resp};
    TAILQ_INIT(&client->calls);
    client->socket = sockets_connect(&client->peer);
    open_count++;
    if (!speaks_resp)
        native_greet(client);
    return client;
}

struct client_call *client_add_call(struct client *client, reply_handler *on_reply)
{
    require(!client->has_left);
    struct client_call *call = world_allocate(sizeof *call);
    *call =
        (struct client_call){.client = client,
                             .id = ++client->last_id,
                             .moment = world_moment(),
                             .called_ns = world_now_ns(),
                             .called_ms = world_unix_ms(),
                             .end_byte = client->socket->delivered_bytes + tape_length(&client->socket->sent),
                             .on_reply = on_reply};
    TAILQ_INSERT_TAIL(&client->calls, call, link);
    client->call_count++;
    open_calls++;
    return call;
}

void client_expect_no_reply(struct client_call *call)
{
    call->may_wait_for_ever = true;
    open_calls--;
}

void client_hesitate(struct client *client)
{
    client->socket->silent_until_ns = world_now_ns() + world_scale(scenario.pause_ns_max);
}

void client_leave(struct client *client)
{
    client->has_left = true;
    sockets_shut_down(client->socket);
}

void client_vanish(struct client *client)
{
    world_narrate("client %u vanishes", client->number);
    world_count(TALLY_VANISHED, 1);
    client->has_left = client->has_vanished = true;
    sockets_reset(client->socket);
}

bool clients_are_answered(void)
{
    return open_calls == 0;
}

bool clients_are_closed(void)
{
    return open_count == 0;
}

void clients_leave(void)
{
    for (unsigned i = 0; i < client_count; i++)
        if (!clients[i]->has_left)
            client_leave(clients[i]);
}

void clients_await(bool (*is_done)(void))
{
    if (scheduler_run_until(is_done))
        return;
    const struct client_call *call;
    for (unsigned i = 0; i < client_count; i++)
        TAILQ_FOREACH (call, &clients[i]->calls, link)
            world_narrate("client %u still waits for call %u", clients[i]->number, call->id);
    world_fail("the node hangs, with %u calls and %u connections open", open_calls, open_count);
}

/* A transaction that closes a cycle of waits is refused at once. */
static bool is_lock_timeout_justified(const struct client_call *call)
{
    return scenario.role_weights[ROLE_TRANSACTION] &&
           (call->is_in_transaction ||
            world_now_ns() - call->called_ns >= scenario.deadlock_timeout_ms * NS_PER_MS);
}

bool client_is_refusal(const struct client_call *call, int status)
{
    bool is_justified;
    switch (status) {
    case BATON_LOCK_TIMEOUT:
        world_count(TALLY_LOCK_TIMEOUTS, 1);
        is_justified = is_lock_timeout_justified(call) || host_is_ending();
        break;
    case BATON_DATA_MEMORY_FULL:
    case BATON_BUFFERS_FULL:
    case BATON_TOO_MANY_OPERATIONS:
    case BATON_TOO_MANY_TRANSACTIONS:
        world_count(TALLY_MEMORY_REFUSALS, 1);
        is_justified = scenario_is_short_of_memory();
        break;
    case BATON_BUSY:
        is_justified = host_is_ending();
        break;
    case BATON_REDO_FULL:
        world_count(TALLY_DISK_REFUSALS, 1);
        is_justified = scenario.fills_disk;
        break;
    case BATON_REDO_TOO_LARGE:
        is_justified = scenario_may_log_too_much();
        break;
    default:
        return false;
    }
    if (!is_justified)
        world_fail("call %u of client %u was refused for no reason: %s", call->id, call->client->number,
                   baton_status_text(status));
    return true;
}

void client_end_step(struct client_call *call, struct outcome outcome)
{
    bool is_refused = client_is_refusal(call, (int)outcome.status);
    call->step->fate = is_refused ? STEP_REFUSED : STEP_ANSWERED;
    call->step->outcome = outcome;
    history_end(call->entry, is_refused ? ENTRY_VOID : ENTRY_DONE);
}
