/* A connection with another node: its socket, its TLS, and the messages on their way in and out. No call
 * waits. On rep's thread. */
#pragma once

#include <sys/queue.h>

#include "cluster/link_wire.h"
#include "net/tls_stream.h"

enum link_stage { LINK_AWAITS_TLS, LINK_AWAITS_HELLO, LINK_AWAITS_PROOF, LINK_IS_OPEN };

struct link_packet {
    STAILQ_ENTRY(link_packet) in_queue;
    struct buffer messages;
};

struct link {
    struct watcher watcher;
    TAILQ_ENTRY(link) in_all;
    struct network *network;
    int socket;
    struct tls_stream *tls; /* may be NULL */
    bool is_dialled;        /* by this node */
    /* On a link that the other node has dialled, these two are known once it has said hello. */
    enum link_purpose purpose;
    struct node_address address;
    enum link_stage stage;
    bool is_readable, is_writable, has_hung_up;
    bool is_held_back; /* its owner reads no more just now */
    bool has_failed_to_send;
    bool is_broken;   /* so its owner must close it */
    bool is_closing;  /* it counts as broken once all is sent */
    bool was_refused; /* by the other node */
    bool is_refusal_final;
    struct failure cause;
    uint64_t heard_ns;

    struct buffer input;
    size_t taken_bytes;
    unsigned reads_left;

    struct buffer gathered; /* see link_gather() */

    struct buffer urgent; /* see link_queue() */
    STAILQ_HEAD(, link_packet) packets;
    size_t packet_offset;       /* of the first one's next message */
    struct buffer urgent_taken; /* what was last taken from `urgent` */
    struct bytes unsent;        /* of the messages that are being sent */

    /* For handshake.h and leading.h. */
    struct link_hello own_hello, peer_hello;
    struct link_join *join; /* one that is not answered yet */

    /* For mesh.h and taking.h. */
    bool carries_messages;
    uint64_t news_due_ns, told_revision, heard_revision;
    struct link_offer offer;
};

/* Takes over the socket and the stream. */
struct link *link_create(struct network *network, struct poller *poller, int socket, struct tls_stream *tls,
                         bool is_dialled, uint64_t now_ns);
void link_destroy(struct link *link);

/* Always false. The first cause stays. */
__attribute__((format(printf, 2, 3))) bool link_break(struct link *link, const char *format, ...);
/* Tells the other node why, and closes. */
__attribute__((format(printf, 3, 4))) void link_refuse(struct link *link, bool is_final, const char *format,
                                                       ...);

static inline bool link_is_ending(const struct link *link)
{
    return link->is_broken || link->is_closing;
}

/* Allows a few reads of the socket. */
void link_begin_turn(struct link *link);
/* The next message, which lasts until the next call. */
bool link_receive(struct link *link, struct link_message *message, uint64_t now_ns);
/* link_wire_take_fields(), and it breaks the link if that fails. */
bool link_take_fields(struct link *link, struct link_message *message, void *fields, size_t size);

/* For a link_piece: adds its records to `gathered`. True once those are a whole chunk, for the caller to
 * take. */
bool link_gather(struct link *link, struct link_message *message, struct link_piece *piece);

/* For bulk data. Takes over the buffer. The two after it write to `urgent`, whose messages keep their own
 * order but overtake those queued here. */
void link_queue(struct link *link, struct buffer *messages);
#define LINK_SEND(link, type, fields) LINK_WIRE_WRITE(&(link)->urgent, type, fields)
void link_send_bare(struct link *link, enum link_type type);
/* Sends some. True if it could read or send more at once. */
bool link_flush(struct link *link);
