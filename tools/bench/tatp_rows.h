/* The four tables of TATP, the Telecom Application Transaction Processing benchmark, and their rows. Any
 * thread.
 *
 * Which rows a subscriber has, and what they hold, follows from its s_id and a seed that is the same in every
 * run. So a read can be checked with nothing stored. Where transactions change a number, half of its bits are
 * free and the other half are a hash of those and the row's key. A forwarding's number follows from its key
 * and its end time. */
#pragma once

#include <baton/table.h>

enum tatp_table {
    TATP_SUBSCRIBER,
    TATP_ACCESS_INFO,
    TATP_SPECIAL_FACILITY,
    TATP_CALL_FORWARDING,
    TATP_TABLES
};

enum {
    TATP_TYPES = 4, /* of access, and of facility; they count from 1 */
    TATP_START_TIMES = 3,
    TATP_START_TIME_STEP = 8,
    TATP_HOURS = 24,
    TATP_NUMBER_DIGITS = 15,
    TATP_SUB_NBR_INDEX = 0
};

/* The numbers of the columns that transactions name, in their tables. */
enum {
    TATP_SUB_NBR = 1,
    TATP_BIT_1 = 2,
    TATP_VLR_LOCATION = 33,
    TATP_IS_ACTIVE = 2,
    TATP_DATA_A = 4,
    TATP_END_TIME = 3,
    TATP_COLUMNS_MAX = 34
};

/* What a table's key doesn't have is ignored. */
struct tatp_key {
    enum tatp_table table;
    uint32_t s_id;
    uint8_t type;
    uint8_t start_time;
};

/* Its values point into it, so it can't be copied. */
struct tatp_row {
    baton_value values[TATP_COLUMNS_MAX];
    size_t count;
    char text[TATP_NUMBER_DIGITS];
    size_t text_length;
};

extern const char *const TATP_TABLE_NAMES[TATP_TABLES];

/* Adds the columns and the index. */
void tatp_rows_define(baton_table *definition, enum tatp_table table);

/* Whether the row is there before any transaction has run. Only forwardings come and go. */
bool tatp_rows_is_populated(struct tatp_key key);
void tatp_rows_make(struct tatp_key key, struct tatp_row *row);
void tatp_rows_make_forwarding(struct tatp_key key, uint8_t end_time, struct tatp_row *row);
void tatp_rows_write_sub_nbr(uint32_t s_id, char digits[TATP_NUMBER_DIGITS]);

/* New values for the two columns, chosen by the low bits of `choice`. */
uint32_t tatp_rows_vlr_location(uint32_t s_id, uint64_t choice);
uint8_t tatp_rows_data_a(struct tatp_key facility, uint64_t choice);

/* Whether the population, or some transaction, may have left these values in the row. */
bool tatp_rows_is_right(struct tatp_key key, const baton_value *values);
