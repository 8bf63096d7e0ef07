/* Writes a load's transactions as RESP commands. Read-only after resp_commands_init(): any thread.
 *
 *                 one row       several rows     a hash
 *     read        GET           MGET             HMGET
 *     insert      SET NX        MSETNX           HSET
 *     update      SET XX        MSET
 *     write       SET           MSET             HSET
 *     delete      DEL           DEL              DEL
 *     transfer    MULTI, INCRBY, INCRBY, EXEC; its audit is an MGET
 *     increment   MULTI, INCR, INCR, EXEC; the sum of counters is an MGET
 */
#pragma once

#include "base/buffer.h"
#include "bench/rows.h"
#include "bench/transaction.h"

enum { RESP_SIZE_LINE_BYTES = 16 };

struct resp_commands {
    const struct load_options *options;
    const struct rows *rows;
    char value_header[RESP_SIZE_LINE_BYTES];
    size_t value_header_length;
    struct buffer field_names; /* all of them as arguments, twice over, so that any HMGET's are one stretch */
};

void resp_commands_init(struct resp_commands *commands, const struct load_options *options,
                        const struct rows *rows);
void resp_commands_free(struct resp_commands *commands);

/* Returns the number of commands. */
uint32_t resp_commands_write(const struct resp_commands *commands, const struct transaction *transaction,
                             struct buffer *output);

/* What stands in for the row's number in the value of the `nth` field that an HMGET of `row` asks for. */
static inline uint64_t resp_commands_field_id(const struct load_options *options, uint32_t row, uint32_t nth)
{
    uint32_t field = row % options->fields + nth;
    return (uint64_t)row * options->fields + (field < options->fields ? field : field - options->fields);
}
