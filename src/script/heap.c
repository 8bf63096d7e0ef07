#include "script/heap.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/progress.h"

/* cjson counts in an int, and reserves six times a string's length. */
#define BLOCK_BYTES_MAX (256 * MIB)

struct script_block {
    LIST_ENTRY(script_block) in_heap;
};

static _Thread_local struct script_heap *entered;

#ifdef __SANITIZE_THREAD__
/* ThreadSanitizer puts a signal off until the thread calls the C library, which a Lua loop may never do. */
static void take_signals(lua_State *lua, lua_Debug *event)
{
    (void)lua, (void)event;
    clock_monotonic_ns();
}
#define USUAL_HOOK take_signals
#else
#define USUAL_HOOK NULL
#endif

static void reset_hook(lua_State *lua)
{
    lua_sethook(lua, USUAL_HOOK, LUA_MASKCOUNT, 1000);
}

/* The next full collection comes halfway to the limit, but after a sixteenth of it at least, so that a script
 * near the limit doesn't collect all the time. */
static void plan_collection(struct script_heap *heap)
{
    size_t left = heap->limit_bytes - MIN(heap->used_bytes, heap->limit_bytes);
    heap->collect_at_bytes = MIN(heap->used_bytes + MAX(left / 2, heap->limit_bytes / 16), heap->limit_bytes);
}

/* Lua's collector falls far behind large strings, and can't run from within an allocation. */
static void collect(lua_State *lua, lua_Debug *event)
{
    (void)event;
    struct script_heap *heap = script_heap_of(lua);
    if (heap->used_bytes > heap->collect_at_bytes) {
        lua_gc(lua, LUA_GCCOLLECT, 0);
        plan_collection(heap);
    }
    reset_hook(lua);
}

OFF_PATH static void check_limit(struct script_heap *heap, size_t size)
{
    if (heap->used_bytes > heap->limit_bytes || size > BLOCK_BYTES_MAX)
        guard_stop(heap->guard, STOP_FOR_MEMORY);
    if (heap->lua)
        lua_sethook(heap->lua, collect, LUA_MASKCOUNT, 1);
}

void *script_heap_resize(void *context, void *memory, size_t old_size, size_t size)
{
    struct script_heap *heap = context;
    struct script_block *old = memory ? (struct script_block *)memory - 1 : NULL, *block = NULL;
    heap->used_bytes += (size ? sizeof *block + size : 0) - (old ? sizeof *old + old_size : 0);
    if (size > old_size && unlikely(heap->used_bytes > heap->collect_at_bytes || size > BLOCK_BYTES_MAX))
        check_limit(heap, size);

    guard_hold(heap->guard);
    if (old)
        LIST_REMOVE(old, in_heap);
    if (size)
        block = old ? memory_try_resize(old, sizeof *block + size) : memory_try(sizeof *block + size);
    if (block)
        LIST_INSERT_HEAD(&heap->blocks, block, in_heap);
    else
        free(old);
    if (unlikely(size && !block))
        guard_stop(heap->guard, STOP_FOR_SYSTEM_MEMORY);
    guard_release(heap->guard);
    return block ? block + 1 : NULL;
}

void script_heap_enter(struct script_heap *heap, size_t limit_bytes)
{
    entered = heap;
    heap->limit_bytes = limit_bytes;
    plan_collection(heap);
}

/* Outside a protected call, nothing but a lack of memory raises an error. */
static int on_panic(lua_State *lua)
{
    guard_stop(script_heap_of(lua)->guard, STOP_FOR_MEMORY);
}

void script_heap_open(struct script_heap *heap)
{
    heap->lua = lua_newstate(script_heap_resize, heap);
    lua_atpanic(heap->lua, on_panic);
    reset_hook(heap->lua);
}

void script_heap_clear(struct script_heap *heap)
{
    for (struct script_block *block = LIST_FIRST(&heap->blocks), *next; block; block = next) {
        next = LIST_NEXT(block, in_heap);
        free(block);
        progress_show();
    }
    *heap = (struct script_heap){.guard = heap->guard};
}

void script_heap_grow_buffer(struct script_heap *heap, struct buffer *buffer, size_t size)
{
    guard_hold(heap->guard);
    if (size > heap->limit_bytes || !buffer_reserve(buffer, size))
        guard_stop(heap->guard, size > heap->limit_bytes ? STOP_FOR_MEMORY : STOP_FOR_SYSTEM_MEMORY);
    guard_release(heap->guard);
}

/* These blocks start with their size. */
void *script_heap_realloc(void *memory, size_t size)
{
    size_t *old = memory ? (size_t *)memory - 1 : NULL;
    size = sizeof size + MIN(size, BLOCK_BYTES_MAX);
    size_t *start = script_heap_resize(entered, old, old ? *old : 0, size);
    *start = size;
    return start + 1;
}

void *script_heap_malloc(size_t size)
{
    return script_heap_realloc(NULL, size);
}

void script_heap_free(void *memory)
{
    if (memory)
        script_heap_resize(entered, (size_t *)memory - 1, ((size_t *)memory)[-1], 0);
}
