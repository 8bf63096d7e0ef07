#include "blocks/recv/login.h"

#include "base/log.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/patrol.h"
#include "blocks/recv/session.h"

#define REFUSAL_DELAY_NS (200 * NS_PER_MS)
/* Short, since clients that know the password may share an address with one that doesn't. */
#define ADDRESS_PAUSE_NS (20 * NS_PER_MS)

static _Atomic uint64_t *pause_of_address(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (!reading->address_hash) {
        struct peer_name peer = recv_name_peer(recv, connection);
        const char *port = strrchr(peer.text, ':');
        /* GCC must be shown that the hash stays within the text. */
        size_t length = port ? MIN((size_t)(port - peer.text), sizeof peer.text) : 0;
        struct bytes address = bytes_of(peer.text, length);
        reading->address_hash = (uint32_t)key_hash(&recv->pipeline->store.hasher, address);
    }
    return &recv->pipeline->admission.logins_resume_ns[reading->address_hash % ADDRESS_CLASSES];
}

static bool is_due(struct recv *recv, struct connection *connection, struct bytes name, struct bytes password)
{
    struct connection_reading *reading = &connection->reading;
    uint64_t now_ns = recv->block.worker->now_ns;
    if (reading->refusal_due_ns)
        return now_ns >= reading->refusal_due_ns;
    _Atomic uint64_t *resume_ns = pause_of_address(recv, connection);
    if (now_ns < atomic_load(resume_ns))
        return false;
    if (users_log_in(recv->pipeline->users, name, password))
        return true;
    atomic_store(resume_ns, now_ns + ADDRESS_PAUSE_NS);
    reading->refusal_due_ns = now_ns + REFUSAL_DELAY_NS;
    if (recv_may_warn(recv, WARNING_WRONG_PASSWORD))
        log_warning("connection %lu from %s gave a wrong password", connection->id,
                    recv_name_peer(recv, connection).text);
    return false;
}

/* Other blocks read the user of requests that are in flight. */
bool login_must_wait(struct recv *recv, struct connection *connection, struct bytes name,
                     struct bytes password)
{
    if (!intake_await_answers(recv, connection))
        return true;
    const struct user *user = users_find(recv->pipeline->users, name);
    if (!(user && user->is_on && user->takes_any_password) && !is_due(recv, connection, name, password))
        return !intake_pause(recv, READING_HELD);
    connection->reading.refusal_due_ns = 0;
    return false;
}

static void set_user(struct connection *connection, const struct user *user)
{
    struct connection_reading *reading = &connection->reading;
    connection->user = user;
    reading->may_do_all = user && user->may_do_all;
    reading->needs_login &= !user;
    reading->checked_table = 0;
    atomic_store(&connection->has_allowance, user != NULL);
}

bool login_attempt(struct recv *recv, struct connection *connection, struct bytes name, struct bytes password)
{
    const struct user *user = users_log_in(recv->pipeline->users, name, password);
    if (!user)
        return false;
    set_user(connection, user);
    connection->reading.has_given_password = !user->takes_any_password;
    return true;
}

void login_start_over(struct recv *recv, struct connection *connection)
{
    set_user(connection, users_of_new_connection(recv->pipeline->users));
    connection->reading.has_given_password = false;
}

static bool may_be_using_rights(const struct connection *connection)
{
    const struct session *session = session_of(connection);
    bool may_be_opening = connection->reading.has_work_in_tc || session->has_subscribed ||
                          (session->last_command && session->last_command->blocking);
    return (may_be_opening && intake_in_flight(connection) > 0) ||
           connection_count_subscriptions(connection) || connection_is_monitor(connection) ||
           atomic_load(&connection->blocked.task) || connection->routing.scans.count ||
           counter_get(&connection->routing.transaction_count) || session->is_in_multi;
}

void login_follow_users(struct recv *recv, struct connection *connection)
{
    static const struct user nobody = {.name = "(removed)"};
    const struct user *old = connection->user;
    if (!old || old == &nobody)
        return;
    const struct user *user = users_find(recv->pipeline->users, bytes_of_string(old->name));
    bool stays = user && user->is_on &&
                 (connection->reading.has_given_password || user->takes_any_password) &&
                 (!may_be_using_rights(connection) || user_covers(user, old));
    set_user(connection, stays ? user : &nobody);
    connection->reading.has_lost_rights = !stays;
    patrol_watch(recv, connection);
}
