#include "blocks/recv/native_front.h"

#include "base/memory.h"
#include "blocks/recv/deferral.h"
#include "blocks/recv/group_gate.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/login.h"
#include "blocks/recv/monitoring.h"
#include "blocks/recv/native_rights.h"
#include "blocks/recv/places.h"
#include "blocks/recv/shard_greeting.h"
#include "blocks/recv/slot_gate.h"

enum {
    HELLO_BYTES_MAX = sizeof(struct baton_wire_request) + BATON_USER_BYTES_MAX + BATON_PASSWORD_BYTES_MAX
};

enum stage { AWAITS_PREAMBLE, AWAITS_HELLO, TAKES_REQUESTS };

struct native_session {
    enum stage stage;
    size_t bytes_to_skip; /* the rest of a frame that was too large */
    struct deferral deferral;
};

enum destination { TO_NOWHERE, TO_KEY, TO_INDEX, TO_TRANSACTION, TO_SCAN, TO_NODE };

/* OP_REFUSE where a kind of table has no such operation. */
static const struct route {
    enum destination destination;
    enum operation on_kv, on_table;
} ROUTES[UINT8_MAX + 1] = {
    [BATON_WIRE_READ] = {TO_KEY, OP_READ, OP_TABLE_READ},
    [BATON_WIRE_INSERT] = {TO_KEY, OP_INSERT, OP_TABLE_INSERT},
    [BATON_WIRE_UPDATE] = {TO_KEY, OP_UPDATE, OP_TABLE_UPDATE},
    [BATON_WIRE_WRITE] = {TO_KEY, OP_WRITE, OP_TABLE_WRITE},
    [BATON_WIRE_DELETE] = {TO_KEY, OP_DELETE, OP_TABLE_DELETE},
    [BATON_WIRE_DELETE_IF] = {TO_KEY, OP_REFUSE, OP_TABLE_DELETE_IF},
    [BATON_WIRE_PROGRAM] = {TO_KEY, OP_REFUSE, OP_TABLE_PROGRAM},
    [BATON_WIRE_READ_COLUMNS] = {TO_KEY, OP_REFUSE, OP_TABLE_READ_COLUMNS},
    [BATON_WIRE_UPDATE_COLUMNS] = {TO_KEY, OP_REFUSE, OP_TABLE_UPDATE_COLUMNS},
    [BATON_WIRE_READ_UNIQUE] = {TO_INDEX, OP_REFUSE, OP_TABLE_READ_UNIQUE},
    [BATON_WIRE_COMMIT] = {.destination = TO_TRANSACTION},
    [BATON_WIRE_ROLLBACK] = {.destination = TO_TRANSACTION},
    [BATON_WIRE_SCAN_OPEN] = {.destination = TO_SCAN},
    [BATON_WIRE_SCAN_NEXT] = {.destination = TO_SCAN},
    [BATON_WIRE_SCAN_CLOSE] = {.destination = TO_SCAN},
    [BATON_WIRE_TABLE_CREATE] = {.destination = TO_NODE},
    [BATON_WIRE_TABLE_DROP] = {.destination = TO_NODE},
    [BATON_WIRE_TABLE_LIST] = {.destination = TO_NODE},
    [BATON_WIRE_INDEX_CREATE] = {.destination = TO_NODE},
    [BATON_WIRE_INDEX_DROP] = {.destination = TO_NODE},
    [BATON_WIRE_COLUMN_ADD] = {.destination = TO_NODE},
    [BATON_WIRE_COLUMN_DROP] = {.destination = TO_NODE},
    [BATON_WIRE_TABLE_RENAME] = {.destination = TO_NODE},
    [BATON_WIRE_WATCH] = {.destination = TO_NODE},
    [BATON_WIRE_STATS] = {.destination = TO_NODE},
    [BATON_WIRE_RESHAPE] = {.destination = TO_NODE},
    [BATON_WIRE_CHECKPOINT] = {.destination = TO_NODE},
    [BATON_WIRE_BACKUP] = {.destination = TO_NODE},
    [BATON_WIRE_CLUSTER] = {.destination = TO_NODE},
};

