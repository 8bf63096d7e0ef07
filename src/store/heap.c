#include "store/heap.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/require.h"

#ifdef BATON_SANITIZED

enum { SIZE_CLASS_BYTES = 16 };

unsigned heap_create_cache(void)
{
    return HEAP_NO_CACHE;
}

void heap_destroy_cache(unsigned cache)
{
    (void)cache;
}

int heap_create(enum heap_pages pages, unsigned cache)
{
    (void)pages, (void)cache;
    return 0;
}

size_t heap_block_size(size_t size)
{
    return roundup(size, SIZE_CLASS_BYTES);
}

void *heap_allocate(size_t size, int flags)
{
    (void)flags;
    return size % CACHE_LINE_BYTES ? malloc(heap_block_size(size)) : aligned_alloc(CACHE_LINE_BYTES, size);
}

void heap_free(void *memory, size_t size, int flags)
{
    (void)size, (void)flags;
    free(memory);
}

#else

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <sys/mman.h>

/* An arena's first extent has this size. It stays on small pages, so that an empty partition costs next to
 * nothing. */
#define FIRST_EXTENT_BYTES (2 * MIB)

/* jemalloc keeps pointers to hooks for the life of the process. They are written once. */
static extent_hooks_t *default_hooks, huge_page_hooks;

static void *allocate_huge_extent(extent_hooks_t *hooks, void *address, size_t size, size_t alignment,
                                  bool *zero, bool *commit, unsigned arena)
{
    (void)hooks;
    void *extent = default_hooks->alloc(default_hooks, address, size, alignment, zero, commit, arena);
    if (extent && size > FIRST_EXTENT_BYTES)
        madvise(extent, size, MADV_HUGEPAGE);
    return extent;
}

static void make_hooks(void)
{
    require(mallctl("arena.0.extent_hooks", &default_hooks, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) ==
            0);
    huge_page_hooks = *default_hooks;
    huge_page_hooks.alloc = allocate_huge_extent;
}

unsigned heap_create_cache(void)
{
    unsigned cache = 0;
    require(mallctl("tcache.create", &cache, &(size_t){sizeof cache}, NULL, 0) == 0);
    return cache;
}

void heap_destroy_cache(unsigned cache)
{
    require(mallctl("tcache.destroy", NULL, NULL, &cache, sizeof cache) == 0);
}

int heap_create(enum heap_pages pages, unsigned cache)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_hooks);

    extent_hooks_t *hooks = pages == HEAP_HUGE_PAGES ? &huge_page_hooks : default_hooks;
    unsigned arena = 0;
    if (mallctl("arenas.create", &arena, &(size_t){sizeof arena}, &hooks, sizeof(extent_hooks_t *)) != 0)
        fail_fast(
            "jemalloc can't make another arena; lower PartitionsPerNode or raise the process's memory limit");
    return MALLOCX_ARENA(arena) | (cache == HEAP_NO_CACHE ? MALLOCX_TCACHE_NONE : MALLOCX_TCACHE(cache));
}

size_t heap_block_size(size_t size)
{
    return nallocx(size, 0);
}

void *heap_allocate(size_t size, int flags)
{
    return mallocx(size, flags);
}

void heap_free(void *memory, size_t size, int flags)
{
    sdallocx(memory, size, flags);
}

#endif
