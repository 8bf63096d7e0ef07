#include "blocks/recv/foreign_front.h"

#include <ctype.h>

#include "base/log.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/tls_front.h"
#include "protocol/native.h"

#define REFUSAL "-ERR Protocol error: this port speaks RESP, HTTP and baton's own protocol"

bool foreign_starts_with(uint8_t first_byte)
{
    return !isprint(first_byte) && !isspace(first_byte) && !native_starts_with(first_byte);
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    bool has_tls = recv->pipeline->outside.tls;
    if (!has_tls && tls_front_recognizes(intake_unread(connection)) &&
        recv_may_warn(recv, WARNING_TLS_FAILED))
        log_warning("closing connection %lu: it asks for TLS, which needs TlsCertFile and TlsKeyFile",
                    connection->id);
    intake_reply(recv, connection, 0, BATON_OK,
                 bytes_of_string(has_tls ? REFUSAL "\r\n" : REFUSAL ", without TLS\r\n"));
    return TAKE_ENDS;
}

void foreign_front_open(struct connection *connection)
{
    static const struct front_end front_end = {.take = take};
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RAW;
}