static uint8_t flags_of(const struct baton_wire_request *header)
{
    if (likely(!header->flags && !header->transaction))
        return 0;
    return (header->transaction ? REQUEST_IN_TRANSACTION : 0) |
           (header->flags & BATON_WIRE_BEGIN ? REQUEST_BEGINS : 0) |
           (header->flags & BATON_WIRE_LOCK_SHARED ? REQUEST_LOCKS_SHARED : 0) |
           (header->flags & BATON_WIRE_LOCK_EXCLUSIVE ? REQUEST_LOCKS_EXCLUSIVE : 0) |
           (header->flags & BATON_WIRE_IGNORE_ERROR && header->transaction ? REQUEST_MAY_FAIL : 0);
}

/* In place, since a draft that is returned would be copied: see post_on_key(). */
static void write_draft(struct request *draft, const struct native_frame *frame, uint16_t opcode)
{
    const struct baton_wire_request *header = &frame->header;
    *draft = (struct request){.opcode = opcode,
                              .id = header->id,
                              .flags = flags_of(header),
                              .table = header->table,
                              .partition_key_length = header->partition_key_length,
                              .transaction_number = header->transaction};
    request_set_sections(draft, frame->key, frame->value);
}

/* In a transaction, the refusal goes to tc as an operation that fails, so that the transaction learns of it.
 * False means TAKE_PAUSED. */
OFF_PATH static bool refuse(struct recv *recv, struct connection *connection,
                            const struct baton_wire_request *header, int status)
{
    if (!header->transaction || status == BATON_LOADING || status == BATON_NOT_PRIMARY) {
        intake_reply(recv, connection, header->id, status, bytes_of(NULL, 0));
        return true;
    }
    struct request draft;
    write_draft(&draft, &(struct native_frame){*header, bytes_of_string(""), bytes_of(NULL, 0)}, OP_REFUSE);
    draft.table = BATON_TABLE_KV;
    draft.refusal = (uint16_t)status;
    return intake_issue_key(recv, connection, &draft, 0);
}

static bool is_well_formed(const struct baton_wire_request *header, enum destination destination)
{
    const unsigned known_flags =
        BATON_WIRE_BEGIN | BATON_WIRE_LOCK_SHARED | BATON_WIRE_LOCK_EXCLUSIVE | BATON_WIRE_IGNORE_ERROR;
    if (destination == TO_NOWHERE || (header->flags & ~known_flags) ||
        header->partition_key_length > header->key_length)
        return false;
    if (header->transaction)
        return destination != TO_NODE && header->opcode != BATON_WIRE_SCAN_CLOSE;
    return destination != TO_TRANSACTION && !(header->flags & BATON_WIRE_BEGIN);
}

static bool issue_elsewhere(struct recv *recv, struct connection *connection,
                            const struct native_frame *frame, enum destination destination)
{
    struct request draft;
    write_draft(&draft, frame, frame->header.opcode);
    if (destination == TO_NODE)
        return intake_issue(recv, connection, recv->pipeline->lasting.main, SIGNAL_NODE_REQUEST, &draft);
    enum signal_kind kind = destination == TO_SCAN ? SIGNAL_SCAN_REQUEST : SIGNAL_END_REQUEST;
    return intake_issue(recv, connection, connection->tc, kind, &draft);
}

/* 0, which is a database's id and no index's, if the request names none. */
static uint32_t index_of(const struct native_frame *frame)
{
    uint32_t index = 0;
    if (frame->value.length == sizeof index)
        memcpy(&index, frame->value.data, sizeof index);
    return index;
}

static bool issue_lookup(struct recv *recv, struct connection *connection, struct request *draft,
                         uint32_t index)
{
    if (draft->flags)
        return intake_issue(recv, connection, connection->tc, SIGNAL_LOOKUP_REQUEST, draft);
    draft->looked_up_table = draft->table;
    draft->table = index;
    draft->hash = key_hash(&recv->pipeline->store.hasher, request_key(draft));
    return intake_issue(recv, connection, connection->tc, SIGNAL_QUICK_LOOKUP, draft);
}

static enum data_need need_of(const struct baton_wire_request *header)
{
    switch (header->opcode) {
    case BATON_WIRE_READ:
    case BATON_WIRE_READ_COLUMNS:
    case BATON_WIRE_READ_UNIQUE:
    case BATON_WIRE_SCAN_OPEN:
    case BATON_WIRE_SCAN_NEXT:
    case BATON_WIRE_TABLE_LIST:
    case BATON_WIRE_WATCH:
        return header->transaction || header->flags ? NEEDS_PRIMARY : NEEDS_ROWS;
    case BATON_WIRE_COMMIT:
    case BATON_WIRE_ROLLBACK:
        return NEEDS_PRIMARY;
    case BATON_WIRE_CHECKPOINT:
    case BATON_WIRE_BACKUP:
        return NEEDS_FILES;
    case BATON_WIRE_SCAN_CLOSE:
    case BATON_WIRE_RESHAPE:
        return NEEDS_NO_DATA;
    default:
        return NEEDS_COPIES;
    }
}

