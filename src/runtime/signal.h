/* A signal is one cache line that one block sends to another. It starts with its kind; src/signals has the
 * structs for the rest. Keys and values don't travel in it, only pointers to them. */
#pragma once

#include <stdalign.h>
#include <stdint.h>

#include "base/bytes.h"

/* X(kind): the comment names the struct and the way that it travels. */
#define CORE_SIGNALS(X)                                                        \
    X(KEY_REQUEST)     /* request: recv > tc > ldm or query */                 \
    X(TASK_REQUEST)    /* request: recv > tc > ldm */                          \
    X(REPLY)           /* reply: any block > send */                           \
    X(RECEIPT)         /* receipt: send > recv */                              \
    X(BATCH)           /* batch_signal: tc or ldm > ldm */                     \
    X(EMPTY_TICKET)    /* ticket_signal: tc > ldm */                           \
    X(AWAIT_TICKET)    /* ticket_signal: tc, query, main > ldm; recv > send */ \
    X(UNWATCH)         /* watch_signal: recv > ldm */                          \
    X(SUBSCRIPTION)    /* request: recv > send */                              \
    X(BROADCAST)       /* broadcast_signal: send or ldm > send */              \
    X(CLIENT_LISTING)  /* client_listing_signal: recv > recv */                \
    X(END_REQUEST)     /* request, to commit or roll back: recv > tc */        \
    X(CLIENT_GONE)     /* request: recv > tc */                                \
    X(OPERATION_DONE)  /* transaction_signal: ldm > tc */                      \
    X(PREPARE)         /* transaction_signal: tc > ldm */                      \
    X(COMMIT)          /* transaction_signal: tc > ldm */                      \
    X(COMMIT_PREPARED) /* transaction_signal: tc > ldm */                      \
    X(ABORT)           /* transaction_signal: tc > ldm */                      \
    X(PHASE_DONE)      /* transaction_signal: ldm > tc */                      \
    X(NODE_REQUEST)    /* request: recv > main */                              \
    X(HTTP_REQUEST)    /* request: recv > main */                              \
    X(ADOPT)           /* connection_signal: main > recv */                    \
    X(SOCKET_FULL)     /* connection_signal: send > recv */                    \
    X(SOCKET_WRITABLE) /* connection_signal: recv > send */                    \
    X(DROPPED)         /* connection_signal: send > recv */                    \
    X(INPUT_IS_SHORT)  /* connection_signal: recv > recv */                    \
    X(CLOSE)           /* connection_signal: recv > send */                    \
    X(CLOSED)          /* connection_signal: send > recv */

#define TABLE_SIGNALS(X)                                                                    \
    X(SCAN_REQUEST)    /* request: recv > tc */                                             \
    X(SCAN_FILL)       /* scan_signal: tc > ldm */                                          \
    X(SCAN_FILLED)     /* scan_signal: ldm > tc */                                          \
    X(QUICK_LOOKUP)    /* request, to read by a unique index: recv > tc > ldm > tc > ldm */ \
    X(LOOKUP_REQUEST)  /* request, the same as a job: recv or ldm > tc */                   \
    X(INDEX_STEP)      /* request: tc > ldm */                                              \
    X(INDEX_STEP_DONE) /* index_job_signal: ldm > tc */                                     \
    X(ROW_INDEXED)     /* index_job_signal: tc > ldm */                                     \
    X(SCHEMA_CHANGE)   /* schema_change: main > ldm */                                      \
    X(SCHEMA_CHANGED)  /* schema_changed: ldm > main */

/* Each is a durable_signal. */
#define DURABILITY_SIGNALS(X)                       \
    X(REDO_WAITING)    /* ldm > log */              \
    X(EPOCH_WANTED)    /* main > log */             \
    X(SEAL)            /* log > ldm */              \
    X(SEALED)          /* ldm > log */              \
    X(EPOCH_DURABLE)   /* log > send and main */    \
    X(SPACE_WANTED)    /* any block > log */        \
    X(SPACE_ALLOCATED) /* log > tc, ldm and main */ \
    X(DISK_FULL)       /* io > main */              \
    X(FILES_LOST)      /* io > main */              \
    X(COPY_ROWS)       /* main > ldm */             \
    X(ROWS_COPIED)     /* ldm > main */             \
    X(LOAD_BEGIN)      /* main > ldm */             \
    X(LOAD_ROWS)       /* main > ldm */             \
    X(ROWS_LOADED)     /* ldm > main */             \
    X(TAIL_UNMARKED)   /* main > log */             \
    X(IO_JOB)          /* main, log or rep > io */  \
    X(IO_DONE)         /* io > main, log or rep */

/* The first five are durable_signals, and the others group_signals. */
#define GROUP_SIGNALS(X)                        \
    X(LOADED)           /* main > rep */        \
    X(SHIP)             /* log > rep */         \
    X(SHIPPED)          /* rep > log */         \
    X(APPLY)            /* rep > main > ldm */  \
    X(APPLIED)          /* ldm > main > rep */  \
    X(LINK_ARRIVED)     /* recv > main > rep */ \
    X(GROUP_ORDER)      /* main > rep */        \
    X(GROUP_ORDER_DONE) /* rep > main */        \
    X(PRIMARY_CHANGED)  /* rep > main */

#define SHARD_SIGNALS(X)                                      \
    X(COPY_SLOTS)   /* move_signal: rep > main > ldm */       \
    X(SLOTS_COPIED) /* move_signal: ldm > main > rep */       \
    X(TAKE_KEYS)    /* move_signal: rep > main > ldm */       \
    X(KEYS_TAKEN)   /* move_signal: ldm > main > rep */       \
    X(PASS_ON)      /* broadcast_signal: send > main > rep */ \
    X(PASSED_ON)    /* broadcast_signal: rep > main */

#define SIGNALS(X) CORE_SIGNALS(X) TABLE_SIGNALS(X) DURABILITY_SIGNALS(X) GROUP_SIGNALS(X) SHARD_SIGNALS(X)

enum signal_kind {
#define SIGNAL_ENUMERATOR(kind) SIGNAL_##kind,
    SIGNALS(SIGNAL_ENUMERATOR)
#undef SIGNAL_ENUMERATOR
};

struct signal {
    alignas(CACHE_LINE_BYTES) uint8_t kind;
    uint8_t body[CACHE_LINE_BYTES - 1];
};

#define SIGNAL_LAYOUT(type)                                                            \
    _Static_assert(sizeof(type) <= sizeof(struct signal) && offsetof(type, kind) == 0, \
                   #type " must start with its kind and fit one cache line")

/* Async-signal-safe. */
const char *signal_name(unsigned kind);

/* How many of the signals, from the first on, are of one kind. */
static inline size_t signal_run_length(const struct signal *signals, size_t count)
{
    size_t length = 1;
    while (length < count && signals[length].kind == signals[0].kind)
        length++;
    return length;
}
