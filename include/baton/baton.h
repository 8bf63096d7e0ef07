/* libbaton: the client of a baton node, for C and C++. docs/reference/libbaton.md is the guide.
 *
 * Define any number of operations, send them at once, and poll for their callbacks; or use the blocking
 * calls. A function that returns int returns an enum baton_status, unless it says otherwise. Nothing here
 * aborts, raises SIGPIPE, prints, or starts a thread.
 *
 * Threads: a connection, with its transactions and results, belongs to one thread at a time. Different
 * connections may be used by different threads at once, even if they share a socket. */
#ifndef BATON_BATON_H
#define BATON_BATON_H

#include <baton/status.h>
#include <baton/wire.h>

#include <stddef.h>

/* Goes up with each release that adds to these headers. Nothing in them is ever changed or removed. */
#define BATON_API_LEVEL 2

#define BATON_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct baton_connection baton_connection;
typedef struct baton_transaction baton_transaction;

/* Only the library makes these, so later versions may add members at the end. */
typedef struct baton_result {
    int status; /* an enum baton_status */
    /* What was read. With an error, empty or the cause in words; with BATON_OTHER_GROUP, empty or the
     * HOST:PORT to ask. Never NULL; not aligned. */
    const void *data;
    size_t length;
} baton_result;

/* `result` is valid until the callback returns. A callback may define and send operations. It may not poll,
 * block or close: on its own connection, those calls return BATON_BAD_CALL. */
typedef void baton_callback(const baton_result *result, void *context);

enum { BATON_FOREVER = -1 }; /* as a timeout */

BATON_API const char *baton_version(void);

/* ---- Connections ---- */

/* Opens a socket and presents the password. A host that starts with a slash is the path of a Unix socket. A
 * NULL host is 127.0.0.1, port 0 is BATON_DEFAULT_PORT, and a NULL password is none. The timeout covers this
 * call, but for the look-up of a name, and each later blocking call. Even on failure `*connection` is set,
 * for baton_error(), and must be closed; it is NULL if memory ran out. */
BATON_API int baton_connect(baton_connection **connection, const char *host, int port, const char *password,
                            int timeout_ms);

/* The same, for a tool that watches or manages the node: it gets one of a few places beyond MaxClients, if
 * the others are taken. */
BATON_API int baton_connect_as_operator(baton_connection **connection, const char *host, int port,
                                        const char *password, int timeout_ms);

/* Set `size`, and what else you need. Zero or NULL is each member's default:
 *
 *     baton_options options = {.size = sizeof options, .host = "db.example.com", .tls = 1};
 *
 * Later releases add members at the end, and tell by `size` which of them a program knows. */
typedef struct baton_options {
    size_t size; /* sizeof(baton_options) */
    /* A name or an IP address, with or without `:PORT`, or the path of a Unix socket; by default 127.0.0.1.
     * With commas between those of a group's nodes, the connection goes to its primary, and `reconnect`
     * follows that. */
    const char *host;
    int port;             /* by default BATON_DEFAULT_PORT */
    int timeout_ms;       /* as for baton_connect(); by default 30 seconds */
    const char *user;     /* by default the node's user "default" */
    const char *password; /* by default none */
    int is_operator;      /* as with baton_connect_as_operator() */

    /* Any of these turns TLS on. The node's certificate and its name are always verified. Files are PEM. */
    int tls;
    const char *tls_ca_file;   /* who may have signed it; by default the system's authorities */
    const char *tls_cert_file; /* the client's own, for a node with TlsCaFile */
    const char *tls_key_file;  /* its key, not encrypted; by default in `tls_cert_file` */
    /* the name or IP address to verify; by default `host`, or for a path localhost */
    const char *tls_server_name;

    int reconnect; /* after the socket is lost, a later operation dials again: see baton_reconnect() */
    /* how long it keeps trying a node that is down or full; by default it tries once */
    int reconnect_wait_ms;

    /* Asked about ten times a second while the library dials, polls or blocks, on the thread that
     * waits. Nonzero ends the wait as its timeout would. It may not call the library. */
    int (*should_stop)(void *context);
    void *should_stop_context;

    /* These two matter only in a sharded cluster, where a connection is to one group. */
    int for_tables; /* go from any node to the primary of the group that has the tables; `reconnect` too */
    /* after connecting, baton_last_result() is JSON: the groups, their nodes and slots */
    int describe_shards;
} baton_options;

