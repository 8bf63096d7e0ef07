/* A client's socket. Each part belongs to one block, and stands on cache lines of its own.
 *
 * Signals name a connection by its address, and that can't go stale: recv asks for the close only when
 * nothing of the connection is in flight, and closes the socket and frees it only after send has said
 * that it is done with it. */
#pragma once

#include <sys/queue.h>

#include "base/buffer.h"
#include "base/timer_heap.h"
#include "commands/topics.h"
#include "commands/users.h"
#include "net/network.h"
#include "runtime/block.h"
#include "signals/burst.h"
#include "signals/scan_table.h"

enum reading_state {
    READING_IDLE,          /* waits for bytes */
    READING_READY,         /* in recv's queue */
    READING_AWAITS_ANSWER, /* goes on when some of its requests are answered */
    READING_HELD,          /* the node takes no such request just now; recv tries again soon */
    READING_BEGINS_TLS,    /* waits for its turn to begin a handshake */
    READING_CONTINUES_TLS, /* waits for its turn to go on with it */
    READING_ENDED,         /* takes no more requests, and waits for its last answers */
    READING_CLOSING,       /* send has been asked to write its last replies */
    READING_LINGERING,     /* the kernel has them all; it waits for the client to close */
};

/* A connection beyond MaxClients gets a spare place, for a moment. An operator's may keep that place. */
enum place_kind { PLACE_CLIENT, PLACE_SPARE, PLACE_OPERATOR };

enum tls_stage { TLS_UNUSED, TLS_SHAKES_HANDS, TLS_ESTABLISHED, TLS_FAILED };

struct connection_reading {
    alignas(CACHE_LINE_BYTES) struct watcher watcher;
    TAILQ_ENTRY(connection) in_all, in_queue;
    enum reading_state state;
    bool is_readable;
    bool has_untaken;  /* whole requests stand in its input */
    bool has_deferred; /* its front end keeps requests back until the node admits all again */
    bool has_hung_up;
    bool awaits_writable;
    bool has_unsent_tls;     /* what reading has made TLS say waits for room in the socket */
    bool awaits_idle;        /* no request may follow until all earlier ones are answered */
    bool may_do_all;         /* its user's */
    bool is_monitored;       /* someone has sent MONITOR, as of this turn */
    bool has_just_blocked;   /* its last request may wait for as long as it likes */
    bool must_refuse;        /* there is no memory for the rest of its unfinished request */
    uint32_t writes_until;   /* `issued`, as it was after its last write */
    uint32_t claims_until;   /* the same for its last that may have to wait for redo space */
    bool takes_backup_reads; /* it has sent READONLY */
    bool has_work_in_tc;     /* it has used transactions or scans */
    enum dialect dialect;
    /* `issued`, as it was after its last command that adds to the cache of scripts, or looks there. */
    uint32_t script_adds_until, script_needs_until;

    const struct front_end *front_end; /* NULL until the first byte has come */
    void *session;                     /* the front end's */

    struct input_buffer *input;  /* NULL when no byte is unread */
    struct input_buffer *staged; /* see intake_stage() */
    size_t unread_at;
    size_t bytes_needed; /* by the unread request, as far as is known; it may be a mere claim */
    size_t bytes_proven; /* the largest request that it has really sent */
    uint64_t unfinished_since_ns;
    uint64_t gives_up_ns; /* 0 unless it waits for memory */

    uint32_t issued, answered;
    uint32_t credits;
    uint32_t burst_length;      /* 0 outside of one */
    struct timer block_timeout; /* of its last blocking command; due at 0 if there is none */

    /* For its start and its end. */
    enum place_kind place;
    bool needs_login;
    bool has_given_password;
    bool has_lost_rights;                 /* so it is to be closed */
    uint32_t checked_table, table_rights; /* see native_rights.c */
    bool was_read_once_more;              /* in a spare place */
    bool is_timed;                        /* it is in the patrol's queue */
    bool is_discarding; /* it has ended, and is in the queue of those with input to throw away */
    bool is_at_end;     /* no more input can come */
    bool must_not_linger;
    bool is_cut_off;
    bool is_link; /* see link_front.h */
    uint32_t address_hash;
    TAILQ_ENTRY(connection) in_timed;
    uint64_t since_ns;       /* when it was accepted, ended, or began to linger */
    uint64_t discarded_ns;   /* when input was last thrown away */
    uint64_t refusal_due_ns; /* 0 unless a wrong password waits for its answer */
    enum tls_stage tls_stage;
    TAILQ_ENTRY(connection) in_begun;
    uint64_t tls_begun_ns; /* 0 unless it is among the begun handshakes */
};

/* Those of a connection's requests that went straight to an ldm, and may not have run yet. */
struct unticketed_requests {
    struct block *ldm; /* of the last; NULL if there is none */
    bool is_spread;    /* over several ldms */
    bool has_task;
};

struct connection_routing {
    alignas(CACHE_LINE_BYTES) struct block *reader; /* the present burst's query block, or NULL */
    bool has_used_reader;
    bool has_gone;         /* tc has had its CLIENT_GONE */
    uint64_t batch_number; /* of the last of tc's batches that it had a task in */
    struct unticketed_requests unticketed;
    struct key_classes direct_keys, reader_keys;
    LIST_HEAD(, transaction) transactions;
    struct scan_table scans;
    struct counter transaction_count, lock_count; /* for CLIENT LIST */
};

