/* A few fields in one block, in no order: a page of field_pages.h. It is the value of a row with no key.
 *
 *   | count | tags | offsets | name's length, name, value | 255, pointer | ...
 *
 * A tag is a byte of the name's hash, so a search seldom reads a field that it doesn't want. A field of over
 * 254 bytes is a row of its own, which the page points to. No file holds a page. Only the partition's owner.
 */
#pragma once

#include "store/arena.h"
#include "store/row.h"
#include "types/field.h"

enum { FIELD_PAGE_SLOTS = 32, FIELD_PAGE_POINTER_MARK = UINT8_MAX };

struct field_page {
    uint8_t count;
    bool may_point; /* to a row */
    uint8_t tags[FIELD_PAGE_SLOTS];
    uint16_t offsets[FIELD_PAGE_SLOTS + 1]; /* of the entries, and then of their end */
    uint8_t entries[];
};

static inline struct field_page *field_page_in(const struct row *block)
{
    return (struct field_page *)(void *)block->bytes;
}

static inline struct bytes field_page_entry(const struct field_page *page, unsigned slot)
{
    return bytes_of(page->entries + page->offsets[slot],
                    (size_t)(page->offsets[slot + 1] - page->offsets[slot]));
}

static inline size_t field_page_entry_bytes(const struct field_page *page)
{
    return page->offsets[page->count];
}

/* NULL if the field is in the page itself. */
static inline struct row *field_page_row(const struct field_page *page, unsigned slot)
{
    const uint8_t *entry = field_page_entry(page, slot).data;
    void *row = NULL;
    if (*entry == FIELD_PAGE_POINTER_MARK)
        memcpy(&row, entry + 1, sizeof row);
    return row;
}

static inline struct field field_page_field(const struct field_page *page, unsigned slot)
{
    const struct row *row = field_page_row(page, slot);
    if (row)
        return field_of_row(row);
    struct bytes entry = field_page_entry(page, slot);
    size_t name_length = entry.data[0];
    return (struct field){bytes_of(entry.data + 1, name_length),
                          bytes_of(entry.data + 1 + name_length, entry.length - 1 - name_length)};
}

static inline bool field_page_needs_row(struct field field)
{
    return field.name.length + field.value.length >= FIELD_PAGE_POINTER_MARK;
}

static inline size_t field_page_entry_size(struct field field)
{
    return 1 + (field_page_needs_row(field) ? sizeof(void *) : field.name.length + field.value.length);
}

bool field_page_find(const struct field_page *page, uint8_t tag, struct bytes name, unsigned *slot);

/* A block is sized for that many bytes of entries. These two may pass DataMemory. */
struct row *field_page_create(struct arena *arena, size_t entry_bytes);
struct row *field_page_resize(struct arena *arena, struct row *block, size_t entry_bytes);

/* These two add a field to a page that has the room. `row` is for a field that needs one. */
void field_page_add(struct field_page *page, uint8_t tag, struct field field, const struct row *row);
void field_page_add_from(struct field_page *page, const struct field_page *other, unsigned slot);
/* It leaves the field's row to the caller. */
void field_page_remove(struct field_page *page, unsigned slot);

/* Passes the block, and each row that it points to, to `move`, which returns where that is now. Returns the
 * block's new place. */
struct row *field_page_move(struct row *block, struct row *(*move)(void *context, struct row *block),
                            void *context);
/* With its rows. Returns how many blocks that were. */
size_t field_page_free(struct arena *arena, struct row *block);