/* baton_connect(), with options. They need not outlive the call. A program that calls this, and links
 * libbaton.a, also needs -lssl -lcrypto. */
BATON_API int baton_connect_with(baton_connection **connection, const baton_options *options);

/* Opens another logical connection on the socket of `existing`, with no round trip. The thread that owns
 * `existing` calls it, and may hand the new one to another. On failure `*connection` is NULL. */
BATON_API int baton_share(baton_connection **connection, baton_connection *existing);

/* Sends what is defined, without waiting; rolls back the connection's open transactions; and calls back its
 * pending operations with BATON_CONNECTION_LOST. The socket closes with its last connection. Takes NULL. */
BATON_API int baton_close(baton_connection *connection);

/* BATON_OK, or why the connection is of no more use: for good, or with `reconnect` until it has dialled
 * again. */
BATON_API int baton_state(const baton_connection *connection);

/* With `reconnect`: if the socket is lost, it dials again, logs in, and waits until the node has loaded its
 * data. That blocks, for at most the timeout. Beginning a transaction and defining an operation do the same,
 * but in a callback or while operations are pending. Nothing is ever sent twice, and the transactions and
 * scans of the lost socket only give BATON_CONNECTION_LOST. Returns baton_state(). */
BATON_API int baton_reconnect(baton_connection *connection);

/* How often the socket was replaced, as of this connection's last call. Open tables again when it changes. */
BATON_API uint64_t baton_reconnections(const baton_connection *connection);

/* In words, why the connection failed, or else why its last blocking call did, or which column a value
 * did not fit. Never NULL; takes NULL. */
BATON_API const char *baton_error(const baton_connection *connection);

BATON_API void baton_set_timeout(baton_connection *connection, int timeout_ms);

/* ---- Defining operations on the kv table ----
 *
 * These copy the key and value, and make no system call but for `reconnect`. After BATON_OK the callback runs
 * exactly once, and after an error never. It may be NULL. With a NULL `transaction`, the operation is a
 * transaction of its own. Operations on one key run in the order sent; others may end in any order. */

enum baton_lock {
    BATON_COMMITTED = 0, /* takes no lock */
    BATON_SHARED = BATON_WIRE_LOCK_SHARED,
    BATON_EXCLUSIVE = BATON_WIRE_LOCK_EXCLUSIVE
};

BATON_API int baton_read(baton_connection *connection, baton_transaction *transaction, const void *key,
                         size_t key_length, enum baton_lock lock, baton_callback *callback, void *context);
/* Ends with BATON_ROW_EXISTS if the key is there. */
BATON_API int baton_insert(baton_connection *connection, baton_transaction *transaction, const void *key,
                           size_t key_length, const void *value, size_t value_length,
                           baton_callback *callback, void *context);
/* Ends with BATON_NO_SUCH_ROW if the key is not there, as read and delete do. */
BATON_API int baton_update(baton_connection *connection, baton_transaction *transaction, const void *key,
                           size_t key_length, const void *value, size_t value_length,
                           baton_callback *callback, void *context);
/* Inserts or overwrites. */
BATON_API int baton_write(baton_connection *connection, baton_transaction *transaction, const void *key,
                          size_t key_length, const void *value, size_t value_length, baton_callback *callback,
                          void *context);
BATON_API int baton_delete(baton_connection *connection, baton_transaction *transaction, const void *key,
                           size_t key_length, baton_callback *callback, void *context);

/* ---- Transactions ----
 *
 * Any number may be open on a connection. An operation that fails, at its definition too, rolls its
 * transaction back, unless it is a read that finds no row; the commit then gives that first error. Every
 * transaction must be ended by one of the two calls below, which need not wait for its operations. Both
 * release the handle, whatever they return. */

