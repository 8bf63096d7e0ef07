/* Everything that can be done to a key. Each is a row of this table and one handler; ldm finds the row, deals
 * with locks, redo and the reply's framing, and calls it. */
#pragma once

#include "base/buffer.h"
#include "blocks/resp/operations.h"
#include "blocks/table/operations.h"
#include "signals/request.h"

struct access;

enum operation_trait {
    OPERATION_READS = 0,
    /* It changes nothing, and needs only the row, so a query thread may serve it. */
    OPERATION_IS_SHAREABLE = 1 << 0,
    OPERATION_WRITES = 1 << 1,
    /* A write that can only make room. It goes on when DataMemory or the disk is full. */
    OPERATION_FREES = 1 << 2,
    /* Its row is written again under another key (RENAME), so the size isn't known from the request. */
    OPERATION_MOVES_A_ROW = 1 << 3,
    /* A step on a whole partition, with no key. */
    OPERATION_ON_PARTITION = 1 << 4,
    /* A write that may log a change, with the key in it, for each of the `argument` parts of its value. */
    OPERATION_CHANGES_FIELDS = 1 << 5,
};

/* X(name, handler, traits) */
#define KV_OPERATIONS(X)                     \
    X(REFUSE, kv_refuse, OPERATION_READS)    \
    X(READ, kv_read, OPERATION_IS_SHAREABLE) \
    X(INSERT, kv_insert, OPERATION_WRITES)   \
    X(UPDATE, kv_update, OPERATION_WRITES)   \
    X(WRITE, kv_write, OPERATION_WRITES)     \
    X(DELETE, kv_delete, OPERATION_WRITES | OPERATION_FREES)

#define OPERATIONS(X) KV_OPERATIONS(X) RESP_OPERATIONS(X) TABLE_OPERATIONS(X)

enum operation {
#define OPERATION_ENUMERATOR(name, handler, traits) OP_##name,
    OPERATIONS(OPERATION_ENUMERATOR)
#undef OPERATION_ENUMERATOR
        OPERATION_COUNT
};

/* A step on a partition returns this to be called again in the next slice. */
enum { OPERATION_UNFINISHED = -1 };

/* Appends the reply's body, and returns an enum baton_status. With an error, nothing may have changed. */
typedef int operation_handler(struct access *access, const struct request *request, struct buffer *reply);

#define OPERATION_DECLARATION(name, handler, traits) operation_handler handler;
OPERATIONS(OPERATION_DECLARATION)
#undef OPERATION_DECLARATION

struct operation_row {
    operation_handler *handler;
    unsigned traits;
};

extern const struct operation_row OPERATION_TABLE[OPERATION_COUNT];

static inline bool operation_has(const struct request *request, enum operation_trait trait)
{
    return OPERATION_TABLE[request->opcode].traits & trait;
}
