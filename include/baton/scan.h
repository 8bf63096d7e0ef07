/* libbaton's scans: the committed rows of a table, in the order of an index or in none, a batch at a time.
 * The node sends a batch only when asked. A scan is no snapshot. docs/reference/tables.md has the rules.
 *
 * A scan belongs to its connection's thread. Close it before its connection, and before its table is freed.
 */
#ifndef BATON_SCAN_H
#define BATON_SCAN_H

#include <baton/program.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct baton_scan baton_scan;

/* ---- Defining a scan ----
 *
 * These copy what they are given. The first error sticks, and the first fetch returns it. Every call on a
 * scan takes NULL, as one that ran out of memory. */

/* With a NULL `index`, all rows in no order. */
BATON_API baton_scan *baton_scan_new(baton_connection *connection, const baton_table *table,
                                     const char *index);
/* The low and the high bound, whatever the direction: values for the first `count` columns of the index. */
BATON_API void baton_scan_low(baton_scan *scan, const baton_value *values, size_t count, bool inclusive);
BATON_API void baton_scan_high(baton_scan *scan, const baton_value *values, size_t count, bool inclusive);
BATON_API void baton_scan_descending(baton_scan *scan);
/* Only the rows with these values in their partition columns, so that one partition is visited. */
BATON_API void baton_scan_partition(baton_scan *scan, const baton_value *values);
BATON_API void baton_scan_columns(baton_scan *scan, const uint16_t *columns, size_t count);
/* A finished program that neither writes nor outputs. */
BATON_API void baton_scan_filter(baton_scan *scan, const baton_program *program);
/* The scan becomes part of the transaction, and sees what that has written before it. It takes no lock. Close
 * it before the transaction ends. */
BATON_API void baton_scan_transaction(baton_scan *scan, baton_transaction *transaction);
/* The most rows in all, and in one batch. 0 leaves it open. */
BATON_API void baton_scan_limit(baton_scan *scan, uint64_t rows);
BATON_API void baton_scan_batch_rows(baton_scan *scan, uint32_t rows);

/* ---- Reading it ----
 *
 * `values` gets a row, or the chosen columns. They are valid until the next fetch. */

/* Blocks while it fetches. BATON_NO_SUCH_ROW after the last row. */
BATON_API int baton_scan_next(baton_scan *scan, baton_value *values);

/* Defines the operation that fetches the next batch, in place of this one. Not for baton_await(). From the
 * callback on, take the rows, of which there may be none; then fetch again unless the scan has ended. */
BATON_API int baton_scan_fetch(baton_scan *scan, baton_callback *callback, void *context);
/* False when the batch has no more. */
BATON_API bool baton_scan_take(baton_scan *scan, baton_value *values);
/* For a scan of whole rows. */
BATON_API bool baton_scan_take_packed(baton_scan *scan, baton_packed_row *row);
/* Whether no batch follows the one fetched last. */
BATON_API bool baton_scan_has_ended(const baton_scan *scan);

/* At any time, in its callback too. It frees the scan, and tells the node with the next send if it has not
 * ended. A pending fetch is not called back. */
BATON_API void baton_scan_close(baton_scan *scan);

#ifdef __cplusplus
}
#endif

#endif