BATON_API int baton_begin(baton_connection *connection, baton_transaction **transaction);
BATON_API int baton_commit(baton_transaction *transaction, baton_callback *callback, void *context);
BATON_API int baton_rollback(baton_transaction *transaction, baton_callback *callback, void *context);

/* While this is on, an operation that is defined in the transaction may fail without ending it: the operation
 * changes nothing, and its callback gets the error. A temporary error still rolls the transaction back. */
BATON_API void baton_ignore_errors(baton_transaction *transaction, int is_on);

/* ---- Defining operations on the node. Each result is a JSON object ---- */

enum { BATON_KEEP_RESPONSIVENESS = -1 };

BATON_API int baton_stats(baton_connection *connection, baton_callback *callback, void *context);
/* `layout` is a name or a ThreadConfig string, or NULL to keep the threads as they are. */
BATON_API int baton_reshape(baton_connection *connection, const char *layout, int responsiveness,
                            baton_callback *callback, void *context);
/* Asks about the node's group, or changes it. `address` may be NULL. The result is JSON. */
BATON_API int baton_cluster(baton_connection *connection, enum baton_wire_cluster_verb verb,
                            const char *address, baton_callback *callback, void *context);
/* Ends when the checkpoint does. */
BATON_API int baton_checkpoint(baton_connection *connection, baton_callback *callback, void *context);
/* The same, paced to take about that long, so that it disturbs writes less. 0 is as fast as possible. */
BATON_API int baton_checkpoint_within(baton_connection *connection, uint32_t milliseconds,
                                      baton_callback *callback, void *context);

/* ---- Sending and polling ---- */

/* Sends all that is defined. It never blocks: what the socket does not take now goes out while you poll. */
BATON_API int baton_send(baton_connection *connection);

#define BATON_ALL ((size_t)-1)

/* Sends, and runs callbacks until `minimum` have run or nothing is pending: BATON_OK. Or until the time is
 * up: BATON_TIMED_OUT, and the operations stay pending. If the socket is lost, it calls back every pending
 * operation with BATON_CONNECTION_LOST, and returns that. With a minimum or timeout of 0 it never blocks. */
BATON_API int baton_poll(baton_connection *connection, size_t minimum, int timeout_ms);

/* Operations that are defined and not yet called back. */
BATON_API size_t baton_pending(const baton_connection *connection);

/* The pending operations with this context are not called back, so it may be freed. They may still happen. */
BATON_API void baton_forget(baton_connection *connection, const void *context);

/* ---- In a poll loop of your own ----
 *
 * After baton_send(), wait, level-triggered, for baton_events() on baton_descriptor(); then call
 * baton_process(). The loop's thread must own every connection that shares the socket. With `reconnect`, the
 * descriptor changes when the library dials again. */

BATON_API int baton_descriptor(const baton_connection *connection);
/* POLLIN, with POLLOUT while bytes wait for room in the socket. */
BATON_API short baton_events(const baton_connection *connection);
/* Writes and reads without blocking, and runs the callbacks that are due on all the socket's connections. */
BATON_API int baton_process(baton_connection *connection);

/* ---- Blocking calls ----
 *
 * They run the callbacks of other operations while they wait. After BATON_TIMED_OUT the operation may still
 * happen; its reply is dropped, and the connection stays usable. */

/* Makes any operation blocking. It waits for the one defined last, in place of its callback:
 *
 *     int status = baton_await(connection, baton_commit(transaction, NULL, NULL));
 */
BATON_API int baton_await(baton_connection *connection, int defined);

/* The result of the last blocking call, valid until the next.
 * A NUL follows its data, so JSON is a C string. */
BATON_API const baton_result *baton_last_result(const baton_connection *connection);

/* A committed read. `*value` is the data of baton_last_result(); NULL after an error. */
BATON_API int baton_get(baton_connection *connection, const void *key, size_t key_length, const char **value,
                        size_t *value_length);
BATON_API int baton_put(baton_connection *connection, const void *key, size_t key_length, const void *value,
                        size_t value_length);
BATON_API int baton_del(baton_connection *connection, const void *key, size_t key_length);

#ifdef __cplusplus
}
#endif

#endif
