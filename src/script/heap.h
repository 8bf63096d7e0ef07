/* All memory of one Lua state, and of the libraries in it. The blocks are on a list, so that a state that was
 * left in the middle of anything can be freed without a look at it. Under its guard, but for the clearing. */
#pragma once

#include <lua5.1/lua.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "script/guard.h"

struct script_heap {
    struct guard *guard;
    lua_State *lua; /* NULL while it is empty */
    LIST_HEAD(, script_block) blocks;
    size_t used_bytes, limit_bytes;
    size_t collect_at_bytes;
};

/* Before each use. */
void script_heap_enter(struct script_heap *heap, size_t limit_bytes);
/* Makes `lua`. */
void script_heap_open(struct script_heap *heap);
/* Frees it, and all else. */
void script_heap_clear(struct script_heap *heap);

/* A lua_Alloc, whose context is the heap. It never fails: past the limit it stops the script. */
void *script_heap_resize(void *context, void *memory, size_t old_size, size_t size);

static inline struct script_heap *script_heap_of(lua_State *lua)
{
    void *heap;
    lua_getallocf(lua, &heap);
    return heap;
}

/* Makes room in a buffer that is no part of the heap, and must outlive a stop. It has the same limit. */
void script_heap_grow_buffer(struct script_heap *heap, struct buffer *buffer, size_t size);

/* cjson calls these in place of the C library's: the Makefile renames its symbols. */
void *script_heap_malloc(size_t size);
void *script_heap_realloc(void *memory, size_t size);
void script_heap_free(void *memory);
