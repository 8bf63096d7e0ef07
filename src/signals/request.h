/* What a client asked for, as a signal. Its key and value stay where they were received.
 *
 * Every request gets exactly one reply (outbox.h), from whichever block ends it. Until then it holds one of
 * recv's credits and keeps its input buffer alive, unless it has given those back in order to wait. */
#pragma once

#include "runtime/signal.h"

enum dialect {
    DIALECT_NATIVE,
    DIALECT_RESP2,
    DIALECT_RESP3,
    DIALECT_RAW, /* the reply is sent as it is written: HTTP */
};

enum request_flag {
    REQUEST_IN_TRANSACTION = 1 << 0,
    REQUEST_BEGINS = 1 << 1,
    REQUEST_LOCKS_SHARED = 1 << 2,
    REQUEST_LOCKS_EXCLUSIVE = 1 << 3,
    REQUEST_IN_BURST = 1 << 4,     /* see burst.h */
    REQUEST_STARTS_BURST = 1 << 5, /* the first of it that the receiver gets */
    REQUEST_HAS_NO_CREDIT = 1 << 6,
    /* A step of a plan that runs only when all earlier steps are done, on every ldm. */
    REQUEST_AFTER_EARLIER_STEPS = 1 << 7,
};

struct request {
    uint8_t kind;
    uint8_t opcode; /* an enum operation for a key; else the wire's opcode */
    uint8_t dialect;
    uint8_t flags;
    uint32_t id; /* native: the client's. Otherwise its place in the order of the connection's replies */
    struct connection *connection;
    struct input_buffer *input;
    uint64_t hash;
    const uint8_t *key;
    uint32_t key_length;
    uint32_t value_length;
    uint16_t value_gap; /* bytes between the key and the value */
    union {
        uint16_t partition_key_length; /* native */
        uint16_t options;              /* RESP: the operation's own */
    };
    uint32_t table;
    union {
        int64_t argument;                /* the operation's own */
        uint32_t transaction_number;     /* from recv to tc: the wire's field */
        struct transaction *transaction; /* from tc to ldm, which uses it only as a name */
        struct plan *plan;
        struct watch *watch;
    };
};

SIGNAL_LAYOUT(struct request);
_Static_assert(sizeof(struct request) == sizeof(struct signal), "requests are handled as arrays");

static inline struct bytes request_key(const struct request *request)
{
    return bytes_of(request->key, request->key_length);
}

static inline struct bytes request_value(const struct request *request)
{
    return bytes_of(request->key + request->key_length + request->value_gap, request->value_length);
}

/* The value, if there is one, must follow the key within 64 KiB in the same buffer. */
static inline void request_set_sections(struct request *request, struct bytes key, struct bytes value)
{
    request->key = key.data;
    request->key_length = (uint32_t)key.length;
    request->value_length = (uint32_t)value.length;
    request->value_gap = value.length ? (uint16_t)(value.data - (key.data + key.length)) : 0;
}
