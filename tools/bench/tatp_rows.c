#include "bench/tatp_rows.h"

#include "base/bytes.h"
#include "base/random.h"

#include <stdio.h>

enum { SEED = 0x7A79, COLUMNS_IN_A_SERIES = 10, ACTIVE_PERCENT = 85, FORWARDING_HOURS_MAX = 8 };

/* Each has random numbers of its own. */
enum purpose { FOR_SIBLINGS, FOR_VALUES, FOR_CHANGES };

const char *const TATP_TABLE_NAMES[TATP_TABLES] = {"subscriber", "access_info", "special_facility",
                                                   "call_forwarding"};

static void define_series(baton_table *definition, const char *stem)
{
    for (unsigned i = 1; i <= COLUMNS_IN_A_SERIES; i++) {
        char name[BATON_NAME_BYTES_MAX + 1];
        snprintf(name, sizeof name, "%s_%u", stem, i);
        baton_table_add_column(definition, name, BATON_TYPE_UINT8, 0, 0);
    }
}

void tatp_rows_define(baton_table *definition, enum tatp_table table)
{
    static const struct {
        enum tatp_table table;
        const char *name;
        enum baton_type type;
        uint32_t size;
        unsigned flags;
    } columns[] = {
        {TATP_SUBSCRIBER, "msc_location", BATON_TYPE_UINT32, 0, 0},
        {TATP_SUBSCRIBER, "vlr_location", BATON_TYPE_UINT32, 0, 0},
        {TATP_ACCESS_INFO, "ai_type", BATON_TYPE_UINT8, 0, BATON_COLUMN_KEY},
        {TATP_ACCESS_INFO, "data1", BATON_TYPE_UINT8, 0, 0},
        {TATP_ACCESS_INFO, "data2", BATON_TYPE_UINT8, 0, 0},
        {TATP_ACCESS_INFO, "data3", BATON_TYPE_TEXT, 3, 0},
        {TATP_ACCESS_INFO, "data4", BATON_TYPE_TEXT, 5, 0},
        {TATP_SPECIAL_FACILITY, "sf_type", BATON_TYPE_UINT8, 0, BATON_COLUMN_KEY},
        {TATP_SPECIAL_FACILITY, "is_active", BATON_TYPE_UINT8, 0, 0},
        {TATP_SPECIAL_FACILITY, "error_cntrl", BATON_TYPE_UINT8, 0, 0},
        {TATP_SPECIAL_FACILITY, "data_a", BATON_TYPE_UINT8, 0, 0},
        {TATP_SPECIAL_FACILITY, "data_b", BATON_TYPE_TEXT, 5, 0},
        {TATP_CALL_FORWARDING, "sf_type", BATON_TYPE_UINT8, 0, BATON_COLUMN_KEY},
        {TATP_CALL_FORWARDING, "start_time", BATON_TYPE_UINT8, 0, BATON_COLUMN_KEY},
        {TATP_CALL_FORWARDING, "end_time", BATON_TYPE_UINT8, 0, 0},
        {TATP_CALL_FORWARDING, "numberx", BATON_TYPE_TEXT, TATP_NUMBER_DIGITS, 0},
    };
    baton_table_add_column(definition, "s_id", BATON_TYPE_UINT32, 0,
                           BATON_COLUMN_KEY | BATON_COLUMN_PARTITION);
    if (table == TATP_SUBSCRIBER) {
        baton_table_add_column(definition, "sub_nbr", BATON_TYPE_TEXT, TATP_NUMBER_DIGITS, 0);
        define_series(definition, "bit");
        define_series(definition, "hex");
        define_series(definition, "byte2");
    }
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (columns[i].table == table)
            baton_table_add_column(definition, columns[i].name, columns[i].type, columns[i].size,
                                   columns[i].flags);
    if (table == TATP_SUBSCRIBER)
        baton_table_add_unique_index(definition, "by_sub_nbr", &(uint16_t){TATP_SUB_NBR}, 1);
}

static struct random random_of(struct tatp_key key, enum purpose purpose, uint16_t choice)
{
    uint64_t type = key.table == TATP_SUBSCRIBER ? 0 : key.type;
    uint64_t start_time = key.table == TATP_CALL_FORWARDING ? key.start_time : 0;
    struct random mixer = {SEED ^ ((uint64_t)key.s_id << 32 | (uint64_t)choice << 16 | start_time << 8 |
                                   type << 4 | (uint64_t)key.table << 2 | purpose)};
    return (struct random){random_next(&mixer)};
}

/* Draws from `fewest` to `total` of as many candidates, with each count and then each choice equally likely.
 */
static bool is_drawn(struct random random, unsigned fewest, unsigned total, unsigned candidate)
{
    uint64_t wanted = fewest + random_below(&random, total - fewest + 1);
    for (unsigned i = 0; i < candidate; i++)
        wanted -= random_below(&random, total - i) < wanted;
    return random_below(&random, total - candidate) < wanted;
}

static bool has_type(enum tatp_table table, uint32_t s_id, uint8_t type)
{
    return is_drawn(random_of((struct tatp_key){table, s_id, 0, 0}, FOR_SIBLINGS, 0), 1, TATP_TYPES,
                    type - 1U);
}

