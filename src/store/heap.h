/* A *heap* is one of jemalloc's arenas; "arena" in baton is a partition's memory (arena.h). A heap is named
 * by its `flags`, as mallocx() takes them. A sanitizer can't see into jemalloc, so its builds use malloc()
 * instead.
 *
 * Any thread may allocate and free without a cache. A cache belongs to one thread at a time. Only the
 * supervisor creates heaps and hands them on. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum heap_pages { HEAP_SMALL_PAGES, HEAP_HUGE_PAGES };
#define HEAP_NO_CACHE UINT_MAX

/* The thread's own cache would bypass the chosen arena, so each partition gets one for itself. */
unsigned heap_create_cache(void);
void heap_flush_cache(unsigned cache);
void heap_destroy_cache(unsigned cache);

/* Returns the flags that name the new arena, with no cache. A block then goes to the pages being filled, not
 * to whichever place was freed last. */
int heap_create(enum heap_pages pages);
/* For a heap that will be empty by the next heap_create(), which gives it out again. jemalloc has only so
 * many. */
void heap_hand_on(int flags, enum heap_pages pages);
int heap_with_cache(int flags, unsigned cache);

/* jemalloc's own page, which may be larger than the kernel's. */
size_t heap_page_bytes(void);

/* These two are for a process whose mappings are limited, before its threads start. The first maps memory for
 * malloc(), and a spare for memory_need() to fall back on. After the second, all heaps together map at most
 * that much more. */
void heap_set_aside(size_t common_bytes, size_t spare_bytes);
void heap_limit_mappings(size_t bytes);
size_t heap_mappable_bytes(void);

size_t heap_block_size(size_t size);
void *heap_allocate(size_t size, int flags);
void heap_free(void *memory, size_t size, int flags);

/* jemalloc's count of the arena's pages that hold a block. Finding it is slow, and reading it is not. */
typedef const _Atomic size_t heap_gauge;
heap_gauge *heap_find_gauge(int flags);
size_t heap_active_bytes(heap_gauge *gauge);
/* Returns the free pages to the system now. Otherwise jemalloc takes about a second over it. */
void heap_purge(int flags);
void heap_purge_all(void);
/* The kernel fills the gaps in a range to make it a huge page, which would undo a compaction. So it is told
 * not to, until heap_review_huge_pages() finds the gaps in use again. Huge pages that exist stay. */
void heap_pause_huge_pages(int flags);
/* Resumes huge pages once the gaps are in use again. It pauses them in a heap that has gaps and isn't growing
 * into them; one that was emptied has no gaps. */
void heap_review_huge_pages(int flags, size_t active_bytes, bool is_growing);
/* Whether the block shares its pages with many free ones, and new blocks are put elsewhere. */
bool heap_is_stranded(const void *memory);
