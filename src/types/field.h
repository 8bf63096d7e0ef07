/* What a hash, a set and a sorted set are made of. A set's member is a field with no value, and a sorted
 * set's has its score as the value (score.h). Any thread. */
#pragma once

#include "base/bytes.h"

/* Of a small row's value, in any of the three. */
enum { FIELD_PACK_BYTES_MAX = 8 << 10 };

struct field {
    struct bytes name;
    struct bytes value;
};

/* The field's bytes last only for the call. */
typedef void field_visitor(void *context, struct field field);

/* Names of one length mostly differ at their end, so a search that looks there first seldom needs a call. */
static inline bool field_name_is(const uint8_t *name, size_t length, struct bytes sought)
{
    return length == sought.length && (length == 0 || (name[length - 1] == sought.data[length - 1] &&
                                                       memcmp(name, sought.data, length) == 0));
}

/* A way to pack a few fields into a row's value. A pack is never empty, and never changes. */
struct pack_form {
    /* For bytes that come from a file. The other functions trust a pack. */
    bool (*is_valid)(struct bytes pack);
    size_t (*count)(struct bytes pack);
    bool (*find)(struct bytes pack, struct bytes name, struct bytes *value);
    /* Visits `count` fields, from the one at `index` on. They must be there. */
    void (*visit)(struct bytes pack, size_t index, size_t count, field_visitor *visit, void *context);
    /* Each writes the edited pack to `out`, and returns its size; or 0 if it would be too large, or empty.
     * The first makes a new pack if it is given no bytes. */
    size_t (*with)(struct bytes pack, struct field field, uint8_t out[static FIELD_PACK_BYTES_MAX]);
    size_t (*without)(struct bytes pack, struct bytes name, uint8_t out[static FIELD_PACK_BYTES_MAX]);
};

/* For those two: puts room for `added` bytes in the place of `removed` ones. Returns 0 if that is too large.
 */
static inline size_t pack_splice(struct bytes pack, size_t offset, size_t removed, size_t added, uint8_t *out)
{
    size_t size = pack.length - removed + added;
    if (size > FIELD_PACK_BYTES_MAX)
        return 0;
    memmove(out + offset + added, pack.data + offset + removed, pack.length - offset - removed);
    if (out != pack.data)
        memcpy(out, pack.data, offset);
    return size;
}
