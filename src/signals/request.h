/* What a client asked for, as a signal. Its key and value stay where they were received.
 *
 * Every request gets exactly one reply (outbox.h), from whichever block ends it. Until then it holds one of
 * recv's credits and keeps its input buffer alive, unless it has given those back in order to wait. */
#pragma once

#include <baton/status.h>

#include "commands/native.h"
#include "disk/redo.h"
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
    REQUEST_MAY_FAIL = 1 << 5,     /* without ending its transaction, which is never in a burst */
    REQUEST_HAS_NO_CREDIT = 1 << 6,
    REQUEST_HAS_REDO_CLAIM = 1 << 7, /* of request_redo_bytes() */
};

/* The opcode of a SUBSCRIPTION. Its `table` is an enum topic_kind, and its key all of its arguments. */
enum subscription_change {
    SUBSCRIPTION_BEGINS,
    SUBSCRIPTION_ENDS,
    SUBSCRIPTION_MONITORS,
    SUBSCRIPTIONS_RESET,
    SUBSCRIPTIONS_TAKE_DIALECT, /* the request's, whose key is the reply */
};

/* The opcode of a NODE_REQUEST in RESP. Its key is the command's operands. */
enum node_command { NODE_CONFIG_SET = UINT8_MAX + 1, NODE_SAVE, NODE_BGSAVE };

struct request {
    uint8_t kind;
    uint8_t dialect;
    uint16_t opcode; /* on a key: the place of its row in OPERATIONS or COMMANDS. Else the wire's opcode */
    uint32_t id;     /* native: the client's. Otherwise its place in the order of the connection's replies */
    struct connection *connection;
    struct input_buffer *input;
    uint64_t hash;
    const uint8_t *key;
    uint32_t key_length;
    uint32_t value_length;
    uint8_t flags;
    uint8_t value_gap; /* bytes between the key and the value */
    union {
        uint16_t partition_key_length;
        bool follows_nothing; /* RESP, from recv to tc: its connection has no other request in flight */
        bool has_parts;       /* for a task in a batch that runs side by side */
        uint16_t refusal;     /* for OP_REFUSE: the status */
    };
    uint32_t table;
    union {
        uint32_t argument_count;         /* RESP, on a key: how many the value holds */
        uint32_t command_number;         /* RESP, to main */
        uint32_t transaction_number;     /* native, from recv to tc: the wire's field */
        struct transaction *transaction; /* from tc to ldm, which uses it only as a name */
        uint32_t looked_up_table;        /* of a QUICK_LOOKUP, whose `table` is the index at first */
        struct task *task;
        struct index_job *job; /* of an INDEX_STEP */
        bool omits_body;       /* HTTP */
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

/* The value, if there is one, must follow the key within 255 bytes in the same buffer. */
static inline void request_set_sections(struct request *request, struct bytes key, struct bytes value)
{
    request->key = key.data;
    request->key_length = (uint32_t)key.length;
    request->value_length = (uint32_t)value.length;
    request->value_gap = value.length ? (uint8_t)(value.data - (key.data + key.length)) : 0;
}

/* From the start of the key to the end of the value. */
static inline size_t request_sections_length(const struct request *request)
{
    return (size_t)request->key_length + request->value_gap + request->value_length;
}

/* For a request that is to outlive its input buffer. `room` must have request_sections_length() bytes. */
static inline void request_copy_sections(struct request *request, uint8_t *room)
{
    bytes_copy(room, bytes_of(request->key, request_sections_length(request)));
    request->key = room;
}

static inline bool request_is_on_keys(const struct request *request)
{
    return request->kind == SIGNAL_KEY_REQUEST || request->kind == SIGNAL_TASK_REQUEST;
}

/* Whether this outcome of an operation rolls its transaction back. */
static inline bool request_fails_transaction(const struct request *request, int status, bool writes)
{
    if (status == BATON_OK || (status == BATON_NO_SUCH_ROW && !writes))
        return false;
    return !(request->flags & REQUEST_MAY_FAIL) || baton_status_class_of(status) != BATON_CLASS_PERMANENT;
}

/* The rest is for a request on one key. */

static inline struct key_name request_key_name(const struct request *request)
{
    return (struct key_name){request->table, request->hash, request_key(request)};
}

static inline const struct command *request_command(const struct request *request)
{
    return &(request->dialect == DIALECT_NATIVE ? OPERATIONS : COMMANDS)[request->opcode];
}

static inline bool request_has(const struct request *request, enum command_trait trait)
{
    return request_command(request)->traits & trait;
}

static inline enum resp_version dialect_version(enum dialect dialect)
{
    return dialect == DIALECT_RESP3 ? RESP3 : RESP2;
}

static inline struct call request_call(const struct request *request)
{
    return (struct call){.command = request_command(request),
                         .arguments = request_value(request),
                         .count = request->argument_count,
                         .version = dialect_version(request->dialect),
                         .partition_key_length = request->partition_key_length,
                         .table = request->table};
}

/* The most that a write to a database logs, outside a transaction. It may log two changes, such as the
 * deletes of a row's last part and of the row, and each names the key. */
static inline size_t request_redo_bytes(const struct request *request)
{
    return 2 * (size_t)request->key_length + request->value_length +
           request->argument_count * (size_t)RECORD_HEADER_BYTES + 2 * REDO_CHANGE_OVERHEAD_BYTES;
}
