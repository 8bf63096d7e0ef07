/* What recovery must know before it loads a row: the last dictionary, and each table's last generation. With
 * these, rows that were later dropped or flushed are never loaded. All zeros is an empty catalog. One thread
 * at a time. */
#pragma once

#include "base/buffer.h"

struct catalog_table {
    uint64_t id;
    uint64_t generation;
    uint64_t rows; /* put in that generation: an upper bound, to size the indexes by */
};

struct catalog {
    struct buffer dictionary;
    struct catalog_table *tables; /* by rising id */
    size_t table_count;
    bool has_met_slots; /* in catalog_absorb(); this is not kept */
};

/* Takes note of a group's records. False if one is malformed. */
bool catalog_absorb(struct catalog *catalog, struct bytes records);
/* All zeros but for the id, if no record named the table. */
struct catalog_table catalog_table(const struct catalog *catalog, uint32_t id);

void catalog_encode(const struct catalog *catalog, struct buffer *out);
/* Into an empty catalog. False if the bytes are malformed. */
bool catalog_decode(struct catalog *catalog, struct bytes bytes);
void catalog_copy(struct catalog *empty, const struct catalog *original);
void catalog_free(struct catalog *catalog);
