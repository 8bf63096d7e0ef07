/* Finds the rows of a fragment whose deadline has passed, with no memory for each row: the positions of the
 * index are cut into regions, each region knows its earliest deadline, and a sweep walks only those that are
 * due. Only the partition's owner. */
#pragma once

#include <stdbool.h>

#include "base/counter.h"
#include "store/key_table.h"
#include "store/row.h"

enum { EXPIRY_REGIONS = 1024 };
#define EXPIRY_REGION_SPAN (HASH_INDEX_END / EXPIRY_REGIONS)

struct fragment;
struct partition;

struct expiry {
    struct counter count; /* rows with a deadline */
    /* Their deadlines, summed from a base close to them, so that a reader who is one row off errs little. */
    _Atomic int64_t base_ms;
    _Atomic double sum_ms;
    uint32_t region_counts[EXPIRY_REGIONS];
    /* Never later than the truth: a deadline that is removed stays in here until the region's next sweep. */
    int64_t earliest_ms[EXPIRY_REGIONS];
    /* A sweep that stopped within a region goes on from here. Until it ends, that region's `earliest_ms`
     * covers only the rows that it has passed. */
    uint64_t position;
};

void expiry_reset(struct expiry *expiry);
void expiry_swap(struct expiry *one, struct expiry *other);
void expiry_note(struct expiry *expiry, uint64_t hash, int64_t deadline_ms);
void expiry_forget(struct expiry *expiry, uint64_t hash, int64_t deadline_ms);
/* Has the next sweep look at every row that has a deadline. */
void expiry_doubt_all(struct expiry *expiry);

/* Of the time that its rows have left. Any thread. */
double expiry_sum_left_ms(const struct expiry *expiry, int64_t now_ms);

/* Logs that a key is about to be deleted. False if it can't, and then the row must stay. For a typed table,
 * the hash in the name is right only in its position. */
typedef bool delete_logger(void *context, struct partition *partition, const struct key_name *name);

/* A walk over one fragment that takes out the rows that had expired at `now_ms`. */
struct expiry_walk {
    struct partition *partition;
    struct fragment *fragment;
    int64_t now_ms;
    delete_logger *log_delete;
    void *context;
    bool has_left_some; /* because their deletes could not be logged */
};

/* For a hash_visitor that has met an expired row. It logs the delete and frees the row, unless the key is
 * hidden (slot_ledger.h), and returns what the visitor must. */
bool expiry_take(struct expiry_walk *walk, struct row *row);
/* The same for a row that goes for another reason, hidden or not. */
bool expiry_remove(struct expiry_walk *walk, struct row *row);

/* One slice. False if no expired row is left, or if one had to stay because its delete could not be
 * logged. */
bool expiry_sweep(struct expiry_walk *walk);
