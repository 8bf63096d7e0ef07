#include "base/memory.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/hints.h"
#include "base/log.h"
#include "base/require.h"

static struct memory_shortage_plan shortage;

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

/* malloc() is faster than realloc() of NULL. */
static void *resize(void *memory, size_t size)
{
    return memory ? realloc(memory, MAX(size, 1)) : malloc(MAX(size, 1));
}

void *memory_try(size_t size)
{
    return memory_try_resize(NULL, size);
}

void *memory_try_resize(void *memory, size_t size)
{
    if (memory_fault_is_due())
        return NULL;
    void *resized = resize(memory, size);
    if (likely(resized) || !shortage.join_free_pages)
        return resized;
    shortage.join_free_pages();
    return resize(memory, size);
}

void memory_plan_for_shortage(struct memory_shortage_plan plan)
{
    shortage = plan;
}

void memory_warn_of_shortage(void)
{
    static atomic_bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        log_warning("the system gives no more memory, so writes may be refused before DataMemory is full; "
                    "raise `ulimit -v` and `ulimit -d`, or lower DataMemory");
}

/* jemalloc keeps what the trial has mapped, and gives it to the need that follows. */
bool memory_has_room_to_double(size_t size)
{
    if (likely(3 * size < MEMORY_TRIAL_BYTES_MIN || !shortage.last_resort))
        return true;
    shortage.join_free_pages();
    void *volatile doubled = malloc(2 * size), *volatile first = doubled ? malloc(size) : NULL;
    bool has_room = first;
    free(first);
    free(doubled);
    if (!has_room)
        memory_warn_of_shortage();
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
    memory = shortage.last_resort ? shortage.last_resort(memory, MAX(size, 1), alignment) : NULL;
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

void *memory_need_huge_page(void)
{
    void *memory = memory_need_blocks(HUGE_PAGE_BYTES, HUGE_PAGE_BYTES);
    madvise(memory, HUGE_PAGE_BYTES, MADV_DONTNEED);
    madvise(memory, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return memory;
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