struct connection_querying {
    alignas(CACHE_LINE_BYTES) struct key_classes forwarded_keys;
};

enum writing_state {
    WRITING_IDLE,
    WRITING_PAUSED,  /* waits for the end of send's pause: with only messages, or for the node's lease */
    WRITING_DUE,     /* has bytes for the socket */
    WRITING_HELD,    /* its next bytes wait for their epoch to reach the disk */
    WRITING_BLOCKED, /* its socket is full */
    WRITING_STATE_COUNT,
};

struct output {
    STAILQ_HEAD(, piece) pieces;
    struct piece *last;
    size_t bytes;
};

struct connection_writing {
    alignas(CACHE_LINE_BYTES) TAILQ_ENTRY(connection) in_state;
    enum writing_state state;
    bool must_close;
    bool is_given_up;
    struct output output;
    uint32_t next_id;    /* of the reply that is next in order */
    struct reply *early; /* those that came before their turn, by id modulo `early_capacity` */
    uint32_t early_capacity, early_count;
    size_t early_bytes;
    uint64_t epoch;      /* the latest of its replies so far */
    size_t probed_bytes; /* of `output`, up to the probed reply's end; 0 unless that is in it */
    struct key_table subscriptions_by_name;
    struct subscriptions subscriptions;
    struct counter stuck_bytes; /* for CLIENT LIST: its unsent replies while its socket is full, else 0 */
};

enum blocking_end {
    BLOCKING_GOES_ON,
    BLOCKING_TIMES_OUT,    /* also for a client that has hung up, whose later commands are still answered */
    BLOCKING_FAILS,        /* by CLIENT UNBLOCK */
    BLOCKING_HAS_MOVED,    /* another group has its slot now */
    BLOCKING_ENDS_SILENTLY /* no reply can follow, so the close says that it was no timeout */
};

/* Of its last blocking command. ldm/blocked_tasks.h says how recv and the ldms share it. */
struct connection_blocked {
    _Atomic(struct task *) task;   /* NULL unless it is at rest in its keys' queues */
    _Atomic enum blocking_end end; /* recv's */
    atomic_bool was_ended_early;   /* it was answered for that reason */
};

/* Times the last request of one read until its reply leaves, for all of that read's requests. recv sets
 * `since_ns` after the other two, and send clears it. */
struct latency_probe {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t since_ns;
    uint32_t until, request_count; /* the first as `issued` counts */
};

enum { CONNECTION_NAME_BYTES_MAX = 1024 };

struct connection {
    uint64_t id;
    struct tls_stream *tls; /* NULL for a plain one; recv sets it before the first reply */
    struct block *recv, *tc, *send;
    struct quota *output_memory;
    int socket;
    bool is_ordered;           /* replies must leave in the order of the requests; set before the first one */
    atomic_bool has_allowance; /* of memory: without it, until it logs in, it gets very little */
    atomic_uchar database;  /* recv's, but an EXEC that selects one sets it while recv waits for the answer */
    atomic_uint hold_count; /* of the ldms in which its requests wait; recv takes no more meanwhile */
    atomic_bool is_dropped; /* nobody will see its replies, and send is closing it */
    atomic_bool needs_lease; /* a primary has served it: see recv/group_gate.h */
    struct connection_blocked blocked;
    atomic_uint subscription_counts[TOPIC_KIND_COUNT]; /* send's */

    /* NULL until it logs in. It changes only while nothing of the connection is in flight, or the threads
     * stand still. */
    const struct user *user;
    struct buffer name; /* recv changes it under the slow log's lock */

    struct latency_probe probe;
    struct connection_reading reading;   /* recv's */
    struct connection_routing routing;   /* tc's */
    struct connection_querying querying; /* that of the query block in `routing.reader` */
    struct connection_writing writing;   /* send's */
};

TAILQ_HEAD(connection_queue, connection);

struct pipeline;

/* It has no blocks and no place yet. recv frees it. */
struct connection *connection_create(struct pipeline *pipeline, int socket, uint64_t id);

struct connection_signal {
    uint8_t kind;
    struct connection *connection;
};

SIGNAL_LAYOUT(struct connection_signal);

static inline void connection_post(struct block *from, struct block *to, enum signal_kind kind,
                                   struct connection *connection)
{
    *(struct connection_signal *)block_post(from, to) = (struct connection_signal){kind, connection};
}

static inline bool connection_has_allowance(const struct connection *connection)
{
    return atomic_load_explicit(&connection->has_allowance, memory_order_relaxed);
}

static inline unsigned connection_count_subscriptions(const struct connection *connection)
{
    unsigned count = 0;
    for (int kind = 0; kind < TOPIC_MONITOR; kind++)
        count += atomic_load(&connection->subscription_counts[kind]);
    return count;
}

static inline bool connection_is_monitor(const struct connection *connection)
{
    return atomic_load(&connection->subscription_counts[TOPIC_MONITOR]) > 0;
}

/* NULL if someone else has taken it, or it has not blocked yet. */
static inline struct task *connection_take_blocked_task(struct connection *connection)
{
    return atomic_exchange(&connection->blocked.task, NULL);
}

static inline bool connection_is_dropped(const struct connection *connection)
{
    return atomic_load_explicit(&connection->is_dropped, memory_order_relaxed);
}
