/* The recv block: reads sockets, and has each connection's front end cut the bytes into requests. A
 * connection belongs to one recv block, and only that block's thread touches its `reading` part.
 *
 * Each request ends in exactly one reply. One that goes to another block takes a credit and a reference to
 * the input buffer, and send's receipt gives both back. A request that can't be taken yet stays in the input,
 * and the connection is served again later (reading.h). The folder has:
 *
 *   the way of a request   recv.c, input, front_ends, a file NAME_front for each protocol, intake
 *   what may be taken      write_gate, group_gate, slot_gate, native_rights, deferral, shortage
 *   a connection's life    reading, places, login, patrol, blocked_clients, closing
 *   commands that it runs  session_commands has their table; greeting, multi, info and others the functions
 */
#pragma once

#include "blocks/recv/input.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"
#include "signals/stopwatch.h"

/* What one recv block may have in flight. This bounds every channel of the node. */
enum { RECV_CREDITS = 4096 };

enum recv_warning {
    WARNING_NO_PLACE,
    WARNING_NO_LOGIN,
    WARNING_WRONG_PASSWORD,
    WARNING_LOST_RIGHTS,
    WARNING_VANISHED,
    WARNING_TLS_FAILED,
    WARNING_NO_TLS,
    WARNING_COUNT
};

/* Requests a second, for INFO, measured over a window that ended at `until_ns`. Other recv blocks read the
 * two counters. */
struct request_rate {
    struct counter per_second, until_ns;
    uint64_t requests_before;
};

#define REQUEST_RATE_WINDOW_NS (500 * NS_PER_MS)

struct recv {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct input_pool buffers;
    struct connection_queue all, ready, held;
    size_t waiting_count; /* connections that need a receipt to go on */
    size_t credits;
    size_t turn_left;               /* requests that this turn may still issue */
    enum reading_state pause;       /* why the front end was last told to stop */
    enum admission_level admission; /* as of this turn */
    bool has_query;                 /* the layout has query threads */
    uint64_t next_shortage_ns;      /* see shortage.c */
    struct {                        /* see write_gate.h */
        bool is_durable;
        bool is_open;         /* a write of this turn has passed all checks */
        size_t claimed_bytes; /* of redo, for this turn's further writes */
    } gate;
    struct connection_queue discarding; /* see closing.h */
    struct {                            /* see patrol.h */
        struct connection_queue timed;
        struct connection *next; /* to be asked whether it has vanished; NULL between two rounds */
        uint64_t deadlines_due_ns, slice_due_ns;
    } patrol;
    struct { /* see tls_front.h */
        struct connection_queue to_begin, to_continue;
        struct connection_queue begun; /* and not finished; the oldest is first */
        size_t begun_count;
        bool is_turn_to_begin;
        uint64_t resume_ns; /* on a busy thread */
    } handshakes;
    struct timer_heap block_timeouts;     /* see blocked_clients.h */
    struct ticket_follower send_follower; /* see subscribing.c */
    struct messages monitor_lines;        /* of this turn */
    struct request_rate rate;
    struct stopwatch stopwatch;
    uint64_t next_warning_ns[WARNING_COUNT];
};

enum take_result {
    TAKE_NEEDS_BYTES, /* all whole requests are taken */
    TAKE_PAUSED,      /* intake said no, and will call again */
    TAKE_ENDS,        /* close the connection, once its replies are sent */
};

/* One protocol. It sees the node only through intake.h. */
struct front_end {
    enum take_result (*take)(struct recv *recv, struct connection *connection);
    /* Refuses the unfinished request for lack of memory. If NULL, the connection ends with that error. */
    enum take_result (*refuse)(struct recv *recv, struct connection *connection);
    /* Frees the session. May be NULL. `recv` is NULL once the blocks are gone. */
    void (*close)(struct pipeline *pipeline, struct recv *recv, struct connection *connection);
};

struct block *recv_create(struct pipeline *pipeline, unsigned id, unsigned index);
/* Its connections must have been taken. */
void recv_destroy(struct block *block);

/* For a reshape, a change of settings or a stop, while the threads stand still. The first takes any one
 * connection away from the block, or returns NULL. */
struct connection *recv_take_connection(struct block *block);
void recv_adopt(struct block *block, struct connection *connection);
void recv_follow_settings(struct block *block);
void recv_follow_users(struct block *block);
void recv_stop_reading_all(struct block *block);

/* Takes it off all of this block's queues and timers. */
void recv_forget(struct recv *recv, struct connection *connection);
/* Closes its socket. `recv` is NULL once the blocks are gone. */
void recv_destroy_connection(struct pipeline *pipeline, struct recv *recv, struct connection *connection);

struct peer_name recv_name_peer(const struct recv *recv, const struct connection *connection);

/* Clients can bring these about at will, so each kind is logged at most once in a while. */
bool recv_may_warn(struct recv *recv, enum recv_warning warning);

static inline struct recv *recv_of(struct block *block)
{
    return CONTAINER_OF(block, struct recv, block);
}
