/* One scan, as tc runs it: it asks its sources for slices, and merges their rows into the batch that the
 * client has asked for. It never reads ahead by more than a slice for each source.
 *
 *   ordered, all partitions    a source for each ldm, which merges its own partitions
 *   with a partition key       one source, on that partition
 *   unordered, all partitions  one source, which visits them in turn
 *   an aggregate of all        a source for each ldm, which visits its partitions in turn
 *
 * An aggregate merges its sources' groups into its own, and gives those once all sources have ended.
 *
 * A source is *at home* unless an ldm is filling it. While all are, the scan points to no block, so it
 * outlives a reshape. If it merges the rows of several ldms, it then replaces them with new ones, which start
 * at the first row that it has not given yet.
 *
 * On tc's thread. */
#pragma once

#include <sys/queue.h>

#include "signals/request.h"
#include "signals/scan_source.h"

struct tc;

struct scan {
    /* For scans.c. */
    struct connection *connection;
    uint32_t number;
    TAILQ_ENTRY(scan) in_queue; /* of the idle or the waiting ones */
    uint64_t since_ns;          /* when it was last asked for a batch, or gave one */
    bool is_asked;
    struct request request;          /* while it is asked */
    struct transaction *transaction; /* that request's, or NULL */

    struct scan_spec spec;
    size_t charged_bytes;
    uint64_t rows_left;    /* under its limit */
    struct groups *groups; /* an aggregate's: its own, and then each source's; else NULL */
    bool has_given_groups;
    struct buffer batch;
    uint32_t batch_rows;
    uint64_t epoch;
    int status;
    size_t sources_away; /* with an ldm */
    size_t source_count;
    struct scan_source *sources; /* then room for a merge heap */
    uint64_t reshapes;           /* how many the node had made when the sources were */
    uint8_t spec_bytes[];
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
