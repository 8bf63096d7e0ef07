/* The order of an index: by its columns, and then by the rest of the primary key, so that no two rows tie.
 *
 * Comparing rows costs cache misses, so each has an *abbreviation*: the first 16 bytes of an encoding of
 * those columns that sorts as they do. Rows whose abbreviations differ are ordered by them. Any thread. */
#pragma once

#include "tables/tuple.h"

enum { SORT_COLUMNS_MAX = 2 * BATON_KEY_COLUMNS_MAX };

struct sort_order {
    const struct table_format *format;
    size_t column_count;
    uint16_t columns[SORT_COLUMNS_MAX];
};

struct abbreviation {
    uint64_t high, low;
};

enum sort_side { SORT_BEFORE = -1, SORT_AT = 0, SORT_AFTER = 1 };

/* A place in the order: before, at or after the rows whose first columns have these values. */
struct sort_point {
    struct abbreviation abbreviation;
    bool is_abbreviated; /* not if a value is one that its column could not hold */
    enum sort_side side;
    size_t value_count;
    struct baton_value values[SORT_COLUMNS_MAX];
};

void sort_order_init(struct sort_order *order, const struct table_format *format,
                     const struct baton_wire_index *index);

/* The point's values lie in the row. */
void sort_point_of_row(struct sort_point *point, const struct sort_order *order, const struct row *row);

/* From tagged values, in which the point's lie. Returns an enum baton_status. */
int sort_point_parse(struct sort_point *point, const struct sort_order *order, struct bytes values,
                     enum sort_side side);
/* The tagged values of a row's point. */
void sort_order_write(const struct sort_order *order, const struct row *row, struct buffer *out);

/* All five return -1, 0 or 1. */
static inline int abbreviation_compare(struct abbreviation a, struct abbreviation b)
{
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

int sort_point_compare_row(const struct sort_point *point, const struct sort_order *order,
                           const struct row *row);
int sort_order_compare_rows(const struct sort_order *order, const struct row *a, const struct row *b);
int sort_order_compare_tuples(const struct sort_order *order, struct tuple a, struct tuple b);
/* Of what sort_order_write() wrote. */
int sort_order_compare_written(struct bytes a, struct bytes b);
