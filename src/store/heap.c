#include "store/heap.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"

#ifdef BATON_SANITIZED

enum { SIZE_CLASS_BYTES = 16 };

unsigned heap_create_cache(void)
{
    return HEAP_NO_CACHE;
}

void heap_flush_cache(unsigned cache)
{
    (void)cache;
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
    /* Large sizes step by a share, as jemalloc's do, so that a string that grows is seldom copied. */
    size_t step = size > 16 * KIB ? (size_t)1 << (61 - __builtin_clzll(size - 1)) : SIZE_CLASS_BYTES;
    return roundup(size, step);
}

void *heap_allocate(size_t size, int flags)
{
    (void)flags;
    return size % CACHE_LINE_BYTES ? malloc(heap_block_size(size))
                                   : aligned_alloc(CACHE_LINE_BYTES, heap_block_size(size));
}

void heap_free(void *memory, size_t size, int flags)
{
    (void)size, (void)flags;
    free(memory);
}

size_t heap_active_bytes(int flags)
{
    (void)flags;
    return 0;
}

void heap_purge(int flags)
{
    (void)flags;
}

void heap_pause_huge_pages(int flags)
{
    (void)flags;
}

void heap_resume_huge_pages_if_dense(int flags)
{
    (void)flags;
}

bool heap_is_stranded(const void *memory)
{
    (void)memory;
    return false;
}

int heap_without_cache(int flags)
{
    return flags;
}

#else

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * MIB)
#define REGION_BYTES_MIN (64 * MIB)

struct region {
    struct region *older;
    size_t size;
};

/* jemalloc asks for extents of odd sizes, whose ends would lie on small pages. So an arena's extents are cut,
 * one after the other, from regions of whole huge pages. jemalloc keeps the pointer for the life of the
 * process. */
struct huge_pages {
    extent_hooks_t hooks;
    const extent_hooks_t *system;
    pthread_mutex_t lock;
    size_t given_bytes;
    struct region *regions;
    bool is_paused;
    char *next, *end; /* what is left of the newest region */
};

static void *map(const struct huge_pages *pages, size_t size, size_t alignment, unsigned arena)
{
    return pages->system->alloc((extent_hooks_t *)pages->system, NULL, size, alignment, &(bool){true},
                                &(bool){true}, arena);
}

/* An extent hook must not call malloc(), so the record takes the region's own first page. */
static void note_region(struct huge_pages *pages, struct region *region, size_t size)
{
    *region = (struct region){pages->regions, size};
    pages->regions = region;
}

