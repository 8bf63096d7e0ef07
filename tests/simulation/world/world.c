#include "world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/random.h"

#define MEMORY_BYTES GIB
#define UNIX_MS_AT_START INT64_C(1800000000000)

static struct {
    struct random random;
    uint64_t now_ns, moment;
    uint8_t *memory;
    size_t memory_used;
    bool is_narrated;
    struct run_report *report;
} world;

void world_begin(uint64_t seed, bool is_narrated, struct run_report *report)
{
    world.random.state = XXH3_64bits(&seed, sizeof seed);
    world.now_ns = NS_PER_SECOND;
    world.is_narrated = is_narrated;
    world.report = report;
    world.memory =
        mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (world.memory == MAP_FAILED)
        world_fail("the system has no memory for the simulation");
    madvise(world.memory, MEMORY_BYTES, MADV_HUGEPAGE);
}

uint64_t world_below(uint64_t limit)
{
    return random_below(&world.random, limit);
}

uint64_t world_between(uint64_t least, uint64_t most)
{
    return least + world_below(most - least + 1);
}

uint64_t world_scale(uint64_t most)
{
    return most ? world_below((most >> world_below(64 - __builtin_clzll(most))) + 1) : 0;
}

bool world_one_in(uint64_t odds)
{
    return odds && world_below(odds) == 0;
}

uint64_t world_now_ns(void)
{
    return world.now_ns;
}

int64_t world_unix_ms(void)
{
    return UNIX_MS_AT_START + (int64_t)(world.now_ns / NS_PER_MS);
}

void world_pass_time(uint64_t ns)
{
    world.now_ns += ns;
}

uint64_t world_moment(void)
{
    return ++world.moment;
}

void *world_allocate(size_t size)
{
    void *memory = world.memory + world.memory_used;
    world.memory_used += roundup(size, _Alignof(max_align_t));
    if (world.memory_used > MEMORY_BYTES)
        world_fail("the simulation has used up its memory");
    return memory;
}

void world_count(enum world_tally tally, uint64_t amount)
{
    world.report->tallies[tally] += amount;
}

void world_note_unchecked(void)
{
    world_narrate("the history is too tangled to check");
    world.report->has_unchecked_history = true;
}

void world_fingerprint(struct bytes bytes)
{
    world.report->fingerprint =
        XXH3_64bits_withSeed(bytes.data, bytes.length, world.report->fingerprint + world.now_ns);
}

__attribute__((format(printf, 2, 0))) static void print(const char *prefix, const char *format,
                                                        va_list arguments)
{
    fprintf(stderr, "%11.6f %s", (double)world.now_ns / NS_PER_SECOND, prefix);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void world_narrate(const char *format, ...)
{
    if (!world.is_narrated)
        return;
    va_list arguments;
    va_start(arguments, format);
    print("", format, arguments);
    va_end(arguments);
}

bool world_is_narrated(void)
{
    return world.is_narrated;
}

void world_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print("FAILED: ", format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}
