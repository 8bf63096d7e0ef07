#include "store/heap.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/quota.h"
#include "base/require.h"

static struct quota mappings = {.limit = SIZE_MAX / 2};

void heap_limit_mappings(size_t bytes)
{
    mappings.limit = quota_used(&mappings) + bytes;
}

size_t heap_mappable_bytes(void)
{
    return mappings.limit - MIN(mappings.limit, quota_used(&mappings));
}

static heap_gauge NO_PAGES;

size_t heap_active_bytes(heap_gauge *gauge)
{
    return atomic_load_explicit(gauge, memory_order_relaxed) * heap_page_bytes();
}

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

int heap_create(enum heap_pages pages)
{
    (void)pages;
    return 0;
}

void heap_hand_on(int flags, enum heap_pages pages)
{
    (void)flags, (void)pages;
}

int heap_with_cache(int flags, unsigned cache)
{
    (void)cache;
    return flags;
}

void heap_set_aside(size_t common_bytes, size_t spare_bytes)
{
    (void)common_bytes, (void)spare_bytes;
}

size_t heap_page_bytes(void)
{
    return 4 * KIB;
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

heap_gauge *heap_find_gauge(int flags)
{
    (void)flags;
    return &NO_PAGES;
}

void heap_purge(int flags)
{
    (void)flags;
}

void heap_purge_all(void)
{
}

void heap_pause_huge_pages(int flags)
{
    (void)flags;
}

void heap_review_huge_pages(int flags, size_t active_bytes, bool is_growing)
{
    (void)flags, (void)active_bytes, (void)is_growing;
}

bool heap_is_stranded(const void *memory)
{
    (void)memory;
    return false;
}

#else

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/buffer.h"

/* Each is a fifth larger than the one before, so these are enough for any DataMemory. */
enum { HUGE_EXTENTS_MAX = 128 };
enum { PURGE_LOCKS = 64 };

/* Where an arena gets its extents, the ranges of addresses that it cuts into blocks. jemalloc keeps the
 * pointer for the life of the process. */
struct extents {
    extent_hooks_t hooks;
    extent_hooks_t *system;
    enum heap_pages pages;
    pthread_mutex_t lock;
    size_t given_bytes;
    size_t touched_bytes; /* at least: all but the newest extent, and the most that was seen in use */
    bool is_paused;
    size_t huge_count;
    struct {
        void *start;
        size_t size;
    } huge[HUGE_EXTENTS_MAX];
};

static void advise(const struct extents *extents, size_t i)
{
    madvise(extents->huge[i].start, extents->huge[i].size,
            extents->is_paused ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
}

static void *map_rows(struct extents *extents, size_t size, size_t alignment, unsigned arena)
{
    pthread_mutex_lock(&extents->lock);
    /* The first rows stay on small pages, so an empty heap costs next to nothing. */
    bool is_huge = extents->pages == HEAP_HUGE_PAGES && extents->given_bytes > 0 && size >= HUGE_PAGE_BYTES &&
                   extents->huge_count < HUGE_EXTENTS_MAX;
    void *extent = extents->system->alloc(extents->system, NULL, size, is_huge ? HUGE_PAGE_BYTES : alignment,
                                          &(bool){true}, &(bool){true}, arena);
    extents->touched_bytes = extents->given_bytes;
    extents->given_bytes += extent ? size : 0;
    if (extent && is_huge) {
        extents->huge[extents->huge_count].start = extent;
        extents->huge[extents->huge_count].size = size;
        advise(extents, extents->huge_count++);
    }
    pthread_mutex_unlock(&extents->lock);
    return extent;
}

static void *allocate_extent(extent_hooks_t *hooks, void *address, size_t size, size_t alignment, bool *zero,
                             bool *commit, unsigned arena)
{
    struct extents *extents = CONTAINER_OF(hooks, struct extents, hooks);
    /* Only jemalloc's own records come with this alignment. It needs them to free memory too. */
    if (alignment >= HUGE_PAGE_BYTES) {
        void *records =
            extents->system->alloc(extents->system, address, size, alignment, zero, commit, arena);
        quota_force(&mappings, records ? size : 0);
        return records;
    }
    if (address || !quota_take(&mappings, size))
        return NULL;
    void *extent = map_rows(extents, size, alignment, arena);
    if (extent)
        *zero = *commit = true;
    else
        quota_give(&mappings, size);
    return extent;
}

static extent_hooks_t *hooks_for(enum heap_pages pages)
{
    extent_hooks_t *system;
    require(mallctl("arena.0.extent_hooks", &system, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) == 0);
    struct extents *extents = memory_need(sizeof *extents);
    *extents = (struct extents){
        .hooks = *system, .system = system, .pages = pages, .lock = PTHREAD_MUTEX_INITIALIZER};
    extents->hooks.alloc = allocate_extent;
    return &extents->hooks;
}

unsigned heap_create_cache(void)
{
    unsigned cache = 0;
    return mallctl("tcache.create", &cache, &(size_t){sizeof cache}, NULL, 0) == 0 ? cache : HEAP_NO_CACHE;
}

void heap_flush_cache(unsigned cache)
{
    require(cache == HEAP_NO_CACHE || mallctl("tcache.flush", NULL, NULL, &cache, sizeof cache) == 0);
}

void heap_destroy_cache(unsigned cache)
{
    require(cache == HEAP_NO_CACHE || mallctl("tcache.destroy", NULL, NULL, &cache, sizeof cache) == 0);
}

/* The flags of those that were handed on, for each kind of pages. The supervisor's. */
static struct buffer used_heaps[2];

void heap_hand_on(int flags, enum heap_pages pages)
{
    buffer_append_needed(&used_heaps[pages], bytes_of(&flags, sizeof flags));
}

int heap_create(enum heap_pages pages)
{
    struct buffer *used = &used_heaps[pages];
    if (used->length) {
        int flags;
        memcpy(&flags, used->data + (used->length -= sizeof flags), sizeof flags);
        return flags;
    }
    extent_hooks_t *hooks = hooks_for(pages);
    unsigned arena = 0;
    if (mallctl("arenas.create", &arena, &(size_t){sizeof arena}, &hooks, sizeof(extent_hooks_t *)) != 0)
        memory_give_up(HUGE_PAGE_BYTES);
    return MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
}

static unsigned arena_in(int flags)
{
    return (unsigned)(flags / MALLOCX_ARENA(0)) - 1;
}

int heap_with_cache(int flags, unsigned cache)
{
    return cache == HEAP_NO_CACHE ? flags : MALLOCX_ARENA(arena_in(flags)) | MALLOCX_TCACHE(cache);
}

#define COMMON_FLAGS (MALLOCX_ARENA(0) | MALLOCX_TCACHE_NONE)
static int spare_flags;

/* jemalloc joins free pages into longer runs only as it purges them. */
static void *resize_after_purge(void *memory, size_t size, size_t alignment, int flags)
{
    heap_purge(flags);
    flags |= MALLOCX_ALIGN(alignment);
    return memory ? rallocx(memory, size, flags) : mallocx(size, flags);
}

static void *resize_anywhere(void *memory, size_t size, size_t alignment)
{
    void *resized = resize_after_purge(memory, size, alignment, COMMON_FLAGS);
    return resized ? resized : resize_after_purge(memory, size, alignment, spare_flags);
}

static void purge_common(void)
{
    heap_purge(COMMON_FLAGS);
}

/* An arena keeps what it has mapped, but never joins two mappings. So buffers that grow would leave a trail
 * of ever larger ones. It gets one large mapping instead, and from then on no more than it needs. */
static void map_ahead(int flags, size_t bytes)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.retain_grow_limit", arena_in(flags));
    mallctl(name, NULL, NULL, &(size_t){HUGE_PAGE_BYTES}, sizeof(size_t));
    void *memory = mallocx(bytes, flags);
    if (!memory)
        memory_give_up(bytes);
    dallocx(memory, flags);
    heap_purge(flags);
}

void heap_set_aside(size_t common_bytes, size_t spare_bytes)
{
    spare_flags = heap_create(HEAP_SMALL_PAGES);
    map_ahead(spare_flags, spare_bytes);
    map_ahead(COMMON_FLAGS, common_bytes);
    memory_plan_for_shortage(
        (struct memory_shortage_plan){.last_resort = resize_anywhere, .join_free_pages = purge_common});
}

size_t heap_page_bytes(void)
{
    static _Thread_local size_t bytes;
    if (!bytes)
        require(mallctl("arenas.page", &bytes, &(size_t){sizeof bytes}, NULL, 0) == 0);
    return bytes;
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

/* jemalloc's ordinary statistics would have to be refreshed first, for all arenas at once. A jemalloc that
 * lacks these experimental ones just gets no compaction. */
heap_gauge *heap_find_gauge(int flags)
{
    char name[64];
    snprintf(name, sizeof name, "experimental.arenas.%u.pactivep", arena_in(flags));
    heap_gauge *pages;
    size_t size = sizeof pages;
    /* A new arena has no name until the first refresh. */
    if (mallctl(name, &pages, &size, NULL, 0) != 0 &&
        (mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)) != 0 ||
         mallctl(name, &pages, &size, NULL, 0) != 0))
        return &NO_PAGES;
    return pages;
}

