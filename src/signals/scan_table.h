/* The open scans of one connection, by number. The node chooses the numbers, and takes the next one whose
 * slot is free, so there are no collisions for a client to provoke. All zeros is an empty table. Only the
 * connection's tc. */
#pragma once

#include <stdint.h>

struct pipeline;
struct scan;

struct scan_slot {
    uint32_t number;
    struct scan *scan; /* NULL if the slot is free */
};

struct scan_table {
    struct scan_slot *slots; /* by number modulo `capacity`, which is a power of two */
    uint32_t capacity;
    _Atomic uint32_t count; /* recv reads it too, for CLIENT LIST */
    uint32_t last_number;
};

/* Returns the scan's number, or 0 if there is no memory. */
uint32_t scan_table_add(struct scan_table *table, struct pipeline *pipeline, struct scan *scan);
/* NULL if there is none. */
struct scan *scan_table_find(const struct scan_table *table, uint32_t number);
/* No other scan changes its slot. With the last one, `capacity` becomes 0. */
void scan_table_remove(struct scan_table *table, struct pipeline *pipeline, uint32_t number);
