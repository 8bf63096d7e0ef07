#include "types/member_pack.h"

#include "protocol/resp_number.h"

enum { INTEGERS_MAX = 512, TEXTS_MAX = 128, TEXT_HEADER_BYTES = 2 };

/* 0 for a pack of texts. */
static size_t width_of(struct bytes pack)
{
    return pack.data[0];
}

static size_t count_of(struct bytes pack)
{
    return width_of(pack) ? (pack.length - 1) / width_of(pack) : pack.data[1];
}

static int64_t integer_at(struct bytes pack, size_t index)
{
    const uint8_t *lowest = pack.data + 1 + index * width_of(pack), *byte = lowest + width_of(pack) - 1;
    int64_t number = *byte > INT8_MAX ? *byte - 256 : *byte;
    while (byte > lowest)
        number = number * 256 + *--byte;
    return number;
}

static void integer_write(uint8_t *pack, size_t index, int64_t number)
{
    for (size_t width = pack[0], i = 0; i < width; i++)
        pack[1 + index * width + i] = (uint8_t)((uint64_t)number >> 8 * i);
}

/* `index` gets where it is, or belongs. */
static bool find_integer(struct bytes pack, int64_t number, size_t *index)
{
    size_t low = 0, high = count_of(pack);
    while (low < high) {
        *index = (low + high) / 2;
        int64_t found = integer_at(pack, *index);
        if (found == number)
            return true;
        if (found < number)
            low = *index + 1;
        else
            high = *index;
    }
    *index = low;
    return false;
}

/* Returns the member's offset, or 0. */
static size_t offset_of(struct bytes pack, struct bytes name)
{
    int64_t number;
    size_t index;
    if (width_of(pack))
        return resp_number_parse(name, &number) && find_integer(pack, number, &index)
                   ? 1 + index * width_of(pack)
                   : 0;
    for (size_t at = TEXT_HEADER_BYTES; at < pack.length; at += 1 + pack.data[at])
        if (field_name_is(pack.data + at + 1, pack.data[at], name))
            return at;
    return 0;
}

static bool find(struct bytes pack, struct bytes name, struct bytes *value)
{
    *value = bytes_of(NULL, 0);
    return offset_of(pack, name);
}

static void visit_members(struct bytes pack, size_t index, size_t count, field_visitor *visit, void *context)
{
    if (width_of(pack)) {
        uint8_t text[RESP_NUMBER_BYTES_MAX];
        for (size_t i = index; i < index + count; i++)
            visit(context, (struct field){.name = resp_number_text(text, integer_at(pack, i))});
        return;
    }
    const uint8_t *next = pack.data + TEXT_HEADER_BYTES;
    for (size_t i = 0; i < index + count; i++, next += 1 + *next)
        if (i >= index)
            visit(context, (struct field){.name = bytes_of(next + 1, *next)});
}

static size_t with_integer(struct bytes pack, int64_t number, uint8_t *out)
{
    size_t index, count = count_of(pack);
    if (find_integer(pack, number, &index))
        return pack_splice(pack, 0, 0, 0, out);
    if (count == INTEGERS_MAX)
        return 0;
    size_t width = MAX(sizeof number - (size_t)__builtin_clrsbll(number) / 8, width_of(pack));
    if (width == width_of(pack)) {
        pack_splice(pack, 1 + index * width, 0, width, out);
    } else {
        out[0] = (uint8_t)width;
        for (size_t i = 0; i < count; i++)
            integer_write(out, i + (i >= index), integer_at(pack, i));
    }
    integer_write(out, index, number);
    return 1 + (count + 1) * width;
}

static void append_text(void *end, struct field field)
{
    uint8_t **next = end;
    **next = (uint8_t)field.name.length;
    *next = bytes_copy(*next + 1, field.name);
}

static size_t with(struct bytes pack, struct field field, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    static const uint8_t NO_INTEGERS[] = {1};
    if (pack.length == 0)
        pack = bytes_of(NO_INTEGERS, sizeof NO_INTEGERS);
    int64_t number;
    if (width_of(pack) && resp_number_parse(field.name, &number))
        return with_integer(pack, number, out);
    if (!width_of(pack) && offset_of(pack, field.name))
        return pack_splice(pack, 0, 0, 0, out);

    size_t count = count_of(pack);
    if (count >= TEXTS_MAX || field.name.length > UINT8_MAX ||
        pack.length + 1 + field.name.length > FIELD_PACK_BYTES_MAX)
        return 0;
    uint8_t *end = out + TEXT_HEADER_BYTES;
    if (width_of(pack))
        visit_members(pack, 0, count, append_text, &end);
    else
        end = bytes_copy(out, pack);
    append_text(&end, field);
    out[0] = 0;
    out[1] = (uint8_t)(count + 1);
    return (size_t)(end - out);
}

static size_t without(struct bytes pack, struct bytes name, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    size_t offset = offset_of(pack, name);
    if (!offset)
        return pack_splice(pack, 0, 0, 0, out);
    if (count_of(pack) == 1)
        return 0;
    if (width_of(pack))
        return pack_splice(pack, offset, width_of(pack), 0, out);
    size_t size = pack_splice(pack, offset, 1 + name.length, 0, out);
    out[1]--;
    return size;
}

static bool integers_are_valid(struct bytes pack)
{
    if (width_of(pack) > sizeof(int64_t) || (pack.length - 1) % width_of(pack) ||
        count_of(pack) > INTEGERS_MAX)
        return false;
    for (size_t i = 1, count = count_of(pack); i < count; i++)
        if (integer_at(pack, i - 1) >= integer_at(pack, i))
            return false;
    return true;
}

static bool texts_are_valid(struct bytes pack)
{
    size_t count = 0;
    for (size_t at = TEXT_HEADER_BYTES; at < pack.length; at += 1 + pack.data[at])
        if (++count > TEXTS_MAX || at + pack.data[at] >= pack.length ||
            offset_of(bytes_of(pack.data, at), bytes_of(pack.data + at + 1, pack.data[at])))
            return false;
    return count > 0 && count == count_of(pack);
}

static bool is_valid(struct bytes pack)
{
    return pack.length >= 2 && pack.length <= FIELD_PACK_BYTES_MAX &&
           (width_of(pack) ? integers_are_valid(pack) : texts_are_valid(pack));
}

const struct pack_form MEMBER_PACK = {is_valid, count_of, find, visit_members, with, without};
