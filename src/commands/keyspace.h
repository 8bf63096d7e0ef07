/* The rows as commands see them. A command runs the same alone, in an EXEC, or as one part of several, since
 * whoever runs it has made sure that it may work on the partitions of its keys. access.h opens one key; this
 * is what holds for all of them. One thread at a time. */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "commands/command.h"
#include "commands/events.h"
#include "commands/message.h"
#include "commands/tally.h"
#include "commands/topics.h"
#include "disk/redo.h"
#include "store/blocked_keys.h"
#include "store/large_block.h"
#include "store/locks.h"
#include "store/store.h"
#include "store/write_fence.h"

struct interpreter;
struct user;

/* A part of a reply that stays in its row. */
struct value_reference {
    struct large_block *row; /* NULL if there is none */
    struct bytes value;
    size_t at; /* among the reply's bytes */
};

struct keyspace {
    /* Set once. */
    struct store *store;
    struct time_source *time;
    const struct topics *topics;
    struct tally *tally;
    struct redo *redo;            /* the runner's own, which holds its claims; NULL with Durability=none */
    struct write_fence *fence;    /* the runner's own, or NULL */
    const struct locks *locks;    /* an ldm's own */
    _Atomic uint64_t *last_order; /* the node's, for redo_log_order() */
    struct quota *note_memory, *reply_memory;
    struct interpreter *interpreter; /* an ldm's own, for scripts */
    bool may_refer;                  /* the reply to a request on one key may have a `reference` */
    struct random random;            /* for SPOP and its kin */

    /* Set for a batch. */
    int64_t now_ms; /* 0 until it is needed */
    uint64_t order; /* likewise: see keyspace_log_order() */
    uint64_t durable_epoch;
    struct usage usage;
    size_t reply_bytes_max;
    unsigned published_events; /* notify-keyspace-events, or 0 if that names no channel */
    unsigned heard_events;     /* those, and the classes that may wake a blocked client */
    bool is_monitored;

    /* For one request. */
    const struct user *user; /* a script's */
    bool is_admitted;        /* as a whole: only keyspace_claim() can refuse it */
    bool has_begun;          /* it may have changed something, so it can't wait any more */
    bool has_redo_reserve;   /* between redo_space_begin_script() and its end */
    bool may_overdraw;       /* a claim may pass DataMemory a little, so that a script can finish */
    size_t logged_bytes;
    uint64_t awaited_epoch; /* its reply reveals what was written in this one */
    struct value_reference reference;

    /* Until the runner clears them. */
    bool has_written;
    bool was_heavy; /* far more than its request and reply show, so the runner should look at the clock */
    bool has_news;  /* in one of the next two */
    struct messages messages;
    struct ready_keys ready_keys;
    struct messages events;
};

static inline unsigned call_database(const struct call *call)
{
    return call->table / TABLE_SLOTS;
}

static inline int64_t keyspace_now_ms(struct keyspace *keyspace)
{
    if (!keyspace->now_ms)
        keyspace->now_ms = keyspace->time->unix_ms(keyspace->time);
    return keyspace->now_ms;
}

/* Before a change to a typed table is logged: logs a number by which change events are put in order across
 * ldms. One number does for a whole batch. Its requests all came before it began, and are answered after
 * this, so the order agrees with all that a client can have seen. */
static inline void keyspace_log_order(struct keyspace *keyspace, struct redo *redo)
{
    if (!keyspace->order)
        keyspace->order = atomic_fetch_add(keyspace->last_order, 1) + 1;
    redo_log_order(redo, keyspace->order);
}

/* Around commands that were admitted as a whole, for writes of that many bytes. The end returns the epoch
 * that their reply must wait for. */
static inline void keyspace_begin_admitted(struct keyspace *keyspace, size_t bytes)
{
    keyspace->is_admitted = true;
    keyspace->logged_bytes = bytes;
    keyspace->awaited_epoch = 0;
}