/* The slot whose group must serve the frame, or SLOT_OF_TABLES. False if any group will do. */
static bool find_slot(const struct native_frame *frame, int *slot)
{
    const struct baton_wire_request *header = &frame->header;
    enum destination destination = ROUTES[header->opcode].destination;
    enum data_need need = need_of(header);
    *slot = destination == TO_KEY && header->table == BATON_TABLE_KV ? (int)slot_of_key(frame->key)
                                                                     : SLOT_OF_TABLES;
    return destination != TO_TRANSACTION && need != NEEDS_FILES && need != NEEDS_NO_DATA;
}

/* For a node that is loading or in a group. Returns an enum baton_status, or INTAKE_PAUSES. */
NOT_INLINED static int check_node_state(struct recv *recv, struct connection *connection,
                                        const struct native_frame *frame)
{
    const struct baton_wire_request *header = &frame->header;
    if (header->opcode == BATON_WIRE_STATS || header->opcode == BATON_WIRE_CLUSTER)
        return BATON_OK;
    if (pipeline_is_loading(recv->pipeline))
        return BATON_LOADING;
    int status = group_gate_check(recv, connection, need_of(header)), slot;
    return status == BATON_OK && recv->pipeline->sharding && find_slot(frame, &slot)
               ? slot_gate_check_slot(recv, slot)
               : status;
}

OFF_PATH static bool turn_away(struct recv *recv, struct connection *connection,
                               const struct native_frame *frame, int status)
{
    if (status != BATON_OTHER_GROUP || frame->header.transaction)
        return status != INTAKE_PAUSES && refuse(recv, connection, &frame->header, status);
    struct node_address primary = {""};
    int slot;
    find_slot(frame, &slot);
    sharding_find_primary(recv->pipeline->sharding, slot, &primary);
    intake_reply(recv, connection, frame->header.id, status, bytes_of_string(primary.text));
    return true;
}

static bool issue(struct recv *recv, struct connection *connection, const struct native_frame *frame)
{
    const struct baton_wire_request *header = &frame->header;
    const struct route *route = &ROUTES[header->opcode];
    if (unlikely(!is_well_formed(header, route->destination)))
        return refuse(recv, connection, header, BATON_BAD_REQUEST);
    if (unlikely(pipeline_is_guarded(recv->pipeline))) {
        int status = check_node_state(recv, connection, frame);
        if (status != BATON_OK)
            return turn_away(recv, connection, frame, status);
    }

    /* Other databases than `kv` are no tables. */
    if (unlikely(header->table != BATON_TABLE_KV && table_is_database(header->table)) &&
        route->destination == TO_KEY)
        return refuse(recv, connection, header, BATON_TABLE_CHANGED);

    int status =
        likely(connection->reading.may_do_all) ? BATON_OK : native_rights_check(recv, connection, frame);
    if (unlikely(status != BATON_OK))
        return refuse(recv, connection, header, status);
    if (unlikely(route->destination != TO_KEY) && route->destination != TO_INDEX)
        return issue_elsewhere(recv, connection, frame, route->destination);
    enum operation operation = header->table == BATON_TABLE_KV ? route->on_kv : route->on_table;
    bool is_lookup = unlikely(route->destination == TO_INDEX);
    if (unlikely(operation == OP_REFUSE) || (is_lookup && table_is_database(index_of(frame))))
        return refuse(recv, connection, header, BATON_BAD_REQUEST);
    struct request draft;
    write_draft(&draft, frame, operation);
    if (is_lookup ? !issue_lookup(recv, connection, &draft, index_of(frame))
                  : !intake_issue_key(recv, connection, &draft, OPERATIONS[operation].traits))
        return false;
    if (unlikely(connection->reading.is_monitored))
        monitoring_show_native(recv, connection, &OPERATIONS[operation], header->table, frame->key);
    return true;
}

