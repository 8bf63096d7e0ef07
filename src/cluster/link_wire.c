#include "cluster/link_wire.h"

#include <xxhash.h>

void link_wire_write(struct buffer *out, enum link_type type, struct bytes fields, struct bytes rest)
{
    struct link_header header = {.length = (uint32_t)(fields.length + rest.length), .type = type};
    buffer_need(out, sizeof header + header.length);
    uint8_t *start = out->data + out->length, *body = start + sizeof header;
    bytes_copy(bytes_copy(body, fields), rest);
    header.checksum = XXH3_64bits_withSeed(body, header.length, type);
    memcpy(start, &header, sizeof header);
    out->length += sizeof header + header.length;
}

void link_wire_write_pieces(struct buffer *out, enum link_type type, struct link_piece piece,
                            struct bytes records)
{
    uint64_t flags = piece.flags;
    for (size_t done = 0, length;; done += length) {
        length = MIN(records.length - done, LINK_PIECE_BYTES_MAX);
        bool is_last = done + length == records.length;
        piece.flags = is_last ? flags : 0;
        link_wire_write(out, type, bytes_of(&piece, sizeof piece),
                        bytes_of(length ? records.data + done : NULL, length));
        if (is_last)
            return;
    }
}

size_t link_wire_size(struct bytes bytes)
{
    struct link_header header;
    if (bytes.length < sizeof header)
        return 0;
    memcpy(&header, bytes.data, sizeof header);
    return sizeof header + header.length;
}

enum link_outcome link_wire_take(struct bytes *input, size_t bytes_max, struct link_message *message)
{
    size_t size = link_wire_size(*input);
    if (size > bytes_max)
        return LINK_MALFORMED;
    if (!size || size > input->length)
        return LINK_NEEDS_BYTES;
    struct link_header header;
    memcpy(&header, input->data, sizeof header);
    *message = (struct link_message){header.type, bytes_of(input->data + sizeof header, header.length)};
    *input = bytes_of(input->data + size, input->length - size);
    return XXH3_64bits_withSeed(message->body.data, header.length, header.type) == header.checksum
               ? LINK_TAKEN
               : LINK_MALFORMED;
}

bool link_wire_take_fields(struct link_message *message, void *fields, size_t size)
{
    if (message->body.length < size)
        return false;
    memcpy(fields, message->body.data, size);
    message->body = bytes_of(message->body.data + size, message->body.length - size);
    return true;
}
