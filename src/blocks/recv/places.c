#include "blocks/recv/places.h"

#include "base/log.h"
#include "blocks/recv/intake.h"

/* These are Redis's words, which libbaton knows too, so they also do for a client that has not spoken. */
static void turn_away(struct recv *recv, struct connection *connection)
{
    if (recv_may_warn(recv, WARNING_NO_PLACE))
        log_warning("refusing connections: the node has reached MaxClients");
    counter_add(&recv->outbox.tally->rejected_connections, 1);
    connection->reading.dialect = DIALECT_RAW;
    intake_reply(recv, connection, 0, BATON_OK, bytes_of_string("-ERR max number of clients reached\r\n"));
}

static bool move_to_client_place(struct admission *admission, struct connection *connection)
{
    if (!admission_take_place(&admission->connection_count, admission->max_clients))
        return false;
    places_give_back(admission, connection);
    connection->reading.place = PLACE_CLIENT;
    return true;
}

bool places_admit_client(struct recv *recv, struct connection *connection)
{
    if (connection->reading.place == PLACE_CLIENT ||
        move_to_client_place(&recv->pipeline->admission, connection))
        return true;
    turn_away(recv, connection);
    return false;
}

/* Operators may stay for ever, so they leave half of the spare places to probes. */
bool places_admit_operator(struct recv *recv, struct connection *connection)
{
    struct admission *admission = &recv->pipeline->admission;
    if (connection->reading.place == PLACE_CLIENT || move_to_client_place(admission, connection))
        return true;
    if (!admission_take_place(&admission->operator_count, admission->spare_places / 2)) {
        turn_away(recv, connection);
        return false;
    }
    connection->reading.place = PLACE_OPERATOR;
    return true;
}

void places_give_back(struct admission *admission, const struct connection *connection)
{
    enum place_kind place = connection->reading.place;
    if (place == PLACE_OPERATOR)
        atomic_fetch_sub(&admission->operator_count, 1);
    atomic_fetch_sub(place == PLACE_CLIENT ? &admission->connection_count : &admission->spare_count, 1);
}
