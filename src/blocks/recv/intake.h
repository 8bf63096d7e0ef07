/* What a front end may do with a connection. On recv's thread, from its take():
 *
 *   while (a whole request stands in intake_unread()) {
 *       if (!intake_is_open() || !intake_issue_key())   // or another way to end in exactly one reply
 *           return TAKE_PAUSED;                         // it is offered again, so change nothing before this
 *       intake_consume();
 *   }
 *   return intake_need_bytes();
 */
#pragma once

#include "blocks/recv/recv.h"
#include "blocks/recv/write_gate.h"
#include "signals/task.h"

/* Replies that may be outstanding on a connection whose replies keep their order. */
enum { ORDERED_WINDOW = 2048 };

/* The bytes may move between two calls of take(), so a parser keeps offsets. */
static inline struct bytes intake_unread(const struct connection *connection)
{
    return input_unread(&connection->reading);
}

static inline void intake_consume(struct connection *connection, size_t length)
{
    connection->reading.unread_at += length;
    connection->reading.bytes_proven = MAX(connection->reading.bytes_proven, length);
}

/* `total` is the least length that the unread request can have, or 0. */
static inline enum take_result intake_need_bytes(struct connection *connection, size_t total)
{
    connection->reading.bytes_needed = total;
    return TAKE_NEEDS_BYTES;
}

/* Notes what the connection must wait for. Returns false, for the caller to pass on. */
static inline bool intake_pause(struct recv *recv, enum reading_state until)
{
    recv->pause = until;
    return false;
}

/* In place of an enum baton_status: `recv->pause` says until when. */
enum { INTAKE_PAUSES = -1 };

/* For a request that the node can't take just now. recv offers it again soon. */
static inline int intake_hold(struct recv *recv)
{
    recv->pause = READING_HELD;
    return INTAKE_PAUSES;
}

static inline uint32_t intake_in_flight(const struct connection *connection)
{
    return connection->reading.issued - connection->reading.answered;
}

/* For a request that must come after the answers to all earlier ones. False means TAKE_PAUSED. */
static inline bool intake_await_answers(struct recv *recv, const struct connection *connection)
{
    return intake_in_flight(connection) == 0 || intake_pause(recv, READING_AWAITS_ANSWER);
}

/* Whether the connection may start another request. */
static inline bool intake_is_open(struct recv *recv, struct connection *connection)
{
    if (unlikely(recv->turn_left == 0 || recv->credits == 0))
        return intake_pause(recv, READING_READY);
    uint32_t in_flight = intake_in_flight(connection);
    if (unlikely(connection->reading.awaits_idle)) {
        if (in_flight > 0)
            return intake_pause(recv, READING_AWAITS_ANSWER);
        connection->reading.awaits_idle = false;
    }
    return likely(in_flight < ORDERED_WINDOW || !connection->is_ordered) ||
           intake_pause(recv, READING_AWAITS_ANSWER);
}

/* These post a request. The draft gives its opcode, key, value, table and flags, and for the native protocol
 * its id; they fill in the rest. A write that is refused, as for a full disk, is answered with its error
 * instead. False means TAKE_PAUSED. */
bool intake_issue_key(struct recv *recv, struct connection *connection, const struct request *draft,
                      unsigned traits);
bool intake_issue(struct recv *recv, struct connection *connection, struct block *to, enum signal_kind kind,
                  const struct request *draft);

/* Ask first, then build the task, then issue it, which can't be refused. The first returns an enum
 * baton_status, or INTAKE_PAUSES. */
int intake_admit_task(struct recv *recv, struct connection *connection, const struct write_demand *demand);
void intake_issue_task(struct recv *recv, struct connection *connection, struct task *task,
                       const struct write_demand *demand);

/* Answers at once, in its turn. The id counts only for the native protocol. */
struct buffer *intake_begin_reply(struct recv *recv, struct connection *connection, struct request *request,
                                  uint32_t id);
void intake_reply(struct recv *recv, struct connection *connection, uint32_t id, int status,
                  struct bytes body);

static inline void intake_end_reply(struct recv *recv, const struct request *request, int status)
{
    outbox_end(&recv->outbox, request, status, 0);
}

/* For sections that did not come as they are needed (an inline command, a deferred frame): copies them to
 * memory that the next request keeps alive in place of the input. NULL if there is no memory. */
const uint8_t *intake_stage(struct recv *recv, struct connection *connection, struct bytes bytes);

/* For recv itself: tells tc that no more will come. */
void intake_issue_client_gone(struct recv *recv, struct connection *connection);
