/* A summary of a run of records: the last dictionary, and each table's last generation and number of rows.
 * Recovery gets it before it loads a row, to know the tables and to size their hash indexes. Making it checks
 * every record, so records from a file or another node pass through catalog_absorb() before they are applied.
 * All zeros is an empty catalog. One thread at a time. */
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
    bool has_met_slots; /* catalog_absorb() has seen a RECORD_SLOTS. This is not stored or copied */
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
