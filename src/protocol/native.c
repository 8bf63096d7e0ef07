#include "protocol/native.h"

enum native_result native_decode_preamble(struct bytes input)
{
    struct baton_wire_preamble preamble;
    if (input.length && memcmp(input.data, BATON_WIRE_MAGIC, MIN(input.length, sizeof preamble.magic)) != 0)
        return NATIVE_MALFORMED;
    if (input.length < sizeof preamble)
        return NATIVE_NEEDS_BYTES;
    memcpy(&preamble, input.data, sizeof preamble);
    return preamble.version == BATON_WIRE_VERSION ? NATIVE_FRAME : NATIVE_WRONG_VERSION;
}

enum native_result native_decode(struct bytes input, struct native_frame *frame)
{
    struct baton_wire_request *header = &frame->header;
    if (input.length < sizeof *header) {
        *header = (struct baton_wire_request){.length = sizeof *header};
        return NATIVE_NEEDS_BYTES;
    }
    memcpy(header, input.data, sizeof *header);
    if (header->length < sizeof *header + (size_t)header->key_length)
        return NATIVE_MALFORMED;
    size_t value_length = header->length - sizeof *header - header->key_length;
    if (header->key_length > BATON_KEY_BYTES_MAX || value_length > BATON_VALUE_BYTES_MAX)
        return NATIVE_TOO_LARGE;
    if (input.length < header->length)
        return NATIVE_NEEDS_BYTES;
    frame->key = bytes_of(input.data + sizeof *header, header->key_length);
    frame->value = bytes_of(frame->key.data + frame->key.length, value_length);
    return NATIVE_FRAME;
}