bool tatp_rows_is_populated(struct tatp_key key)
{
    if (key.table != TATP_CALL_FORWARDING)
        return key.table == TATP_SUBSCRIBER || has_type(key.table, key.s_id, key.type);
    const struct tatp_key siblings = {key.table, key.s_id, key.type, 0};
    return has_type(TATP_SPECIAL_FACILITY, key.s_id, key.type) &&
           is_drawn(random_of(siblings, FOR_SIBLINGS, 0), 0, TATP_START_TIMES,
                    key.start_time / TATP_START_TIME_STEP);
}

uint32_t tatp_rows_vlr_location(uint32_t s_id, uint64_t choice)
{
    struct random random =
        random_of((struct tatp_key){TATP_SUBSCRIBER, s_id, 0, 0}, FOR_CHANGES, (uint16_t)choice);
    return (uint32_t)(choice << 16 | (1 + random_below(&random, UINT16_MAX)));
}

uint8_t tatp_rows_data_a(struct tatp_key facility, uint64_t choice)
{
    struct random random = random_of(facility, FOR_CHANGES, choice % 16);
    return (uint8_t)(choice << 4 | random_below(&random, 16));
}

void tatp_rows_write_sub_nbr(uint32_t s_id, char digits[TATP_NUMBER_DIGITS])
{
    for (size_t i = TATP_NUMBER_DIGITS; i > 0; s_id /= 10)
        digits[--i] = (char)('0' + s_id % 10);
}

static void add_number(struct tatp_row *row, uint64_t number)
{
    row->values[row->count++] = baton_uint(number);
}

static void add_text(struct tatp_row *row, struct random *random, size_t length, char first, char last)
{
    char *text = row->text + row->text_length;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(first + (int)random_below(random, (uint64_t)last - (uint64_t)first + 1));
    row->text_length += length;
    row->values[row->count++] = baton_bytes(text, length);
}

static void begin_row(struct tatp_row *row, struct tatp_key key)
{
    row->count = row->text_length = 0;
    add_number(row, key.s_id);
    if (key.table != TATP_SUBSCRIBER)
        add_number(row, key.type);
}

static void add_subscriber_columns(struct tatp_row *row, struct random *random, uint32_t s_id)
{
    static const unsigned limits[] = {2, 16, 256};
    tatp_rows_write_sub_nbr(s_id, row->text);
    row->values[row->count++] = baton_bytes(row->text, TATP_NUMBER_DIGITS);
    for (size_t series = 0; series < COUNT_OF(limits); series++)
        for (size_t i = 0; i < COLUMNS_IN_A_SERIES; i++)
            add_number(row, random_below(random, limits[series]));
    add_number(row, 1 + random_below(random, UINT32_MAX));
    add_number(row, tatp_rows_vlr_location(s_id, random_next(random)));
}

void tatp_rows_make_forwarding(struct tatp_key key, uint8_t end_time, struct tatp_row *row)
{
    struct random random = random_of(key, FOR_CHANGES, end_time);
    begin_row(row, key);
    add_number(row, key.start_time);
    add_number(row, end_time);
    add_text(row, &random, TATP_NUMBER_DIGITS, '0', '9');
}

void tatp_rows_make(struct tatp_key key, struct tatp_row *row)
{
    struct random random = random_of(key, FOR_VALUES, 0);
    begin_row(row, key);
    switch (key.table) {
    case TATP_SUBSCRIBER:
        add_subscriber_columns(row, &random, key.s_id);
        break;
    case TATP_ACCESS_INFO:
        add_number(row, random_below(&random, 256));
        add_number(row, random_below(&random, 256));
        add_text(row, &random, 3, 'A', 'Z');
        add_text(row, &random, 5, 'A', 'Z');
        break;
    case TATP_SPECIAL_FACILITY:
        add_number(row, random_below(&random, 100) < ACTIVE_PERCENT);
        add_number(row, random_below(&random, 256));
        add_number(row, tatp_rows_data_a(key, random_next(&random)));
        add_text(row, &random, 5, 'A', 'Z');
        break;
    default:
        tatp_rows_make_forwarding(
            key, (uint8_t)(key.start_time + 1 + random_below(&random, FORWARDING_HOURS_MAX)), row);
    }
}

static bool are_equal(const baton_value *a, const baton_value *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == BATON_KIND_BYTES)
        return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
    return a->natural == b->natural;
}

bool tatp_rows_is_right(struct tatp_key key, const baton_value *values)
{
    struct tatp_row row;
    if (key.table == TATP_CALL_FORWARDING)
        tatp_rows_make_forwarding(key, (uint8_t)values[TATP_END_TIME].natural, &row);
    else
        tatp_rows_make(key, &row);
    if (key.table == TATP_SUBSCRIBER) {
        row.values[TATP_BIT_1].natural = values[TATP_BIT_1].natural & 1;
        row.values[TATP_VLR_LOCATION].natural =
            tatp_rows_vlr_location(key.s_id, values[TATP_VLR_LOCATION].natural >> 16);
    } else if (key.table == TATP_SPECIAL_FACILITY) {
        row.values[TATP_DATA_A].natural = tatp_rows_data_a(key, values[TATP_DATA_A].natural >> 4);
    }
    for (size_t i = 0; i < row.count; i++)
        if (!are_equal(&row.values[i], &values[i]))
            return false;
    return true;
}
