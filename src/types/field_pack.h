/* A small field map, packed into a row's value. A pack never changes: each edit writes a new one.
 *
 *   | count | slots | name length, value length, name, value | ...
 *
 * The slots are an open-addressed table of the fields' offsets: 16 bits each, half as many again as there are
 * fields, with 0 for a free one. The fields keep the order in which they were added. A length takes one byte
 * below 128, and two from there. Packs are logged as they are, so this layout and its hash are part of the
 * file format. Any thread. */
#pragma once

#include "types/field.h"

enum { FIELD_PACK_FIELDS_MAX = 255 };

extern const struct pack_form FIELD_PACK;

size_t field_pack_count(struct bytes pack);
bool field_pack_find(struct bytes pack, struct bytes name, struct bytes *value);

/* What follows the slots. */
struct bytes field_pack_fields(struct bytes pack);

/* Each writes the edited pack to `out`, and returns its size; or 0 if it would be too large, or empty. */
size_t field_pack_with(struct bytes pack, struct field field, uint8_t out[static FIELD_PACK_BYTES_MAX]);
size_t field_pack_without(struct bytes pack, struct bytes name, uint8_t out[static FIELD_PACK_BYTES_MAX]);

/* For bytes that come from a file. The functions above trust a pack. */
bool field_pack_is_valid(struct bytes pack);

/* For many edits at once. It points to the names and values that it is given, and copies them only when it is
 * written. */
struct field_draft {
    size_t count;
    size_t field_bytes;
    size_t used; /* of `entries`, the deleted ones included */
    struct field_draft_entry {
        struct field field;
        uint32_t hash;
        bool deleted;
    } entries[FIELD_PACK_FIELDS_MAX];
    uint8_t slots[2 * (FIELD_PACK_FIELDS_MAX + 1)]; /* an entry's index plus one */
};

/* Starts from `pack`, or from no fields if its length is 0. */
void field_draft_init(struct field_draft *draft, struct bytes pack);
/* False, with nothing changed, if the fields would no longer fit a pack. */
bool field_draft_set(struct field_draft *draft, struct field field);
void field_draft_delete(struct field_draft *draft, struct bytes name);

size_t field_draft_size(const struct field_draft *draft);
void field_draft_write(const struct field_draft *draft, uint8_t *pack);
