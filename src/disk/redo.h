/* The changes that one ldm's partitions have had in the open epoch, until it is sealed. Only whoever may work
 * on those partitions. */
#pragma once

#include <sys/queue.h>

#include "disk/record.h"
#include "disk/redo_space.h"
#include "store/database_map.h"

/* A bound on what a change takes besides its key, part and value. */
enum { REDO_CHANGE_OVERHEAD_BYTES = RECORD_TABLE_BYTES_MAX + RECORD_OVERHEAD_BYTES_MAX };

/* The records that one block logged in one epoch. They count as records in the redo_space. */
struct redo_part {
    STAILQ_ENTRY(redo_part) in_epoch;
    struct buffer records;
};

STAILQ_HEAD(redo_parts, redo_part);

void redo_parts_free(struct redo_parts *parts);

struct redo {
    struct redo_space *space;
    uint64_t epoch;
    bool is_awaited; /* a stamp has this epoch, so it must end even if the change then failed */
    struct buffer records;
    struct record_writer writer;
    uint64_t order;        /* as last logged in this epoch */
    size_t counted_length; /* of the records, as the space knows it */
    size_t claimed_bytes;  /* for what has run since the last redo_settle() */
    size_t spare_bytes;    /* of those, not yet promised to a change */
    size_t copy_bytes;     /* of those, kept for the copies of the running task */
    size_t unused_bytes;   /* of those, promised to a script's changes that then took less */
};

/* Takes over the claim of a request that has run, or never will. */
static inline void redo_take_claim(struct redo *redo, size_t bytes)
{
    redo->claimed_bytes += bytes;
}

/* Claims for changes that follow at once, and that nobody has claimed for. Returns what redo_space_claim()
 * does. */
int redo_claim(struct redo *redo, size_t bytes, enum redo_use use);
/* The same, for a change that is left out if there is no space now. */
bool redo_try_claim(struct redo *redo, size_t bytes, enum redo_use use);
/* The same, but it first releases the unused bytes, and may take from the script reserve. */
bool redo_try_claim_for_script(struct redo *redo, size_t bytes, enum redo_use use);

/* An EXEC or a script can't wait once it runs. So the first claims beforehand for all rows that it may copy,
 * as RENAME does, and the second takes one row's bytes out of that claim. */
int redo_claim_for_copies(struct redo *redo, size_t bytes);
int redo_claim_copy(struct redo *redo, size_t bytes, enum redo_use use);

/* Gets the memory for that many bytes of records, which logging would otherwise insist on. */
bool redo_try_reserve(struct redo *redo, size_t bytes);

/* Call it before the change can show to a query thread. */
static inline void redo_stamp(struct redo *redo, struct partition *partition, uint64_t hash)
{
    redo->is_awaited = true;
    write_stamps_set(&partition->stamps, hash, redo->epoch);
}

/* The open epoch, for a reply that is to wait for it. */
static inline uint64_t redo_await(struct redo *redo)
{
    redo->is_awaited = true;
    return redo->epoch;
}

static inline void redo_log(struct redo *redo, const struct partition *partition, uint32_t table,
                            const struct change *change)
{
    struct logged_name name = partition_logged_name(partition, table);
    record_write_table(&redo->writer, &redo->records, name.table, name.generation);
    record_write_change(&redo->writer, &redo->records, change);
}

/* An epoch's records stand ldm by ldm. For change events, those of typed tables are put back in the order of
 * their commits by this number, which rises in time: a stable sort by it is enough. The parts of a commit on
 * several ldms have one number, and it is theirs alone. The record takes the place of the KEY that a change's
 * claim has room for, and that no typed table logs. */
static inline void redo_log_order(struct redo *redo, uint64_t order)
{
    if (order != redo->order)
        record_append(&redo->records, &(struct record){.type = RECORD_ORDER, .number = redo->order = order});
}

/* A database was emptied, and has this generation now. */
static inline void redo_log_generation(struct redo *redo, uint32_t table, uint32_t generation)
{
    redo->is_awaited = true;
    record_write_table(&redo->writer, &redo->records, table, generation);
}

static inline void redo_log_database_map(struct redo *redo, const struct partition *partition)
{
    redo->is_awaited = true;
    struct database_map map = database_map_of(partition);
    record_write_database_map(&redo->records, bytes_of(&map, sizeof map), partition->map_version);
}

/* Counts the new records in the space, and then releases the claims. */
void redo_settle(struct redo *redo);

/* Ends the epoch, and opens the next. NULL if it had no record. */
struct redo_part *redo_seal(struct redo *redo);