static void *cut_extent(struct huge_pages *pages, size_t size, size_t alignment, unsigned arena)
{
    size_t padding = -(uintptr_t)pages->next & (alignment - 1);
    if (padding + size > (size_t)(pages->end - pages->next)) {
        size_t region_bytes = roundup(MAX(size + alignment, REGION_BYTES_MIN), HUGE_PAGE_BYTES);
        char *region = map(pages, region_bytes, MAX(alignment, HUGE_PAGE_BYTES), arena);
        if (!region)
            return map(pages, size, alignment, arena);
        madvise(region, region_bytes, pages->is_paused ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
        note_region(pages, (struct region *)(void *)region, region_bytes);
        pages->next = region;
        pages->end = region + region_bytes;
        padding = alignment;
    }
    pages->next += padding + size;
    return pages->next - size;
}

static void *allocate_extent(extent_hooks_t *hooks, void *address, size_t size, size_t alignment, bool *zero,
                             bool *commit, unsigned arena)
{
    if (address)
        return NULL;
    struct huge_pages *pages = CONTAINER_OF(hooks, struct huge_pages, hooks);
    pthread_mutex_lock(&pages->lock);
    /* jemalloc's own records and the first rows stay on small pages, so an empty partition costs next to
     * nothing. */
    pages->given_bytes += size;
    void *extent = pages->given_bytes <= 2 * HUGE_PAGE_BYTES ? map(pages, size, alignment, arena)
                                                             : cut_extent(pages, size, alignment, arena);
    pthread_mutex_unlock(&pages->lock);
    *zero = *commit = true;
    return extent;
}

static extent_hooks_t *hooks_for(enum heap_pages kind)
{
    extent_hooks_t *system;
    require(mallctl("arena.0.extent_hooks", &system, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) == 0);
    if (kind == HEAP_SMALL_PAGES)
        return system;
    struct huge_pages *pages = memory_need(sizeof *pages);
    *pages = (struct huge_pages){.hooks = *system, .system = system, .lock = PTHREAD_MUTEX_INITIALIZER};
    pages->hooks.alloc = allocate_extent;
    return &pages->hooks;
}

unsigned heap_create_cache(void)
{
    unsigned cache = 0;
    require(mallctl("tcache.create", &cache, &(size_t){sizeof cache}, NULL, 0) == 0);
    return cache;
}

void heap_flush_cache(unsigned cache)
{
    require(mallctl("tcache.flush", NULL, NULL, &cache, sizeof cache) == 0);
}

void heap_destroy_cache(unsigned cache)
{
    require(mallctl("tcache.destroy", NULL, NULL, &cache, sizeof cache) == 0);
}

int heap_create(enum heap_pages pages, unsigned cache)
{
    extent_hooks_t *hooks = hooks_for(pages);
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

static unsigned arena_in(int flags)
{
    return (unsigned)(flags / MALLOCX_ARENA(0)) - 1;
}

/* jemalloc's ordinary statistics would have to be refreshed first, for all arenas at once. A jemalloc that
 * lacks these experimental ones just gets no compaction. */
size_t heap_active_bytes(int flags)
{
    char name[64];
    snprintf(name, sizeof name, "experimental.arenas.%u.pactivep", arena_in(flags));
    const _Atomic size_t *pages;
    size_t size = sizeof pages;
    /* A new arena has no name until the first refresh. */
    if (mallctl(name, &pages, &size, NULL, 0) != 0 &&
        (mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)) != 0 ||
         mallctl(name, &pages, &size, NULL, 0) != 0))
        return 0;
    return atomic_load(pages) * (size_t)getpagesize();
}

void heap_purge(int flags)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.purge", arena_in(flags));
    mallctl(name, NULL, NULL, NULL, 0);
}

static struct huge_pages *huge_pages_of(int flags)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.extent_hooks", arena_in(flags));
    extent_hooks_t *hooks;
    require(mallctl(name, &hooks, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) == 0);
    return CONTAINER_OF(hooks, struct huge_pages, hooks);
}

static void set_paused(struct huge_pages *pages, bool is_paused)
{
    for (struct region *region = pages->regions; region && pages->is_paused != is_paused;
         region = region->older)
        madvise(region, region->size, is_paused ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    pages->is_paused = is_paused;
}

void heap_pause_huge_pages(int flags)
{
    struct huge_pages *pages = huge_pages_of(flags);
    pthread_mutex_lock(&pages->lock);
    set_paused(pages, true);
    pthread_mutex_unlock(&pages->lock);
}

void heap_resume_huge_pages_if_dense(int flags)
{
    struct huge_pages *pages = huge_pages_of(flags);
    size_t active_bytes = heap_active_bytes(flags);
    pthread_mutex_lock(&pages->lock);
    if (active_bytes > pages->given_bytes - pages->given_bytes / 8)
        set_paused(pages, false);
    pthread_mutex_unlock(&pages->lock);
}

bool heap_is_stranded(const void *memory)
{
    static _Thread_local size_t query[3], depth;
    if (!depth) {
        depth = COUNT_OF(query);
        mallctlnametomib("experimental.utilization.query", query, &depth);
    }
    struct {
        const char *current_slab;
        size_t free_blocks, blocks, slab_bytes, bin_free_blocks, bin_blocks;
    } use;
    if (mallctlbymib(query, depth, &use, &(size_t){sizeof use}, &memory, sizeof memory) != 0)
        return false;
    bool is_being_filled = (size_t)((const char *)memory - use.current_slab) < use.slab_bytes;
    return !is_being_filled && use.free_blocks * 8 > use.blocks;
}

int heap_without_cache(int flags)
{
    return MALLOCX_ARENA(arena_in(flags)) | MALLOCX_TCACHE_NONE;
}

#endif
