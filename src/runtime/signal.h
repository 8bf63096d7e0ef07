/* A signal is one cache line that one block sends to another. It starts with its kind; the block that
 * receives a kind declares the struct for the rest. Keys and values don't travel in it, only pointers to
 * them. */
#pragma once

#include <stdalign.h>
#include <stdint.h>

#include "base/bytes.h"

/* X(kind): the comment names the struct and the way that it travels. */
#define CORE_SIGNALS(X)                                                  \
    X(KEY_REQUEST)      /* request: recv > tc > ldm or query */          \
    X(REPLY)            /* reply: any block > send */                    \
    X(RECEIPT)          /* receipt: send > recv */                       \
    X(END_REQUEST)      /* request, to commit or roll back: recv > tc */ \
    X(CLIENT_GONE)      /* request: recv > tc */                         \
    X(OPERATION_DONE)   /* transaction_signal: ldm > tc */               \
    X(PREPARE)          /* transaction_signal: tc > ldm */               \
    X(COMMIT)           /* transaction_signal: tc > ldm */               \
    X(ABORT)            /* transaction_signal: tc > ldm */               \
    X(PHASE_DONE)       /* transaction_signal: ldm > tc */               \
    X(PLAN_REQUEST)     /* request: recv > tc > ldm, for one trip */     \
    X(PLAN_NEEDS_LOCKS) /* plan_signal: ldm > tc */                      \
    X(PLAN_LOCK)        /* plan_signal: tc > ldm */                      \
    X(PLAN_PREPARE)     /* plan_signal: tc > ldm */                      \
    X(PLAN_RUN)         /* plan_signal: tc > ldm */                      \
    X(PLAN_RELEASE)     /* plan_signal: tc > ldm */                      \
    X(PLAN_PHASE_DONE)  /* plan_signal: ldm > tc */                      \
    X(NODE_REQUEST)     /* request: recv > main */                       \
    X(HTTP_REQUEST)     /* request: recv > main */                       \
    X(ADOPT)            /* connection_signal: main > recv */             \
    X(SOCKET_FULL)      /* connection_signal: send > recv */             \
    X(SOCKET_WRITABLE)  /* connection_signal: recv > send */             \
    X(DROPPED)          /* connection_signal: send > recv */             \
    X(INPUT_IS_SHORT)   /* connection_signal: recv > recv */             \
    X(CLOSE)            /* connection_signal: recv > send */             \
    X(CLOSED)           /* connection_signal: send > recv */

#define TABLE_SIGNALS(X)                              \
    X(SCAN_REQUEST)   /* request: recv > tc */        \
    X(SCAN_FILL)      /* scan_signal: tc > ldm */     \
    X(SCAN_FILLED)    /* scan_signal: ldm > tc */     \
    X(SCHEMA_CHANGE)  /* schema_change: main > ldm */ \
    X(SCHEMA_CHANGED) /* schema_changed: ldm > main */

/* All but the first are a durable_signal. */
#define DURABILITY_SIGNALS(X)                         \
    X(EPOCH_DURABLE) /* only the kind: main > send */ \
    X(REDO_WAITING)  /* ldm > main */                 \
    X(SEAL)          /* main > ldm */                 \
    X(SEALED)        /* ldm > main */                 \
    X(COPY_ROWS)     /* main > ldm */                 \
    X(ROWS_COPIED)   /* ldm > main */                 \
    X(LOAD_BEGIN)    /* main > ldm */                 \
    X(LOAD_ROWS)     /* main > ldm */                 \
    X(ROWS_LOADED)   /* ldm > main */                 \
    X(IO_JOB)        /* main > io */                  \
    X(IO_DONE)       /* io > main */

#define SIGNALS(X) CORE_SIGNALS(X) TABLE_SIGNALS(X) DURABILITY_SIGNALS(X)

enum signal_kind {
#define SIGNAL_ENUMERATOR(kind) SIGNAL_##kind,
    SIGNALS(SIGNAL_ENUMERATOR)
#undef SIGNAL_ENUMERATOR
        SIGNAL_KIND_COUNT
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
