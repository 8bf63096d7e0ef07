#include "import_export/repeats.h"

#include "base/memory.h"
#include "import_export/scratch.h"

#include <stdlib.h>

enum { PILES = 256, BLOCK_ENTRIES = 512, SWEEP_ENTRIES_MAX = 1 << 18 };

struct entry {
    struct fingerprint fingerprint;
    uint64_t line; /* 0 in a free place */
};

struct pile {
    uint64_t count;
    struct buffer block_offsets;
    struct entry newest[BLOCK_ENTRIES];
};

struct repeats {
    struct scratch file;
    struct pile piles[PILES];
};

/* A pile that is too large for one hash table is searched in several sweeps, each for a share of it. */
struct sweep {
    uint64_t number, count;
    struct entry *places;
    size_t place_count;
    repeat_visitor *visit;
    void *context;
};

struct repeats *repeats_new(void)
{
    return memory_need(sizeof(struct repeats));
}

void repeats_add(struct repeats *repeats, struct fingerprint fingerprint, uint64_t line)
{
    struct pile *pile = &repeats->piles[fingerprint.high % PILES];
    pile->newest[pile->count++ % BLOCK_ENTRIES] = (struct entry){fingerprint, line};
    if (pile->count % BLOCK_ENTRIES == 0) {
        uint64_t offset = scratch_length(&repeats->file);
        buffer_append_needed(&pile->block_offsets, bytes_of(&offset, sizeof offset));
        scratch_append(&repeats->file, bytes_of(pile->newest, sizeof pile->newest));
    }
}

static void search_block(const struct sweep *sweep, const struct entry *entries, size_t count)
{
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->fingerprint.high / PILES % sweep->count != sweep->number)
            continue;
        size_t at = entry->fingerprint.low % sweep->place_count;
        while (sweep->places[at].line &&
               memcmp(&sweep->places[at].fingerprint, &entry->fingerprint, sizeof entry->fingerprint) != 0)
            at = (at + 1) % sweep->place_count;
        if (sweep->places[at].line)
            sweep->visit(sweep->context, entry->line, sweep->places[at].line);
        else
            sweep->places[at] = *entry;
    }
}

static void search_pile(const struct scratch *file, const struct pile *pile, struct sweep sweep)
{
    sweep.count = howmany(pile->count, SWEEP_ENTRIES_MAX);
    sweep.place_count = 2 * MIN(pile->count, SWEEP_ENTRIES_MAX);
    for (sweep.number = 0; sweep.number < sweep.count; sweep.number++) {
        sweep.places = memory_need(sweep.place_count * sizeof *sweep.places);
        for (size_t i = 0; i < pile->count / BLOCK_ENTRIES; i++) {
            struct entry block[BLOCK_ENTRIES];
            scratch_read(file, ((const uint64_t *)pile->block_offsets.data)[i], block, sizeof block);
            search_block(&sweep, block, BLOCK_ENTRIES);
        }
        search_block(&sweep, pile->newest, pile->count % BLOCK_ENTRIES);
        free(sweep.places);
    }
}

void repeats_end(struct repeats *repeats, repeat_visitor *visit, void *context)
{
    for (size_t i = 0; i < PILES; i++) {
        search_pile(&repeats->file, &repeats->piles[i], (struct sweep){.visit = visit, .context = context});
        buffer_free(&repeats->piles[i].block_offsets);
    }
    scratch_close(&repeats->file);
    free(repeats);
}
