#include "blocks/recv/foreign_front.h"

#include <ctype.h>

#include "blocks/recv/intake.h"
#include "protocol/native.h"

bool foreign_starts_with(uint8_t first_byte)
{
    return !isprint(first_byte) && !isspace(first_byte) && !native_starts_with(first_byte);
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    intake_reply(recv, connection, 0, BATON_OK,
                 bytes_of_string("-ERR Protocol error: this port speaks RESP, HTTP and baton's own protocol, "
                                 "without TLS\r\n"));
    return TAKE_ENDS;
}

void foreign_front_open(struct connection *connection)
{
    static const struct front_end front_end = {.take = take};
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RAW;
}
