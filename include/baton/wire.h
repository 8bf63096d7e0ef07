/* The native protocol: little-endian, every field at a fixed offset. docs/reference/wire-protocol.md has the
 * rules.
 *
 *   client:  preamble, HELLO request, requests...      a request is a header, the key, the value
 *   node:    replies, in any order                     a reply is a header and a body
 */
#ifndef BATON_WIRE_H
#define BATON_WIRE_H

#include <assert.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "baton copies little-endian frames straight into structs"
#endif

#define BATON_WIRE_MAGIC "\272BTN\r\n"

enum {
    BATON_DEFAULT_PORT = 7186,
    BATON_WIRE_MAGIC_BYTES = 6,
    BATON_WIRE_VERSION = 1,
    BATON_KEY_BYTES_MAX = 64 << 10,
    BATON_VALUE_BYTES_MAX = 64 << 20,
    BATON_REPLY_BYTES_MAX = 128 << 20,
    BATON_PARTS_MAX = 1 << 20, /* of a command or a transaction */
    BATON_PASSWORD_BYTES_MAX = 512,
    BATON_USER_BYTES_MAX = 128,
    BATON_WIRE_FAREWELL_ID = 0, /* of an error that answers no request, but says why the node will close */
    BATON_TABLE_KV = 0
};

struct baton_wire_preamble {
    uint8_t magic[BATON_WIRE_MAGIC_BYTES];
    uint16_t version;
};

enum baton_wire_opcode {
    /* On one row, by key. */
    BATON_WIRE_READ = 1,
    BATON_WIRE_INSERT = 2,
    BATON_WIRE_UPDATE = 3,
    BATON_WIRE_WRITE = 4,
    BATON_WIRE_DELETE = 5,
    BATON_WIRE_PROGRAM = 6,        /* value: an interpreted program; reply: its outputs, as tagged values */
    BATON_WIRE_READ_COLUMNS = 7,   /* value: 16-bit column numbers; reply: a tagged value for each */
    BATON_WIRE_UPDATE_COLUMNS = 8, /* value: a 16-bit column number and a tagged value, for each change */

    /* On one row, by a unique index. Key: the values of its columns; value: its 32-bit id; reply: the row, as
       in a batch. */
    BATON_WIRE_READ_UNIQUE = 9,
    BATON_WIRE_DELETE_IF = 10, /* by key. Value: a scan; it deletes the row only if that would give it */

    /* On the transaction that the header names. */
    BATON_WIRE_COMMIT = 16,
    BATON_WIRE_ROLLBACK = 17,

    BATON_WIRE_SCAN_OPEN = 24,  /* key: a partition key, or nothing; value: a scan; reply: a batch */
    BATON_WIRE_SCAN_NEXT = 25,  /* value: the scan's 32-bit number; reply: a batch */
    BATON_WIRE_SCAN_CLOSE = 26, /* value: the scan's number */

    /* On the node. */
    BATON_WIRE_HELLO = 32, /* key: a user's name, or nothing for "default"; value: the password, or nothing */
    BATON_WIRE_STATS = 33, /* reply: JSON */
    /* key: responsiveness as one byte, or nothing; value: a layout, or nothing; reply: JSON */
    BATON_WIRE_RESHAPE = 34,
    BATON_WIRE_CHECKPOINT = 35,   /* value: uint32_t milliseconds to take, or nothing; reply: JSON */
    BATON_WIRE_BACKUP = 36,       /* key: nothing to begin, then a backup_place; reply: a backup_piece */
    BATON_WIRE_CLUSTER = 37,      /* key: a verb as one byte; value: HOST:PORT, or nothing; reply: JSON */
    BATON_WIRE_TABLE_CREATE = 40, /* value: a schema; reply: the schema, with its ids */
    BATON_WIRE_TABLE_DROP = 41,   /* key: its name */
    BATON_WIRE_TABLE_LIST = 42,   /* key: a name, or nothing for all; reply: schemas */
    BATON_WIRE_INDEX_CREATE = 43, /* value: an index; reply, once it is built: the table's schema */
    BATON_WIRE_INDEX_DROP = 44,   /* key: its name; reply: the table's schema */
    BATON_WIRE_COLUMN_ADD = 45,   /* value: a column, and its default as a tagged value; reply: the schema */
    BATON_WIRE_COLUMN_DROP = 46,  /* key: its name; reply: the table's schema */
    BATON_WIRE_TABLE_RENAME = 47, /* key: the new name; reply: the table's schema */
    BATON_WIRE_WATCH = 48         /* the next changes to a table: see wire_watch.h */
};

enum baton_wire_flag {
    BATON_WIRE_BEGIN = 1,       /* the first operation of its transaction */
    BATON_WIRE_LOCK_SHARED = 2, /* a read with neither lock flag is a committed read */
    BATON_WIRE_LOCK_EXCLUSIVE = 4,
    BATON_WIRE_OPERATOR = 8, /* only for HELLO: asks for an operator's place, if the node has MaxClients */
    BATON_WIRE_IGNORE_ERROR = 16, /* a permanent error of this operation does not end its transaction */
    /* only for HELLO: a backup refuses, with the primary's HOST:PORT if it knows that */
    BATON_WIRE_PRIMARY_ONLY = 32,
    /* These too are only for HELLO, and a node that is not sharded ignores them. */
    BATON_WIRE_FOR_TABLES = 64, /* all but the primary that has the tables refuse. Reply: its HOST:PORT */
    BATON_WIRE_DESCRIBE_SHARDS = 128 /* reply: JSON */
};

enum baton_wire_cluster_verb {
    BATON_WIRE_CLUSTER_STATUS = 0,
    BATON_WIRE_CLUSTER_SWITCHOVER = 1, /* to the backup at that address, or to any */
    BATON_WIRE_CLUSTER_REMOVE = 2,
    BATON_WIRE_CLUSTER_PROMOTE = 3, /* the node that is asked */
    BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE = 4,
    /* These are for a primary of a sharded cluster. */
    BATON_WIRE_CLUSTER_MOVE = 5, /* begins to move slots to a group, given as "GROUP 0-99,150" */
    /* takes the slots that no group has, with any keys of them that it has kept */
    BATON_WIRE_CLUSTER_CLAIM = 6,
    BATON_WIRE_CLUSTER_FORGET = 7 /* a GROUP that has no slots, and has stopped */
};

struct baton_wire_request {
    uint32_t length; /* of the whole frame */
    uint32_t id;     /* the client's choice; the reply repeats it */
    uint8_t opcode;
    uint8_t flags;
    uint16_t partition_key_length; /* how many leading bytes of the key pick the partition; 0 for all */
    uint32_t key_length;
    uint32_t table;
    uint32_t transaction; /* 0: the operation is a transaction of its own. Else the client's choice */
};

struct baton_wire_reply {
    uint32_t length; /* of the whole frame */
    uint32_t id;
    uint16_t status; /* an enum baton_status. With an error, the body is empty or names the cause */
    uint16_t reserved;
};

struct baton_wire_backup_place {
    uint64_t backup; /* the node's name for it */
    uint64_t offset; /* in the file */
};

/* The file's next bytes follow it. */
struct baton_wire_backup_piece {
    struct baton_wire_backup_place next; /* the key of the next request */
    uint32_t per_mille;                  /* of the whole, roughly */
    uint32_t is_last;
};

static_assert(sizeof(struct baton_wire_preamble) == 8, "the preamble has no padding");
static_assert(sizeof(struct baton_wire_request) == 24, "a request header has no padding");
static_assert(sizeof(struct baton_wire_reply) == 12, "a reply header has no padding");

#endif
