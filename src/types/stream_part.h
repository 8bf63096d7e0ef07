/* A stream's groups, consumers and pending entries are each one block: a struct, its *head*, and then a row
 * with only a key, its name. A tree points to the row. Only the partition's owner. */
#pragma once

#include "store/arena.h"
#include "store/row.h"

#define STREAM_PART_OF(head) ((struct row *)((head) + 1))
#define STREAM_HEAD_OF(type, part) ((type *)(void *)(part)-1)

static inline struct row *stream_part_create(struct arena *arena, struct bytes head, struct bytes name)
{
    uint8_t *block = arena_allocate_always(arena, head.length + row_size_for(name.length, 0, false));
    struct row *part = (struct row *)(void *)bytes_copy(block, head);
    *part = (struct row){.key_length = (uint32_t)name.length};
    bytes_copy(part->bytes, name);
    return part;
}

static inline void stream_part_free(struct arena *arena, struct row *part, size_t head_size)
{
    arena_free(arena, (char *)part - head_size, head_size + row_size(part));
}
