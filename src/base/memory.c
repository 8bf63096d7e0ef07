#include "base/memory.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/require.h"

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

static void *granted(void *memory, size_t size)
{
    if (!memory)
        fail_outside("the system refused %zu bytes of memory; lower DataMemory or raise the process's limit",
                     size);
    return memory;
}

void *memory_need(size_t size)
{
    return granted(calloc(1, MAX(size, 1)), size);
}

void *memory_need_aligned(size_t size)
{
    size_t whole_lines = roundup(size, CACHE_LINE_BYTES);
    return memset(granted(aligned_alloc(CACHE_LINE_BYTES, whole_lines), size), 0, whole_lines);
}

void *memory_need_resize(void *memory, size_t size)
{
    return granted(realloc(memory, MAX(size, 1)), size);
}
