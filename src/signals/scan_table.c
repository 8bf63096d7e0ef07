#include "signals/scan_table.h"

#include "signals/scan_memory.h"

enum { CAPACITY_MIN = 4 };

static struct scan_slot *slot_for(const struct scan_table *table, uint32_t number)
{
    return &table->slots[number & (table->capacity - 1)];
}

static void free_slots(struct scan_table *table, struct pipeline *pipeline)
{
    scan_memory_free(pipeline, table->slots, table->capacity * sizeof *table->slots);
    table->slots = NULL;
    table->capacity = 0;
}

/* Numbers in different slots are still so at twice the size. */
static bool grow(struct scan_table *table, struct pipeline *pipeline)
{
    struct scan_table grown = *table;
    grown.capacity = MAX(2 * table->capacity, CAPACITY_MIN);
    grown.slots = scan_memory_allocate(pipeline, grown.capacity * sizeof *grown.slots);
    if (!grown.slots)
        return false;
    memset(grown.slots, 0, grown.capacity * sizeof *grown.slots);
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->slots[i].scan)
            *slot_for(&grown, table->slots[i].number) = table->slots[i];
    free_slots(table, pipeline);
    table->slots = grown.slots;
    table->capacity = grown.capacity;
    return true;
}

/* Half of the slots stay free, so on average the second number that is tried will do. */
uint32_t scan_table_add(struct scan_table *table, struct pipeline *pipeline, struct scan *scan)
{
    if (2 * table->count >= table->capacity && !grow(table, pipeline))
        return 0;
    do
        table->last_number++;
    while (table->last_number == 0 || slot_for(table, table->last_number)->scan);
    *slot_for(table, table->last_number) = (struct scan_slot){table->last_number, scan};
    table->count++;
    return table->last_number;
}

struct scan *scan_table_find(const struct scan_table *table, uint32_t number)
{
    return table->count && slot_for(table, number)->number == number ? slot_for(table, number)->scan : NULL;
}

void scan_table_remove(struct scan_table *table, struct pipeline *pipeline, uint32_t number)
{
    require(scan_table_find(table, number));
    slot_for(table, number)->scan = NULL;
    if (--table->count == 0)
        free_slots(table, pipeline);
}
