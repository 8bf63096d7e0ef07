#include "blocks/recv/refusals.h"

#include <ctype.h>

#include "base/log.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/tls_front.h"
#include "protocol/http.h"
#include "protocol/native.h"

#define WRONG_PROTOCOL "-ERR Protocol error: this port speaks RESP, HTTP and baton's own protocol"
#define ONLY_TLS "this node takes only TLS from other machines"

bool refusals_is_foreign(uint8_t first_byte)
{
    return !isprint(first_byte) && !isspace(first_byte) && !native_starts_with(first_byte);
}

static enum take_result take_foreign(struct recv *recv, struct connection *connection)
{
    bool has_tls = recv->pipeline->outside.tls;
    if (!has_tls && tls_front_recognizes(intake_unread(connection)) &&
        recv_may_warn(recv, WARNING_TLS_FAILED))
        log_warning("closing connection %lu: it asks for TLS, which needs TlsCertFile and TlsKeyFile",
                    connection->id);
    intake_reply(recv, connection, 0, BATON_OK,
                 bytes_of_string(has_tls ? WRONG_PROTOCOL "\r\n" : WRONG_PROTOCOL ", without TLS\r\n"));
    return TAKE_ENDS;
}

void refusals_open_foreign(struct connection *connection)
{
    static const struct front_end front_end = {.take = take_foreign};
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RAW;
}

bool refusals_lacks_tls(const struct recv *recv, const struct connection *connection)
{
    const struct surroundings *outside = &recv->pipeline->outside;
    return outside->tls && !connection->tls &&
           !outside->network->is_local(outside->network, connection->socket);
}

/* It answers the HELLO, since a client that doesn't know the status shows the words of such an answer. */
static bool refuse_native(struct recv *recv, struct connection *connection, struct bytes first)
{
    struct baton_wire_request hello;
    if (first.length < sizeof(struct baton_wire_preamble) + sizeof hello)
        return false;
    memcpy(&hello, first.data + sizeof(struct baton_wire_preamble), sizeof hello);
    intake_reply(recv, connection, hello.id, BATON_TLS_REQUIRED, bytes_of_string(ONLY_TLS));
    return true;
}

static void refuse_in_text(struct recv *recv, struct connection *connection, bool is_http)
{
    connection->reading.dialect = DIALECT_RAW;
    intake_reply(recv, connection, 0, BATON_OK,
                 bytes_of_string(is_http ? "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\n"
                                           "Connection: close\r\n\r\n" ONLY_TLS "; use https://\n"
                                         : "-ERR " ONLY_TLS "\r\n"));
}

static enum take_result take_without_tls(struct recv *recv, struct connection *connection)
{
    struct bytes first = intake_unread(connection);
    require(first.length > 0);
    if (!native_starts_with(first.data[0]))
        refuse_in_text(recv, connection, http_recognize(first) == HTTP_VERDICT_YES);
    else if (!refuse_native(recv, connection, first))
        return intake_need_bytes(connection, 0);

    if (recv_may_warn(recv, WARNING_NO_TLS)) {
        log_warning("closing connection %lu from %s: " ONLY_TLS, connection->id,
                    recv_name_peer(recv, connection).text);
    }
    return TAKE_ENDS;
}

void refusals_open_without_tls(struct connection *connection)
{
    static const struct front_end front_end = {.take = take_without_tls};
    connection->reading.front_end = &front_end;
}