/* While one thread purges an arena, its free pages are out of reach, and jemalloc would let another's purge
 * return at once. */
void heap_purge(int flags)
{
    static pthread_mutex_t locks[PURGE_LOCKS] = {[0 ... PURGE_LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_t *lock = &locks[arena_in(flags) % PURGE_LOCKS];
    char name[64];
    snprintf(name, sizeof name, "arena.%u.purge", arena_in(flags));
    pthread_mutex_lock(lock);
    mallctl(name, NULL, NULL, NULL, 0);
    pthread_mutex_unlock(lock);
}

void heap_purge_all(void)
{
    unsigned count = 0;
    require(mallctl("arenas.narenas", &count, &(size_t){sizeof count}, NULL, 0) == 0);
    for (unsigned arena = 0; arena < count; arena++)
        heap_purge(MALLOCX_ARENA(arena));
}

static struct extents *extents_of(int flags)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.extent_hooks", arena_in(flags));
    extent_hooks_t *hooks;
    require(mallctl(name, &hooks, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) == 0);
    return CONTAINER_OF(hooks, struct extents, hooks);
}

static void set_paused(struct extents *extents, bool is_paused)
{
    if (extents->is_paused == is_paused)
        return;
    extents->is_paused = is_paused;
    for (size_t i = 0; i < extents->huge_count; i++)
        advise(extents, i);
}

void heap_pause_huge_pages(int flags)
{
    struct extents *extents = extents_of(flags);
    pthread_mutex_lock(&extents->lock);
    set_paused(extents, true);
    pthread_mutex_unlock(&extents->lock);
}

void heap_review_huge_pages(int flags, size_t active_bytes, bool is_growing)
{
    struct extents *extents = extents_of(flags);
    pthread_mutex_lock(&extents->lock);
    extents->touched_bytes = MAX(extents->touched_bytes, active_bytes);
    size_t margin_bytes = extents->touched_bytes / 8;
    if (active_bytes > extents->touched_bytes - margin_bytes)
        set_paused(extents, false);
    else if (active_bytes > margin_bytes && !is_growing)
        set_paused(extents, true);
    pthread_mutex_unlock(&extents->lock);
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

#endif