static inline uint64_t keyspace_end_admitted(struct keyspace *keyspace)
{
    keyspace->is_admitted = keyspace->has_begun = false;
    keyspace->logged_bytes = 0;
    return keyspace->awaited_epoch;
}

/* What a command makes out of data, beyond what its arguments have brought. */
struct growth {
    size_t memory_bytes; /* 0 for a change that makes room, or next to no use of it: a full node takes that */
    size_t redo_bytes;   /* of all records, with their headers */
};

/* Admits that, before the command's first change. Returns an enum baton_status, or REDO_PENDING if the whole
 * command must be run again later. */
int keyspace_claim(struct keyspace *keyspace, struct partition *partition, struct growth growth);
int keyspace_claim_redo(struct keyspace *keyspace, struct partition *partition, size_t redo_bytes,
                        enum redo_use use);

/* A claim is for the worst case, which is many times what a small write logs. So that a script can make
 * millions of those, this says afterwards how much of one claim's `redo_bytes` became records. */
static inline void keyspace_correct_claim(struct keyspace *keyspace, size_t redo_bytes, size_t record_bytes)
{
    if (record_bytes < redo_bytes) {
        keyspace->logged_bytes -= redo_bytes - record_bytes;
        keyspace->redo->unused_bytes += redo_bytes + REDO_CHANGE_OVERHEAD_BYTES - record_bytes;
    }
}

/* False if there is no memory for it. */
static inline bool keyspace_publish(struct keyspace *keyspace, const struct key_name *channel,
                                    struct bytes payload)
{
    keyspace->has_news = true;
    return messages_add(&keyspace->messages, keyspace->reply_memory, channel, payload, 0);
}

/* Once this is true the connection is lost, so a loop that only adds to the reply can stop. */
static inline bool keyspace_reply_is_lost(const struct keyspace *keyspace, struct buffer *reply)
{
    /* The buffer may start with some replies to others. */
    enum { EARLIER_BYTES_MAX = 16 * KIB };
    return reply->failed |= reply->length > keyspace->reply_bytes_max + EARLIER_BYTES_MAX;
}

/* A slice is as long as others can wait without noticing. */
static inline uint64_t keyspace_slice_end_ns(const struct keyspace *keyspace)
{
    return keyspace->time->monotonic_ns(keyspace->time) + 100 * NS_PER_US;
}

static inline bool keyspace_slice_is_over(const struct keyspace *keyspace, uint64_t end_ns)
{
    return keyspace->time->monotonic_ns(keyspace->time) >= end_ns;
}

/* For a reply that tells of a partition as a whole. */
static inline void keyspace_await_partition(struct keyspace *keyspace, const struct partition *partition)
{
    keyspace->awaited_epoch = MAX(keyspace->awaited_epoch, counter_get(&partition->stamps.latest));
}

/* Logs the delete of an expired row. False if that can't be done just now. */
bool keyspace_log_expiry(struct keyspace *keyspace, struct partition *partition, const struct key_name *name,
                         enum redo_use use);

/* Evicts the row. Returns an enum baton_status, or REDO_PENDING. */
int keyspace_evict(struct keyspace *keyspace, struct row_cursor *cursor);

/* One slice of deleting the keys of slots that have moved away. False if there was nothing to do just now. */
bool keyspace_drop_leftovers(struct keyspace *keyspace, struct partition *partition);

/* A walk that logs what it takes out. One for a client may use the disk's reserve; one in the background only
 * if the disk is full. */
struct expiry_walk keyspace_expiry_walk(struct keyspace *keyspace, struct partition *partition,
                                        struct fragment *fragment, int64_t now_ms, bool is_for_a_client);

/* In every partition. */
void keyspace_empty_database(struct keyspace *keyspace, unsigned database);
void keyspace_swap_databases(struct keyspace *keyspace, unsigned first, unsigned second);
