#include "blocks/recv/login.h"

#include "base/log.h"
#include "blocks/recv/intake.h"

#define REFUSAL_DELAY_NS (200 * NS_PER_MS)
/* Short, since clients that know the password may share an address with one that doesn't. */
#define ADDRESS_PAUSE_NS (20 * NS_PER_MS)

/* In constant time. */
static bool is_right(const struct settings *settings, struct bytes password)
{
    uint8_t offered[BATON_PASSWORD_BYTES_MAX] = {0};
    bytes_copy(offered, bytes_of(password.data, MIN(password.length, sizeof offered)));

    volatile size_t difference = password.length ^ settings->password_length;
    for (size_t i = 0; i < sizeof offered; i++)
        difference |= (size_t)(offered[i] ^ settings->password[i]) * (i < settings->password_length);
    return difference == 0 || settings->password_length == 0;
}

static struct peer_name name_peer(const struct recv *recv, const struct connection *connection)
{
    struct network *network = recv->pipeline->outside.network;
    struct peer_name name;
    network->name_peer(network, connection->socket, name.text, sizeof name.text);
    return name;
}

static _Atomic uint64_t *pause_of_address(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (!reading->address_hash) {
        struct peer_name peer = name_peer(recv, connection);
        const char *port = strrchr(peer.text, ':');
        /* GCC must be shown that the hash stays within the text. */
        size_t length = port ? MIN((size_t)(port - peer.text), sizeof peer.text) : 0;
        struct bytes address = bytes_of(peer.text, length);
        reading->address_hash = (uint32_t)key_hash(&recv->pipeline->store.hasher, address);
    }
    return &recv->pipeline->admission.logins_resume_ns[reading->address_hash % ADDRESS_CLASSES];
}

static bool is_due(struct recv *recv, struct connection *connection, struct bytes password)
{
    struct connection_reading *reading = &connection->reading;
    uint64_t now_ns = recv->block.worker->now_ns;
    if (reading->refusal_due_ns)
        return now_ns >= reading->refusal_due_ns;
    _Atomic uint64_t *resume_ns = pause_of_address(recv, connection);
    if (now_ns < atomic_load(resume_ns))
        return false;
    if (is_right(recv->pipeline->settings, password))
        return true;
    atomic_store(resume_ns, now_ns + ADDRESS_PAUSE_NS);
    reading->refusal_due_ns = now_ns + REFUSAL_DELAY_NS;
    if (recv_may_warn(recv, WARNING_WRONG_PASSWORD))
        log_warning("connection %lu from %s gave a wrong password", connection->id,
                    name_peer(recv, connection).text);
    return false;
}

bool login_must_wait(struct recv *recv, struct connection *connection, struct bytes password)
{
    if (recv->pipeline->settings->password_length && !is_due(recv, connection, password))
        return !intake_pause(recv, READING_HELD);
    connection->reading.refusal_due_ns = 0;
    return false;
}

bool login_attempt(struct recv *recv, struct connection *connection, struct bytes password)
{
    if (!is_right(recv->pipeline->settings, password))
        return false;
    connection->reading.needs_login = false;
    atomic_store(&connection->is_authenticated, true);
    return true;
}
