/* One scan, as tc runs it: it asks its sources for slices, and merges their rows into the batch that the
 * client has asked for. It never reads ahead by more than a slice for each source.
 *
 *   ordered, all partitions    a source for each ldm, which merges its own partitions
 *   with a partition key       one source, on that partition
 *   unordered, all partitions  one source, which visits them in turn
 *
 * On tc's thread. */
#pragma once

#include <uthash.h>

#include "signals/request.h"
#include "signals/scan_source.h"

struct tc;

struct scan_name {
    struct connection *connection;
    uint64_t number;
};

struct scan {
    /* For scans.c. */
    UT_hash_handle hh;
    struct scan_name name;
    LIST_ENTRY(scan) in_connection;
    TAILQ_ENTRY(scan) in_line; /* of the idle or the waiting ones */
    uint64_t since_ns;         /* when it was last asked for a batch, or gave one */
    bool is_asked;
    struct request request; /* while it is asked */

    struct scan_spec spec;
    size_t charged_bytes;
    uint64_t rows_left; /* under its limit */
    struct buffer batch;
    uint32_t batch_rows;
    uint64_t epoch;
    int status;
    size_t sources_away; /* with an ldm */
    size_t source_count;
    void **heap;
    struct scan_source sources[]; /* then the heap, and the bytes of the spec */
};

/* Returns an enum baton_status. */
int scan_create(struct tc *tc, const struct request *request, struct scan **made);
void scan_destroy(struct tc *tc, struct scan *scan);

/* These need all sources at home. */
/* Moves rows into the batch. True if that is full, or the scan has ended or failed; else it needs more
 * slices. */
bool scan_fill_batch(struct tc *tc, struct scan *scan);
void scan_ask_for_slices(struct tc *tc, struct scan *scan);
bool scan_has_ended(const struct scan *scan);
/* Answers `request` with the batch or the error. */
void scan_reply(struct tc *tc, struct scan *scan);
