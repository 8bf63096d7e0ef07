/* What a hash, a set and a sorted set are made of. A set's member is a field with no value, and a sorted
 * set's has its score as the value (score.h). Any thread. */
#pragma once

#include "store/row_type.h"

/* Of a small row's value, in any of the three. */
enum { FIELD_PACK_BYTES_MAX = 8 << 10 };
enum { FIELD_VISIT_SLICE_BYTES = 256 << 10 };

struct field {
    struct bytes name;
    struct bytes value;
};

/* For a field that is kept in a row of its own. */
static inline struct field field_of_row(const struct row *row)
{
    return (struct field){row_key(row), row_value(row)};
}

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

/* For `with` and `without`: copies the pack to `out`, with room for `added` bytes in the place of the
 * `removed` ones at `offset`. Returns the new size, or 0 if that is too large. */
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

/* A way to read a large row's body. Only the partition's owner. */
struct large_form {
    bool (*find)(void *body, struct bytes name, struct bytes *value);
    /* In an order of its own. There must be more fields than `rank`. */
    struct field (*field_at)(void *body, size_t rank);
    /* Visits a slice of the fields whose positions are below `until`, in the way of row_type.h. */
    uint64_t (*visit_slice)(void *body, uint64_t position, uint64_t until, field_visitor *visit,
                            void *context);
};

/* For a type's copy_slice(): a visitor that passes each field on as the change that makes it. */
struct field_copy {
    uint8_t kind;
    part_visitor *visit;
    void *context;
};

static inline void field_copy(void *context, struct field field)
{
    const struct field_copy *copy = context;
    copy->visit(copy->context,
                &(struct change){CHANGE_PUT_PART, copy->kind, .part = field.name, .value = field.value});
}