OFF_PATH static bool take_deferred(struct recv *recv, struct connection *connection,
                                   struct deferral *deferral)
{
    for (struct bytes bytes; (bytes = deferral_first(deferral)).length; deferral_drop_first(deferral)) {
        const uint8_t *staged =
            intake_is_open(recv, connection) ? intake_stage(recv, connection, bytes) : NULL;
        if (!staged)
            return intake_pause(recv, recv->turn_left && recv->credits ? READING_HELD : READING_READY);
        struct native_frame frame;
        require(native_decode(bytes_of(staged, bytes.length), &frame) == NATIVE_FRAME);
        if (!issue(recv, connection, &frame))
            return false;
    }
    connection->reading.has_deferred = false;
    return true;
}

/* While a reshape or a FLUSHALL waits, new work steps aside for the open work that stands behind it on the
 * socket. */
static bool issue_or_defer(struct recv *recv, struct connection *connection, const struct native_frame *frame)
{
    struct native_session *session = connection->reading.session;
    if (likely(recv->admission == ADMIT_ALL) || !deferral_applies(&session->deferral, &frame->header))
        return issue(recv, connection, frame);
    if (!deferral_add(&session->deferral, bytes_of(intake_unread(connection).data, frame->header.length)))
        return intake_pause(recv, READING_HELD);
    return connection->reading.has_deferred = true;
}

OFF_PATH static enum take_result end_with(struct recv *recv, struct connection *connection, uint32_t id,
                                          int status)
{
    intake_reply(recv, connection, id, status, bytes_of(NULL, 0));
    return TAKE_ENDS;
}

static void skip(struct connection *connection, struct native_session *session)
{
    size_t length = MIN(session->bytes_to_skip, intake_unread(connection).length);
    intake_consume(connection, length);
    session->bytes_to_skip -= length;
}

/* The rest of the frame is thrown away as it comes. False means TAKE_PAUSED. */
OFF_PATH static bool refuse_at_header(struct recv *recv, struct connection *connection,
                                      const struct baton_wire_request *header, int status)
{
    if (recv->admission != ADMIT_ALL)
        return intake_pause(recv, READING_HELD);
    connection->reading.has_work_in_tc |= header->transaction != 0;
    if (!refuse(recv, connection, header, status))
        return false;
    struct native_session *session = connection->reading.session;
    session->bytes_to_skip = header->length;
    skip(connection, session);
    return true;
}

HOT_LOOP static enum take_result take_requests(struct recv *recv, struct connection *connection,
                                               struct native_session *session)
{
    if (unlikely(connection->reading.has_deferred) &&
        (recv->admission == ADMIT_ALL || session->deferral.is_releasing) &&
        !take_deferred(recv, connection, &session->deferral))
        return TAKE_PAUSED;

    for (skip(connection, session);;) {
        struct native_frame frame;
        enum native_result result = native_decode(intake_unread(connection), &frame);
        if (result == NATIVE_NEEDS_BYTES)
            return intake_need_bytes(connection, frame.header.length);
        if (!intake_is_open(recv, connection))
            return TAKE_PAUSED;
        connection->reading.has_work_in_tc |=
            frame.header.transaction || frame.header.opcode == BATON_WIRE_SCAN_OPEN;

        if (likely(result == NATIVE_FRAME)) {
            if (!issue_or_defer(recv, connection, &frame))
                return TAKE_PAUSED;
            intake_consume(connection, frame.header.length);
        } else if (result == NATIVE_MALFORMED) {
            return end_with(recv, connection, frame.header.id, BATON_BAD_REQUEST);
        } else if (!refuse_at_header(recv, connection, &frame.header, BATON_TOO_LARGE)) {
            return TAKE_PAUSED;
        }
    }
}

static enum take_result refer_to_primary(struct recv *recv, struct connection *connection, uint32_t id)
{
    struct group_view view;
    membership_look(recv->pipeline->membership, &view);
    const struct member_view *primary = group_view_primary(&view);
    intake_reply(recv, connection, id, BATON_NOT_PRIMARY,
                 bytes_of_string(primary && !primary->is_self ? primary->address.text : ""));
    return TAKE_ENDS;
}

static void welcome(struct recv *recv, struct connection *connection, const struct baton_wire_request *hello,
                    const char *tables_address)
{
    bool describes = recv->pipeline->sharding && (hello->flags & BATON_WIRE_DESCRIBE_SHARDS);
    char *description = describes ? shard_greeting_describe(recv->pipeline) : NULL;
    intake_reply(recv, connection, hello->id, describes && !description ? BATON_BUFFERS_FULL : BATON_OK,
                 bytes_of_string(description ? description : tables_address));
    free(description);
}

