#include "types/score_pack.h"

struct place {
    size_t offset, index;
};

static const struct place FIRST = {SCORE_PACK_FIRST_OFFSET, 0};

static struct place after(struct bytes pack, struct place place)
{
    return (struct place){place.offset + score_pack_entry_size(pack.data + place.offset), place.index + 1};
}

static struct score_point point_at(struct bytes pack, struct place place)
{
    return score_point_of(score_pack_field(pack.data + place.offset));
}

static size_t count_of(struct bytes pack)
{
    return pack.data[0];
}

/* Of the first member that is not before the point. Stepping costs far less than reading a score. */
static struct place place_of(struct bytes pack, struct score_point point)
{
    struct place low = FIRST;
    for (size_t high = count_of(pack); low.index < high;) {
        struct place middle = low;
        while (middle.index < (low.index + high) / 2)
            middle = after(pack, middle);
        if (score_point_is_before(point_at(pack, middle), point))
            low = after(pack, middle);
        else
            high = middle.index;
    }
    return low;
}

size_t score_pack_count_before(struct bytes pack, struct score_point point)
{
    return place_of(pack, point).index;
}

static const uint8_t *entry_of(struct bytes pack, struct bytes name)
{
    for (const uint8_t *entry = pack.data + FIRST.offset; entry < pack.data + pack.length;
         entry += score_pack_entry_size(entry))
        if (field_name_is(score_pack_field(entry).name.data, entry[0], name))
            return entry;
    return NULL;
}

static bool find(struct bytes pack, struct bytes name, struct bytes *value)
{
    const uint8_t *entry = entry_of(pack, name);
    if (entry)
        *value = score_pack_field(entry).value;
    return entry;
}

static void visit_members(struct bytes pack, size_t index, size_t count, field_visitor *visit, void *context)
{
    for (struct place place = FIRST; place.index < index + count; place = after(pack, place))
        if (place.index >= index)
            visit(context, score_pack_field(pack.data + place.offset));
}

/* What is left may have no member. */
static struct bytes take_out(struct bytes pack, struct bytes name, uint8_t *out)
{
    const uint8_t *entry = entry_of(pack, name);
    if (!entry)
        return pack;
    size_t size = pack_splice(pack, (size_t)(entry - pack.data), score_pack_entry_size(entry), 0, out);
    out[0]--;
    return bytes_of(out, size);
}

static size_t with(struct bytes pack, struct field field, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    static const uint8_t NO_MEMBERS[] = {0};
    pack = pack.length ? take_out(pack, field.name, out) : bytes_of(NO_MEMBERS, sizeof NO_MEMBERS);
    if (count_of(pack) == SCORE_PACK_MEMBERS_MAX || field.name.length > UINT8_MAX)
        return 0;
    uint8_t lengths[] = {(uint8_t)field.name.length, (uint8_t)field.value.length};
    size_t offset = place_of(pack, score_point_of(field)).offset;
    size_t size = pack_splice(pack, offset, 0, score_pack_entry_size(lengths), out);
    if (size == 0)
        return 0;
    bytes_copy(bytes_copy(bytes_copy(out + offset, bytes_of(lengths, sizeof lengths)), field.name),
               field.value);
    out[0]++;
    return size;
}

static size_t without(struct bytes pack, struct bytes name, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    pack = take_out(pack, name, out);
    return count_of(pack) > 0 ? pack_splice(pack, pack.length, 0, 0, out) : 0;
}

size_t score_pack_without_range(struct bytes pack, struct score_point first, struct score_point last,
                                uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    struct place from = place_of(pack, first), until = from;
    while (until.offset < pack.length && !score_point_is_before(last, point_at(pack, until)))
        until = after(pack, until);
    size_t size = pack_splice(pack, from.offset, until.offset - from.offset, 0, out);
    out[0] -= until.index - from.index;
    return out[0] > 0 ? size : 0;
}

static bool is_valid(struct bytes pack)
{
    if (pack.length <= FIRST.offset || pack.length > FIELD_PACK_BYTES_MAX ||
        count_of(pack) > SCORE_PACK_MEMBERS_MAX)
        return false;
    struct place place = FIRST;
    for (struct score_point previous = {0}; place.offset < pack.length; place = after(pack, place)) {
        if (place.offset + 1 == pack.length || after(pack, place).offset > pack.length)
            return false;
        struct field field = score_pack_field(pack.data + place.offset);
        if (!score_is_valid(field.value) || !score_point_is_before(previous, score_point_of(field)) ||
            entry_of(bytes_of(pack.data, place.offset), field.name))
            return false;
        previous = score_point_of(field);
    }
    return place.index == count_of(pack);
}

const struct pack_form SCORE_PACK = {is_valid, count_of, find, visit_members, with, without};
