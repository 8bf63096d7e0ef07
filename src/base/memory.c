#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/hints.h"
#include "base/require.h"

static memory_last_resort *last_resort;

static _Thread_local struct {
    bool (*refuses)(void *context);
    void *context;
} faults;

void memory_inject_faults(bool (*refuses)(void *context), void *context)
{
    faults.refuses = refuses;
    faults.context = context;
}

bool memory_fault_is_due(void)
{
    return unlikely(faults.refuses) && faults.refuses(faults.context);
}

void *memory_try(size_t size)
{
    return memory_fault_is_due() ? NULL : malloc(MAX(size, 1));
}

void *memory_try_resize(void *memory, size_t size)
{
    return memory_fault_is_due() ? NULL : realloc(memory, MAX(size, 1));
}

void memory_set_last_resort(memory_last_resort *resize)
{
    last_resort = resize;
}

/* jemalloc keeps what the trial has mapped, and gives it to the need that follows. */
bool memory_has_room(size_t size)
{
    if (likely(size < MEMORY_TRIAL_BYTES_MIN || !last_resort))
        return true;
    void *volatile trial = malloc(size);
    bool has_room = trial;
    free(trial);
    return has_room;
}

void memory_give_up(size_t size)
{
    fail_outside(
        "the system refused %zu bytes of memory that the node can't do without; raise `ulimit -v` and "
        "`ulimit -d`, or lower DataMemory and ClientBufferMemory",
        size);
}

static void *insist(void *memory, size_t size, size_t alignment)
{
    memory = last_resort ? last_resort(memory, MAX(size, 1), alignment) : NULL;
    if (!memory)
        memory_give_up(size);
    return memory;
}

void *memory_need(size_t size)
{
    void *memory = calloc(1, MAX(size, 1));
    return likely(memory) ? memory : memset(insist(NULL, size, alignof(max_align_t)), 0, size);
}

void *memory_need_blocks(size_t block_bytes, size_t size)
{
    void *memory = aligned_alloc(block_bytes, size);
    return likely(memory) ? memory : insist(NULL, size, block_bytes);
}

void *memory_need_aligned(size_t size)
{
    size_t whole_lines = roundup(size, CACHE_LINE_BYTES);
    return memset(memory_need_blocks(CACHE_LINE_BYTES, whole_lines), 0, whole_lines);
}

void *memory_need_resize(void *memory, size_t size)
{
    void *resized = realloc(memory, MAX(size, 1));
    if (!resized)
        resized = insist(memory, size, alignof(max_align_t));
    return resized;
}
