#include "node/process_memory.h"

#include <pthread.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "machine/mapping_limit.h"
#include "store/heap.h"

/* Rows may reuse a freed block of any size: by default they leave the outgrown tables of the indexes alone.
 * Huge pages come only on request, whatever the kernel's default. When mmap() is refused, sbrk() is not
 * tried. A thread keeps as many reply chunks at hand as a turn of long replies takes, and a partition as many
 * rows as a round of eviction frees. */
#define SETTINGS \
    "lg_extent_max_active_fit:63,thp:never,dss:disabled,tcache_nslots_large:64,lg_tcache_nslots_mul:3,"

/* jemalloc's background thread gives freed memory back even when the node is idle. Four arenas for each CPU
 * would leave a large machine no numbers for the heaps of rows. */
#define WITHOUT_A_LIMIT "background_thread:true,max_background_threads:1,dirty_decay_ms:1000,narenas:64"

/* What one arena has mapped, no other can use, so all threads share one. And a write may need the very pages
 * that are being given back, so that is left to heap_purge(), which it can wait for. */
#define UNDER_A_LIMIT "narenas:1,oversize_threshold:0,dirty_decay_ms:-1"
#define PURGE_EVERY_NS NS_PER_SECOND

/* Clients get as much as ClientBufferMemory is by default. */
enum { CLIENT_DIVISOR = 4 };
#define CLIENT_BYTES_MAX GIB
#define LIBRARY_STACK_BYTES MIB

extern const char *malloc_conf;
__attribute__((used)) const char *malloc_conf = SETTINGS WITHOUT_A_LIMIT;

#ifndef BATON_SANITIZED
static void choose_settings(void)
{
    if (mapping_limit_bytes() != SIZE_MAX)
        malloc_conf = SETTINGS UNDER_A_LIMIT;
}

/* jemalloc reads its settings before any constructor of ours would run. */
__attribute__((used, section(".preinit_array"))) static void (*const BEFORE_JEMALLOC)(void) = choose_settings;
#endif

/* A thread that names no size would take 8 MiB. */
static void shrink_default_stack(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LIBRARY_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static uint64_t purge_at_ns = CLOCK_NEVER;

void process_memory_divide(void)
{
    if (mapping_limit_bytes() == SIZE_MAX)
        return;
    shrink_default_stack();
    size_t client_bytes = MIN(mapping_limit_bytes() / CLIENT_DIVISOR, CLIENT_BYTES_MAX);
    size_t spare_bytes = mapping_limit_spare_bytes(), room = mapping_limit_room();
    /* The other half stays unmapped: for the threads' stacks, and for what rounding adds. */
    heap_set_aside(client_bytes / 2, spare_bytes);
    heap_limit_mappings(room - MIN(room, client_bytes + spare_bytes));
    purge_at_ns = 0;
}

uint64_t process_memory_purge_if_due(void)
{
    if (purge_at_ns <= clock_monotonic_ns()) {
        heap_purge_all();
        purge_at_ns = clock_monotonic_ns() + PURGE_EVERY_NS;
    }
    return purge_at_ns;
}
