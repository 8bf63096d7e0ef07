/* What the nodes of a cluster say to each other: little-endian, every field at a fixed offset. Any thread.
 *
 *   follower:  preamble ........ HELLO, PROOF ......... JOIN ............ ACK ...... ACK ...... GOODBYE
 *   primary:   ........ HELLO ................ PROOF ...... WELCOME, HEARTBEAT, EPOCH ...
 *
 * In a sharded cluster links open in the same way for two more purposes, on which both nodes send NEWS too:
 *
 *   source:    OFFER .......... KEYS, KEYS ........ SEAL
 *   target:    ..... PROGRESS ........... PROGRESS ...... PROGRESS
 *
 *   any node:  MESSAGES
 *
 * A later version may add fields at the end of a message that has no bytes after it, and new types of
 * messages: a reader passes over what it doesn't know. For any other change, the two use the highest version
 * that both speak. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "cluster/group_record.h"
#include "cluster/history.h"

#define LINK_PREAMBLE "\273BTLINK\n"

enum {
    LINK_PREAMBLE_BYTES = sizeof LINK_PREAMBLE - 1,
    LINK_VERSION_MIN = 1,
    LINK_VERSION_MAX = 1,
    LINK_PIECE_BYTES_MAX = 256 << 10,
    LINK_MESSAGE_BYTES_MAX = LINK_PIECE_BYTES_MAX + (4 << 10),
    LINK_NONCE_BYTES = 32,
    LINK_PROOF_BYTES = 32,
};

enum link_type {
    LINK_HELLO = 1,
    LINK_PROOF = 2,
    LINK_REFUSAL = 3, /* and then the reason, as text */
    LINK_JOIN = 4,
    LINK_WELCOME = 5,
    LINK_HEARTBEAT = 6,
    LINK_ACK = 7,
    LINK_EPOCH = 8,    /* a link_piece, and then records */
    LINK_COPY = 9,     /* likewise */
    LINK_RELEASE = 10, /* the primary has given up its leases, for a switchover */
    LINK_GOODBYE = 11, /* the follower is stopping */
    LINK_NEWS = 12,
    LINK_MESSAGES = 13, /* a link_piece, and then a record for each: its kind, channel and payload */
    LINK_OFFER = 14,
    LINK_KEYS = 15, /* a link_piece, and then records */
    LINK_SEAL = 16, /* the slots are frozen, and all their changes are sent */
    LINK_PROGRESS = 17,
};

enum link_purpose { LINK_FOR_FOLLOWING, LINK_FOR_MESSAGES, LINK_FOR_A_MOVE };

/* These don't follow from FailoverTimeout, since the groups of a cluster may differ in that. */
#define LINK_NEWS_INTERVAL_NS (250 * NS_PER_MS)
#define LINK_NEWS_SILENCE_NS (2 * NS_PER_SECOND)

struct link_header {
    uint32_t length; /* of the body */
    uint32_t type;
    uint64_t checksum; /* XXH3 of the body, seeded with the type */
};

struct link_hello {
    uint16_t version_min, version_max;
    uint16_t group;
    uint8_t is_sharded;
    uint8_t purpose;    /* that of the node which has dialled counts */
    uint64_t name_hash; /* of ClusterName */
    uint8_t nonce[LINK_NONCE_BYTES];
    struct node_identity node;
};

struct link_refusal {
    uint64_t is_final; /* the node is not to try again */
};

struct link_join {
    uint64_t term;             /* that the record has for the receiver */
    uint64_t checkpoint_epoch; /* its log can't be cut back to before that */
    struct history history;
};

enum link_plan {
    LINK_PLAN_FOLLOW = 1,
    LINK_PLAN_CUT = 2,  /* back to the last epoch that the two have in common; then it joins again */
    LINK_PLAN_COPY = 3, /* all data follows; then it joins again */
};

struct link_welcome {
    uint64_t plan;
    struct history history;
};

struct link_heartbeat {
    uint64_t sent_ns; /* by the primary's clock */
    uint64_t revision;
    uint64_t committed_epoch;
    uint64_t linked_disks[GROUP_MEMBERS_MAX];
};

struct link_ack {
    uint64_t heartbeat_ns; /* that of the heartbeat which this answers, or 0 */
    uint64_t synced_epoch;
    uint64_t stored_bytes; /* of this link's records */
    uint64_t is_unfit;     /* it is not to be waited for: it gets a copy, or has lost its files */
};

struct link_news {
    uint64_t revision; /* the latest of all records that it knows */
};

struct link_offer {
    uint64_t revision; /* of the slot map that has the move */
    uint64_t term;     /* that the record has for the receiver */
};

enum link_verdict {
    LINK_GOES_ON,  /* the first such accepts the offer */
    LINK_IS_READY, /* this and the next answer a SEAL */
    LINK_IS_BUSY,
    LINK_DELETES_LEFTOVERS
};

struct link_progress {
    uint64_t committed_bytes; /* of this link's records */
    uint64_t verdict;
};

enum { LINK_PIECE_ENDS_CHUNK = 1, LINK_PIECE_ENDS_COPY = 2, LINK_PIECE_IS_FROZEN = 4 };

/* Records travel in *chunks*, which the receiver uses only whole: an epoch, a part of a copy, some keys, or
 * some published messages. A large chunk is cut into pieces, each with this header. In a copy, `epoch` is the
 * last that it holds so far. For keys and messages only the flags count. */
struct link_piece {
    uint64_t epoch, previous_epoch;
    uint64_t committed_epoch;
    int64_t unix_ms;
    uint64_t flags;
};

static_assert(sizeof(struct link_hello) == 48 + 16 + NODE_ADDRESS_BYTES, "a hello has no padding");

struct link_message {
    enum link_type type;
    struct bytes body;
};

void link_wire_write(struct buffer *out, enum link_type type, struct bytes fields, struct bytes rest);
#define LINK_WIRE_WRITE(out, type, fields) \
    link_wire_write(out, type, bytes_of(&(fields), sizeof(fields)), bytes_of(NULL, 0))
/* As many pieces as the records need. Only the last has the flags. */
void link_wire_write_pieces(struct buffer *out, enum link_type type, struct link_piece piece,
                            struct bytes records);

/* Of the first message among those bytes, with its header. 0 if that is not whole. */
size_t link_wire_size(struct bytes bytes);

enum link_outcome { LINK_TAKEN, LINK_NEEDS_BYTES, LINK_MALFORMED };

enum link_outcome link_wire_take(struct bytes *input, size_t bytes_max, struct link_message *message);
/* Copies the fields, and leaves what follows them as the body. False if it is too short. */
bool link_wire_take_fields(struct link_message *message, void *fields, size_t size);
