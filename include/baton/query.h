/* libbaton's queries: SQL's conditions as filters, aggregates, and deleting what a scan finds.
 * docs/reference/queries.md has the rules. */
#ifndef BATON_QUERY_H
#define BATON_QUERY_H

#include <baton/scan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Adds instructions that reject a row unless `condition` is true of it: "age > 40 and city in ('Oslo',
 * 'Lund')". They use registers 0 and 1. Several calls add up. Returns the program's status. */
BATON_API int baton_program_where(baton_program *program, const baton_table *table, const char *condition);
/* In words, why the program is not valid. Never NULL. */
BATON_API const char *baton_program_error(const baton_program *program);

typedef struct baton_term baton_term;

enum { BATON_TERM_NAME_BYTES = BATON_NAME_BYTES_MAX + sizeof "count()" };

/* Reads "count(*)", "sum(price)", or a column's name, which groups by it. Returns NULL, or else what is
 * wrong. */
BATON_API const char *baton_term_parse(const baton_table *table, const char *text, baton_term *term);
/* What the values of a valid term are like. The column's name is written to `name`, as "sum(price)". */
BATON_API baton_column baton_term_column(const baton_table *table, baton_term term,
                                         char name[BATON_TERM_NAME_BYTES]);

/* In place of its rows, the scan gives a value for each term, for each group, in the order of the groups'
 * values. With no BATON_GROUP_BY there is exactly one group. A limit counts groups. */
BATON_API void baton_scan_aggregate(baton_scan *scan, const baton_term *terms, size_t count);

/* Runs a scan that has not been fetched from, and deletes each row that it gives, if that is then still
 * within its bounds and passes its filter. It blocks. Outside a transaction each row is deleted on its own,
 * so `*count` says how many are gone, after an error too. */
BATON_API int baton_scan_delete(baton_scan *scan, uint64_t *count);

#ifdef __cplusplus
}
#endif

#endif