static enum take_result take_hello(struct recv *recv, struct connection *connection,
                                   struct native_session *session)
{
    struct native_frame frame;
    enum native_result result = native_decode(intake_unread(connection), &frame);
    if (result == NATIVE_NEEDS_BYTES && frame.header.length <= HELLO_BYTES_MAX)
        return intake_need_bytes(connection, frame.header.length);
    if (result != NATIVE_FRAME || frame.header.opcode != BATON_WIRE_HELLO)
        return end_with(recv, connection, frame.header.id, BATON_BAD_REQUEST);
    bool is_operator = frame.header.flags & BATON_WIRE_OPERATOR;
    if (!is_operator && !places_admit_client(recv, connection))
        return TAKE_ENDS;
    if (login_must_wait(recv, connection, frame.key, frame.value))
        return TAKE_PAUSED;
    if (!login_attempt(recv, connection, frame.key, frame.value))
        return end_with(recv, connection, frame.header.id, BATON_ACCESS_DENIED);
    struct node_address tables = {""};
    if ((frame.header.flags & BATON_WIRE_FOR_TABLES) && recv->pipeline->sharding &&
        !shard_greeting_has_tables(recv->pipeline, &tables)) {
        intake_reply(recv, connection, frame.header.id, BATON_OTHER_GROUP, bytes_of_string(tables.text));
        return TAKE_ENDS;
    }
    const struct membership *membership = recv->pipeline->membership;
    if ((frame.header.flags & BATON_WIRE_PRIMARY_ONLY) && membership_follows(membership) &&
        !atomic_load(&membership->is_taking_over))
        return refer_to_primary(recv, connection, frame.header.id);
    if (is_operator && !places_admit_operator(recv, connection))
        return TAKE_ENDS;
    welcome(recv, connection, &frame.header, tables.text);
    intake_consume(connection, frame.header.length);
    session->stage = TAKES_REQUESTS;
    return take_requests(recv, connection, session);
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    struct native_session *session = connection->reading.session;
    if (likely(session->stage == TAKES_REQUESTS))
        return take_requests(recv, connection, session);
    if (session->stage == AWAITS_PREAMBLE) {
        enum native_result result = native_decode_preamble(intake_unread(connection));
        if (result == NATIVE_NEEDS_BYTES)
            return intake_need_bytes(connection, sizeof(struct baton_wire_preamble));
        if (result != NATIVE_FRAME)
            return end_with(recv, connection, 0,
                            result == NATIVE_WRONG_VERSION ? BATON_WRONG_VERSION : BATON_BAD_REQUEST);
        intake_consume(connection, sizeof(struct baton_wire_preamble));
        session->stage = AWAITS_HELLO;
    }
    return take_hello(recv, connection, session);
}

static enum take_result refuse_unfinished(struct recv *recv, struct connection *connection)
{
    const struct native_session *session = connection->reading.session;
    struct native_frame frame;
    if (session->stage != TAKES_REQUESTS || intake_unread(connection).length < sizeof frame.header)
        return end_with(recv, connection, 0, BATON_BUFFERS_FULL);
    require(native_decode(intake_unread(connection), &frame) == NATIVE_NEEDS_BYTES);
    if (!intake_is_open(recv, connection) ||
        !refuse_at_header(recv, connection, &frame.header, BATON_BUFFERS_FULL))
        return TAKE_PAUSED;
    return intake_need_bytes(connection, 0);
}

static void close_session(struct pipeline *pipeline, struct recv *recv, struct connection *connection)
{
    (void)pipeline, (void)recv;
    struct native_session *session = connection->reading.session;
    deferral_destroy(&session->deferral);
    free(session);
}

void native_front_open(struct pipeline *pipeline, struct connection *connection)
{
    static const struct front_end front_end = {
        .take = take, .refuse = refuse_unfinished, .close = close_session};
    struct native_session *session = memory_need(sizeof *session);
    deferral_init(&session->deferral, &pipeline->buffers.input, &pipeline->store.hasher);
    connection->reading.front_end = &front_end;
    connection->reading.session = session;
    connection->reading.dialect = DIALECT_NATIVE;
}
