#include "types/field_page.h"

static size_t value_length_for(size_t entry_bytes)
{
    return sizeof(struct field_page) + entry_bytes;
}

bool field_page_find(const struct field_page *page, uint8_t tag, struct bytes name, unsigned *slot)
{
    for (const uint8_t *next = page->tags, *end = next + page->count;
         (next = memchr(next, tag, (size_t)(end - next))); next++) {
        *slot = (unsigned)(next - page->tags);
        if (bytes_equal(field_page_field(page, *slot).name, name))
            return true;
    }
    return false;
}

struct row *field_page_create(struct arena *arena, size_t entry_bytes)
{
    struct row header = {.value_length = (uint32_t)value_length_for(entry_bytes)};
    struct row *block = memcpy(arena_allocate_always(arena, row_size(&header)), &header, sizeof header);
    memset(field_page_in(block), 0, sizeof(struct field_page));
    return block;
}

struct row *field_page_resize(struct arena *arena, struct row *block, size_t entry_bytes)
{
    size_t old_size = row_size(block), size = row_size_for(0, value_length_for(entry_bytes), false);
    if (size != old_size && !arena_can_resize(old_size, size)) {
        struct row *copy = memcpy(arena_allocate_always(arena, size), block, MIN(size, old_size));
        arena_free(arena, block, old_size);
        block = copy;
    }
    block->value_length = (uint32_t)value_length_for(entry_bytes);
    return block;
}

/* Returns where the entry goes. */
static uint8_t *add_slot(struct field_page *page, uint8_t tag, size_t entry_size)
{
    size_t offset = field_page_entry_bytes(page);
    page->tags[page->count++] = tag;
    page->offsets[page->count] = (uint16_t)(offset + entry_size);
    return page->entries + offset;
}

static void point_to(uint8_t *entry, const void *row)
{
    *entry = FIELD_PAGE_POINTER_MARK;
    memcpy(entry + 1, &row, sizeof row);
}

void field_page_add(struct field_page *page, uint8_t tag, struct field field, const struct row *row)
{
    uint8_t *entry = add_slot(page, tag, field_page_entry_size(field));
    if (row) {
        page->may_point = true;
        point_to(entry, row);
    } else {
        *entry = (uint8_t)field.name.length;
        bytes_copy(bytes_copy(entry + 1, field.name), field.value);
    }
}

void field_page_add_from(struct field_page *page, const struct field_page *other, unsigned slot)
{
    struct bytes entry = field_page_entry(other, slot);
    page->may_point |= entry.data[0] == FIELD_PAGE_POINTER_MARK;
    bytes_copy(add_slot(page, other->tags[slot], entry.length), entry);
}

void field_page_remove(struct field_page *page, unsigned slot)
{
    size_t start = page->offsets[slot], end = page->offsets[slot + 1];
    memmove(page->entries + start, page->entries + end, field_page_entry_bytes(page) - end);
    for (page->count--; slot < page->count; slot++) {
        page->tags[slot] = page->tags[slot + 1];
        page->offsets[slot + 1] = (uint16_t)(page->offsets[slot + 2] - (end - start));
    }
}

struct row *field_page_move(struct row *block, struct row *(*move)(void *context, struct row *block),
                            void *context)
{
    block = move(context, block);
    struct field_page *page = field_page_in(block);
    for (unsigned slot = 0; page->may_point && slot < page->count; slot++) {
        struct row *row = field_page_row(page, slot);
        if (row)
            point_to(page->entries + page->offsets[slot], move(context, row));
    }
    return block;
}

size_t field_page_free(struct arena *arena, struct row *block)
{
    const struct field_page *page = field_page_in(block);
    size_t freed = 1;
    for (unsigned slot = 0; page->may_point && slot < page->count; slot++) {
        struct row *row = field_page_row(page, slot);
        if (row) {
            arena_free(arena, row, row_size(row));
            freed++;
        }
    }
    arena_free(arena, block, row_size(block));
    return freed;
}
