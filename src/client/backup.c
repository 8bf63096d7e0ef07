#include <baton/backup.h>

#include "client/connection.h"
#include "client/request.h"

int baton_backup_read(baton_connection *connection, baton_backup *backup)
{
    if (!baton_may_block(connection) || !backup || backup->is_complete)
        return BATON_BAD_CALL;
    const struct baton_wire_backup_place place = {.backup = backup->id, .offset = backup->offset};
    const struct baton_request request = {.opcode = BATON_WIRE_BACKUP,
                                          .key = bytes_of(&place, backup->id ? sizeof place : 0)};
    int status = baton_request_call(connection, &request);
    if (status != BATON_OK)
        return status;

    const baton_result *result = baton_last_result(connection);
    struct baton_wire_backup_piece piece;
    if (result->length < sizeof piece)
        return BATON_BAD_REPLY;
    memcpy(&piece, result->data, sizeof piece);
    *backup = (baton_backup){.data = (const uint8_t *)result->data + sizeof piece,
                             .length = result->length - sizeof piece,
                             .progress = piece.per_mille / 1000.0,
                             .is_complete = piece.is_last != 0,
                             .id = piece.next.backup,
                             .offset = piece.next.offset};
    return BATON_OK;
}
