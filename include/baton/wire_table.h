/* The bodies of the native requests and replies on tables: schemas, scans and programs. wire_row.h has the
 * rows. docs/reference/wire-tables.md has the rules. Reserved fields are 0, and names are padded with zero
 * bytes. */
#ifndef BATON_WIRE_TABLE_H
#define BATON_WIRE_TABLE_H

#include <baton/value.h>
#include <baton/wire.h>

/* A schema is this, then its columns, its indexes and its extras. */
struct baton_wire_table {
    char name[BATON_NAME_BYTES_MAX + 1];
    uint32_t id; /* the node's choice, and never used again. New columns or a new name bring a new one */
    uint16_t column_count;
    uint8_t index_count;
    uint8_t flags; /* of enum baton_table_flag */
    union {
        uint64_t reserved;
        uint32_t extras_length; /* 0 if it has no default, and its rows don't expire */
    };
};

struct baton_wire_column {
    char name[BATON_NAME_BYTES_MAX + 1];
    uint32_t size;
    uint8_t type;  /* an enum baton_type */
    uint8_t flags; /* of enum baton_column_flag */
    uint16_t reserved;
};

struct baton_wire_index {
    char name[BATON_NAME_BYTES_MAX + 1];
    uint32_t id; /* the node's choice, and never used again */
    uint16_t column_count;
    union {
        uint16_t reserved;
        uint16_t flags; /* of enum baton_index_flag */
    };
    uint16_t columns[BATON_KEY_COLUMNS_MAX];
};

/* A schema's extras are this, and then the defaults: a tagged value for each column, NULL where it has none.
 * A reader steps over whatever follows those. */
struct baton_wire_extras {
    uint32_t ttl_seconds; /* a row expires this long after the time in its `ttl_column` */
    uint16_t ttl_column;
    uint16_t has_ttl;
};

/* Says that a client knows extras and the types from BATON_TYPE_BOOL on: as the value of TABLE_LIST and
 * INDEX_DROP, and as the key of INDEX_CREATE. */
#define BATON_WIRE_KNOWS_EXTRAS "\2"

static inline size_t baton_wire_table_length(const struct baton_wire_table *table)
{
    return sizeof(*table) + table->column_count * sizeof(struct baton_wire_column) +
           table->index_count * sizeof(struct baton_wire_index) + table->extras_length;
}

enum baton_wire_scan_flag {
    BATON_WIRE_SCAN_DESCENDING = 1,
    BATON_WIRE_SCAN_ABOVE_LOW = 2, /* the rows that equal the bound are left out */
    BATON_WIRE_SCAN_BELOW_HIGH = 4
};

/* The value of SCAN_OPEN is this, then the five parts whose lengths it gives. Each may be empty. */
struct baton_wire_scan {
    char index[BATON_NAME_BYTES_MAX + 1]; /* empty: every row, in no order */
    uint64_t limit;                       /* 0: none */
    uint32_t flags;
    uint32_t batch_rows;     /* the most rows in a reply; 0: the node's choice */
    uint32_t low_length;     /* tagged values for the index's first columns */
    uint32_t high_length;    /* likewise */
    uint32_t columns_length; /* 16-bit column numbers; none: whole rows */
    uint32_t filter_length;  /* a program */
    union {
        uint64_t reserved;
        uint64_t terms_length; /* in place of columns: the scan gives a row of these for each group */
    };
};

enum baton_function {
    BATON_GROUP_BY = 0, /* the column itself: the rows of a group agree in all such terms */
    BATON_COUNT_ROWS = 1,
    BATON_COUNT = 2, /* this and the rest pass over NULL */
    BATON_SUM = 3,
    BATON_MIN = 4,
    BATON_MAX = 5,
    BATON_AVG = 6
};

/* A column of an aggregate's result. */
struct baton_term {
    uint16_t function; /* an enum baton_function */
    uint16_t column;   /* 0 for BATON_COUNT_ROWS */
};

enum { BATON_TERMS_MAX = 64 };

/* The reply to SCAN_OPEN and SCAN_NEXT is this, then the rows. */
struct baton_wire_batch {
    uint32_t scan; /* the value of SCAN_NEXT and SCAN_CLOSE; 0 if the scan has ended, and is closed */
    uint32_t row_count;
};

/* Then the key and the value; or, if columns were chosen, no key and their tagged values. */
struct baton_wire_batch_row {
    uint32_t key_length;
    uint32_t value_length;
};

enum { BATON_PROGRAM_REGISTERS = 16, BATON_PROGRAM_INSTRUCTIONS_MAX = 4096, BATON_PROGRAM_STEPS_MAX = 10000 };

/* `operand` is a column, the number of an instruction, a status, or the offset of a constant. */
enum baton_wire_operation {
    BATON_WIRE_OP_CONSTANT = 1, /* target = the tagged value at that offset among the constants */
    BATON_WIRE_OP_MOVE = 2,     /* target = left */
    BATON_WIRE_OP_READ = 3,     /* target = the column */
    BATON_WIRE_OP_WRITE = 4,    /* the column = left */
    BATON_WIRE_OP_OUTPUT = 5,   /* adds left to the reply, as a tagged value */

    BATON_WIRE_OP_ADD = 16, /* target = left + right */
    BATON_WIRE_OP_SUBTRACT = 17,
    BATON_WIRE_OP_MULTIPLY = 18,
    BATON_WIRE_OP_DIVIDE = 19,
    BATON_WIRE_OP_REMAINDER = 20,
    BATON_WIRE_OP_LIKE = 21, /* target = 1 if left matches the pattern in right, else 0; NULL with a NULL */

    BATON_WIRE_OP_JUMP = 32,
    BATON_WIRE_OP_JUMP_IF = 33, /* compares left with right */

    BATON_WIRE_OP_ACCEPT = 48, /* as does running past the last instruction */
    BATON_WIRE_OP_REJECT = 49, /* a scan skips the row; an operation on a key fails as if there were none */
    BATON_WIRE_OP_ABORT = 50
};

/* The operand of LIKE. In a pattern, % is any run, _ is any one byte, and \ takes the next byte as it is. */
enum baton_like_flag {
    BATON_LIKE_TEXT = 1,    /* _ is one character of UTF-8 */
    BATON_LIKE_ANY_CASE = 2 /* of the letters A to Z */
};

/* JUMP_IF holds one of these in `target`: a set of the outcomes (less, equal, greater) for which it jumps. */
enum baton_comparison {
    BATON_LESS = 1,
    BATON_EQUAL = 2,
    BATON_LESS_OR_EQUAL = 3,
    BATON_GREATER = 4,
    BATON_NOT_EQUAL = 5,
    BATON_GREATER_OR_EQUAL = 6
};

/* A program is this, then its instructions, then its constants. */
struct baton_wire_program {
    uint32_t instruction_count;
    uint32_t reserved;
};

struct baton_wire_instruction {
    uint8_t operation;
    uint8_t target;
    uint8_t left;
    uint8_t right;
    uint32_t operand;
};

static_assert(sizeof(struct baton_wire_table) == 80, "a table has no padding");
static_assert(sizeof(struct baton_wire_column) == 72, "a column has no padding");
static_assert(sizeof(struct baton_wire_index) == 104, "an index has no padding");
static_assert(sizeof(struct baton_wire_extras) == 8, "extras have no padding");
static_assert(sizeof(struct baton_wire_scan) == 104, "a scan has no padding");
static_assert(sizeof(struct baton_term) == 4, "a term has no padding");
static_assert(sizeof(struct baton_wire_instruction) == 8, "an instruction has no padding");

#endif
