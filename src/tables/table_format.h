/* All that it takes to read and write a table's rows, worked out from its schema. It never changes. Any
 * thread.
 *
 * A row stays as it was written, whatever columns come and go. It carries the *version* of the columns that
 * it had then, and the format has a layout for each version, whose slots have today's numbers:
 *
 *   version 0   id  name  age         slots: id  name  (absent: the default)
 *   version 1   id  name  age  city   slots: id  name  city
 *   version 2   id  name  city        slots: id  name  city
 *
 * A row of version 0 is of the kind ROW_TUPLE. Any other is a ROW_LATER_TUPLE, and its value ends with the
 * version, in 16 bits. */
#pragma once

#include "store/row.h"
#include "tables/schema.h"
#include "types/types.h"

/* In place of an enum baton_wire_tuple. */
enum { SLOT_IS_ABSENT = BATON_WIRE_TUPLES };

struct older_layout {
    struct baton_wire_layout layout;
    uint64_t checksum; /* of that version's columns */
};

struct unique_index {
    struct baton_wire_index definition;
    struct baton_wire_layout layout; /* of its entries' keys */
    struct baton_wire_slot slots[BATON_KEY_COLUMNS_MAX];
};

struct table_format {
    uint32_t id; /* that clients use; 0 for the entries of a unique index */
    uint16_t version;
    struct baton_wire_extras ttl;
    size_t unique_count;
    uint64_t checksum;
    struct baton_wire_layout layout; /* the present one, whose slots follow the struct */

    /* A copy shares these with its original. */
    const char *name;                 /* of the table, or of that index */
    const struct older_layout *older; /* by version */
    const struct baton_value *defaults;
    const struct unique_index *uniques;
};

/* It takes one piece of memory, and keeps no pointer into the schema. */
size_t table_format_measure(const struct schema *schema);
struct table_format *table_format_init(void *memory, const struct schema *schema);

static inline size_t table_format_copy_size(const struct table_format *format)
{
    return sizeof *format + format->layout.column_count * sizeof *format->layout.slots;
}

struct table_format *table_format_copy(void *memory, const struct table_format *format);

/* Whether both read the rows of all the versions that they have in common alike. */
bool table_format_agrees(const struct table_format *one, const struct table_format *other);

/* NULL if there is none. */
const struct unique_index *table_format_unique_index(const struct table_format *format, uint32_t id);

/* A value of the kind ROW_LATER_TUPLE is at least as long as its version. */
static inline unsigned table_format_version_of(unsigned kind, struct bytes value)
{
    uint16_t version = 0;
    if (kind != ROW_TUPLE)
        memcpy(&version, value.data + value.length - sizeof version, sizeof version);
    return version;
}

static inline const struct baton_wire_layout *table_format_layout(const struct table_format *format,
                                                                  unsigned version)
{
    return likely(version == format->version) ? &format->layout : &format->older[version].layout;
}

enum value_verdict { VALUE_IS_SOUND, VALUE_IS_MALFORMED, VALUE_IS_OF_A_LATER_VERSION };

/* For a row's value from a file. */
enum value_verdict table_format_judge(const struct table_format *format, unsigned kind, struct bytes value);
