/* The types that a column can have, and the values that go in and out of columns. */
#ifndef BATON_VALUE_H
#define BATON_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum baton_kind {
    BATON_KIND_NULL = 0,
    BATON_KIND_INT = 1,
    BATON_KIND_UINT = 2,
    BATON_KIND_REAL = 3,
    BATON_KIND_BYTES = 4,
    BATON_KIND_DECIMAL = 5
};

/* X(name, code, spelling, kind of its values, width in bytes or 0) */
#define BATON_TYPE_TABLE(X)                                                                             \
    X(INT8, 1, "int8", INT, 1)                                                                          \
    X(INT16, 2, "int16", INT, 2)                                                                        \
    X(INT32, 3, "int32", INT, 4)                                                                        \
    X(INT64, 4, "int64", INT, 8)                                                                        \
    X(UINT8, 5, "uint8", UINT, 1)                                                                       \
    X(UINT16, 6, "uint16", UINT, 2)                                                                     \
    X(UINT32, 7, "uint32", UINT, 4)                                                                     \
    X(UINT64, 8, "uint64", UINT, 8)                                                                     \
    X(FLOAT32, 9, "float32", REAL, 4)                                                                   \
    X(FLOAT64, 10, "float64", REAL, 8)                                                                  \
    X(TIMESTAMP, 11, "timestamp", INT, 8) /* microseconds since 1970, in UTC */                         \
    X(TEXT, 12, "text", BYTES, 0)         /* UTF-8, of at most the column's size if that isn't 0 */     \
    X(BYTES, 13, "bytes", BYTES, 0)       /* any bytes, of at most the column's size if that isn't 0 */ \
    X(BINARY, 14, "binary", BYTES, 0)     /* exactly as many bytes as the column's size */              \
    X(BOOL, 15, "bool", UINT, 1)          /* 0 or 1 */                                                  \
    X(DATE, 16, "date", INT, 8)           /* the timestamp of its midnight, in the years 1 to 9999 */   \
    X(DECIMAL, 17, "decimal", DECIMAL, 8) /* its column's size is a BATON_DECIMAL_SIZE() */

/* A decimal column has `precision` digits in all, and `scale` of them stand after the point. */
#define BATON_DECIMAL_SIZE(precision, scale) ((uint32_t)(precision) << 8 | (uint32_t)(scale))
#define BATON_DECIMAL_PRECISION(size) ((size) >> 8)
#define BATON_DECIMAL_SCALE(size) ((size)&0xFF)

#define BATON_US_PER_DAY INT64_C(86400000000)
#define BATON_DATE_MIN (-719162 * BATON_US_PER_DAY)
#define BATON_DATE_MAX (2932896 * BATON_US_PER_DAY)

enum baton_type {
#define BATON_TYPE_ENUMERATOR(name, code, spelling, kind, width) BATON_TYPE_##name = (code),
    BATON_TYPE_TABLE(BATON_TYPE_ENUMERATOR)
#undef BATON_TYPE_ENUMERATOR
};

enum baton_column_flag {
    BATON_COLUMN_NULLABLE = 1,
    BATON_COLUMN_KEY = 2,      /* part of the primary key */
    BATON_COLUMN_PARTITION = 4 /* part of the primary key, and of the partition key too */
};

enum baton_table_flag {
    BATON_TABLE_TEMPORARY = 1 /* its rows are not written to disk: after a restart, the table is empty */
};

enum baton_index_flag {
    BATON_INDEX_UNIQUE = 1 /* no two rows have the same values in it. It finds one row, and has no order */
};

enum {
    BATON_NAME_BYTES_MAX = 63,
    BATON_TABLES_MAX = 256,
    BATON_COLUMNS_MAX = 512,
    BATON_KEY_COLUMNS_MAX = 16,     /* of a primary key or an index */
    BATON_INDEXES_MAX = 16,         /* on one table */
    BATON_UNIQUE_INDEXES_MAX = 255, /* on all tables together */
    BATON_DECIMAL_DIGITS_MAX = 18,
    BATON_DEFAULTS_BYTES_MAX = 16 << 10, /* of all columns of a table, as tagged values */
    BATON_COLUMN_CHANGES_MAX = 1000      /* columns that are added to a table or dropped, in all its life */
};

/* All zeros is NULL. A value does not own its bytes. */
struct baton_value {
    enum baton_kind kind;
    uint32_t length; /* of `bytes`. For a decimal: how many digits of `integer` stand after the point */
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        const void *bytes;
    };
};

static inline struct baton_value baton_null(void)
{
    struct baton_value value = {BATON_KIND_NULL, 0, {0}};
    return value;
}

static inline struct baton_value baton_int(int64_t integer)
{
    struct baton_value value = {BATON_KIND_INT, 0, {integer}};
    return value;
}

static inline struct baton_value baton_uint(uint64_t natural)
{
    struct baton_value value = {BATON_KIND_UINT, 0, {(int64_t)natural}};
    return value;
}

static inline struct baton_value baton_real(double real)
{
    struct baton_value value = {BATON_KIND_REAL, 0, {0}};
    value.real = real;
    return value;
}

/* baton_decimal(1995, 2) is 19.95. */
static inline struct baton_value baton_decimal(int64_t digits, unsigned scale)
{
    struct baton_value value = {BATON_KIND_DECIMAL, scale, {digits}};
    return value;
}

/* A length that does not fit stays too large for any column. */
static inline struct baton_value baton_bytes(const void *bytes, size_t length)
{
    struct baton_value value = {BATON_KIND_BYTES, length < UINT32_MAX ? (uint32_t)length : UINT32_MAX, {0}};
    value.bytes = bytes;
    return value;
}

static inline struct baton_value baton_text(const char *text)
{
    return baton_bytes(text, strlen(text));
}

/* NULL for a number that is no type. */
static inline const char *baton_type_name(int type)
{
    switch (type) {
#define BATON_TYPE_CASE(name, code, spelling, kind, width) \
    case code:                                             \
        return spelling;
        BATON_TYPE_TABLE(BATON_TYPE_CASE)
#undef BATON_TYPE_CASE
    default:
        return NULL;
    }
}

/* The kind of the values that a column of this type gives. */
static inline enum baton_kind baton_type_kind(int type)
{
#define BATON_TYPE_TEST(name, code, spelling, kind, width) \
    if (type == (code))                                    \
        return BATON_KIND_##kind;
    BATON_TYPE_TABLE(BATON_TYPE_TEST)
#undef BATON_TYPE_TEST
    return BATON_KIND_NULL;
}

/* Whether its values can be summed. */
static inline bool baton_type_is_number(int type)
{
    return baton_type_kind(type) != BATON_KIND_BYTES && type != BATON_TYPE_TIMESTAMP &&
           type != BATON_TYPE_DATE;
}

#endif
