/* Tagged values: how bounds, constants, outputs and chosen columns travel. A tagged value is one byte, its
 * kind, and then nothing (NULL), eight bytes (a number; a decimal's scale follows as one more), or a 32-bit
 * length and that many bytes. */
#ifndef BATON_WIRE_VALUE_H
#define BATON_WIRE_VALUE_H

#include <baton/value.h>

static inline size_t baton_wire_value_length(struct baton_value value)
{
    if (value.kind == BATON_KIND_BYTES)
        return 1 + sizeof(value.length) + value.length;
    return value.kind == BATON_KIND_NULL ? 1 : 1 + sizeof(value.natural) + (value.kind == BATON_KIND_DECIMAL);
}

/* Returns the end of what it wrote. */
static inline uint8_t *baton_wire_value_write(uint8_t *out, struct baton_value value)
{
    out[0] = (uint8_t)value.kind;
    if (value.kind == BATON_KIND_BYTES) {
        memcpy(out + 1, &value.length, sizeof(value.length));
        if (value.length)
            memcpy(out + 1 + sizeof(value.length), value.bytes, value.length);
    } else if (value.kind != BATON_KIND_NULL) {
        memcpy(out + 1, &value.natural, sizeof(value.natural));
        if (value.kind == BATON_KIND_DECIMAL)
            out[1 + sizeof(value.natural)] = value.length < UINT8_MAX ? (uint8_t)value.length : UINT8_MAX;
    }
    return out + baton_wire_value_length(value);
}

/* Returns how many bytes the value took, or 0 if `in` does not start with a whole one. */
static inline size_t baton_wire_value_read(const uint8_t *in, size_t length, struct baton_value *value)
{
    *value = baton_null();
    if (length == 0 || in[0] > BATON_KIND_DECIMAL)
        return 0;
    value->kind = (enum baton_kind)in[0];
    if (length < baton_wire_value_length(*value))
        return 0;
    if (value->kind == BATON_KIND_BYTES) {
        memcpy(&value->length, in + 1, sizeof(value->length));
        value->bytes = in + 1 + sizeof(value->length);
    } else if (value->kind != BATON_KIND_NULL) {
        memcpy(&value->natural, in + 1, sizeof(value->natural));
        value->length = value->kind == BATON_KIND_DECIMAL ? in[1 + sizeof(value->natural)] : 0;
        if (value->length > BATON_DECIMAL_DIGITS_MAX)
            return 0;
    }
    return length < baton_wire_value_length(*value) ? 0 : baton_wire_value_length(*value);
}

/* How many bytes the first character takes, or 0 if it is not well-formed UTF-8. */
static inline size_t baton_wire_character_length(const uint8_t *text, size_t length)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    size_t size = text[0] >= 0xF0 ? 4 : text[0] >= 0xE0 ? 3 : 2;
    if (text[0] < 0xC0 || text[0] > 0xF4 || size > length)
        return 0;
    uint32_t code = text[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    return code >= smallest[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? size : 0;
}

static inline bool baton_wire_is_text(const void *bytes, size_t length)
{
    for (size_t at = 0, size = 0; at < length; at += size) {
        size = baton_wire_character_length((const uint8_t *)bytes + at, length - at);
        if (size == 0)
            return false;
    }
    return true;
}

#endif
