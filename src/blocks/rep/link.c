#include "blocks/rep/link.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

#define READ_BYTES (256 * KIB)
/* Before it has proved itself, a peer gets little memory. */
#define UNPROVED_BYTES_MAX (2 * KIB)

enum { READS_FOR_A_TURN = 8, SENDS_FOR_A_TURN = 8 };

static void on_ready(struct watcher *watcher, unsigned readiness)
{
    struct link *link = CONTAINER_OF(watcher, struct link, watcher);
    link->is_readable |= (readiness & READY_TO_READ) != 0;
    link->is_writable |= (readiness & READY_TO_WRITE) != 0;
    link->has_hung_up |= (readiness & READY_HUNG_UP) != 0;
}

struct link *link_create(struct network *network, struct poller *poller, int socket, struct tls_stream *tls,
                         bool is_dialled, uint64_t now_ns)
{
    struct link *link = memory_need(sizeof *link);
    *link = (struct link){.watcher = {on_ready},
                          .network = network,
                          .socket = socket,
                          .tls = tls,
                          .is_dialled = is_dialled,
                          .stage = tls && is_dialled ? LINK_AWAITS_TLS : LINK_AWAITS_HELLO,
                          .is_readable = tls,
                          .heard_ns = now_ns};
    STAILQ_INIT(&link->packets);
    if (is_dialled)
        buffer_append_needed(&link->urgent, bytes_of_string(LINK_PREAMBLE));
    if (!poller->watch(poller, socket, &link->watcher))
        link_break(link, "can't watch its socket: %s", strerror(errno));
    return link;
}

static void drop_first_packet(struct link *link)
{
    struct link_packet *packet = STAILQ_FIRST(&link->packets);
    STAILQ_REMOVE_HEAD(&link->packets, in_queue);
    buffer_free(&packet->messages);
    free(packet);
    link->packet_offset = 0;
}

void link_destroy(struct link *link)
{
    while (!STAILQ_EMPTY(&link->packets))
        drop_first_packet(link);
    tls_stream_destroy(link->tls);
    link->network->close(link->network, link->socket);
    buffer_free(&link->input);
    buffer_free(&link->gathered);
    buffer_free(&link->urgent);
    buffer_free(&link->urgent_taken);
    free(link->join);
    free(link);
}

__attribute__((format(printf, 2, 0))) static void note_cause(struct link *link, const char *format,
                                                             va_list arguments)
{
    if (!*link->cause.message)
        vsnprintf(link->cause.message, sizeof link->cause.message, format, arguments);
}

bool link_break(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_cause(link, format, arguments);
    va_end(arguments);
    link->is_broken = true;
    return false;
}

void link_refuse(struct link *link, bool is_final, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_cause(link, format, arguments);
    va_end(arguments);
    struct link_refusal refusal = {is_final};
    link_wire_write(&link->urgent, LINK_REFUSAL, bytes_of(&refusal, sizeof refusal),
                    bytes_of_string(link->cause.message));
    link->is_closing = true;
}

static size_t read_tls(struct link *link, uint8_t *room, size_t size)
{
    struct tls_outcome outcome = link->stage == LINK_AWAITS_TLS ? tls_stream_shake_hands(link->tls)
                                                                : tls_stream_receive(link->tls, room, size);
    link->is_readable = outcome.has_more || link->has_hung_up;
    if (outcome.fault)
        link_break(link, "TLS: %s", outcome.fault);
    else if (outcome.is_at_end)
        link_break(link, link->stage == LINK_AWAITS_TLS ? "it is not there, or has no TLS"
                                                        : "it has closed the link");
    else if (outcome.is_established && link->stage == LINK_AWAITS_TLS)
        link->stage = LINK_AWAITS_HELLO;
    return outcome.length;
}

/* A short read has emptied the socket, but an end that came with those bytes brings no second event. */
static size_t read_plain(struct link *link, uint8_t *room, size_t size)
{
    ssize_t received = link->network->receive(link->network, link->socket, room, size);
    link->is_readable = received == (ssize_t)size || (received > 0 && link->has_hung_up);
    if (received <= 0 && received != -EAGAIN)
        link_break(link, "%s", received ? strerror((int)-received) : "it has closed the link");
    return (size_t)MAX(received, 0);
}

static void read_more(struct link *link, uint64_t now_ns)
{
    struct buffer *input = &link->input;
    input->length -= link->taken_bytes;
    if (input->length && link->taken_bytes)
        memmove(input->data, input->data + link->taken_bytes, input->length);
    link->taken_bytes = 0;
    size_t size = link->stage == LINK_IS_OPEN ? READ_BYTES : UNPROVED_BYTES_MAX;
    buffer_need(input, size);
    size_t length = (link->tls ? read_tls : read_plain)(link, input->data + input->length, size);
    input->length += length;
    link->heard_ns = length && link->stage == LINK_IS_OPEN ? now_ns : link->heard_ns;
}

/* A node that takes no links, such as one with no Arbiter, answers with a RESP error. */
static bool break_for_malformed(struct link *link, struct bytes input)
{
    bool is_error = link->stage == LINK_AWAITS_HELLO && input.length && *input.data == '-';
    const uint8_t *end = is_error ? memchr(input.data, '\r', input.length) : NULL;
    if (end)
        return link_break(link, "it answers \"%.*s\"", (int)(end - input.data), (const char *)input.data);
    return link_break(link, "a message is malformed");
}

void link_begin_turn(struct link *link)
{
    link->reads_left = READS_FOR_A_TURN;
}

bool link_receive(struct link *link, struct link_message *message, uint64_t now_ns)
{
    for (; !link_is_ending(link); link->reads_left--) {
        size_t length = link->input.length - link->taken_bytes;
        const struct bytes input = bytes_of(length ? link->input.data + link->taken_bytes : NULL, length);
        struct bytes rest = input;
        enum link_outcome outcome = link_wire_take(
            &rest, link->stage == LINK_IS_OPEN ? LINK_MESSAGE_BYTES_MAX : UNPROVED_BYTES_MAX, message);
        link->taken_bytes += length - rest.length;
        if (outcome != LINK_NEEDS_BYTES)
            return outcome == LINK_TAKEN || break_for_malformed(link, input);
        if (!link->is_readable || !link->reads_left)
            break;
        read_more(link, now_ns);
    }
    return false;
}

bool link_take_fields(struct link *link, struct link_message *message, void *fields, size_t size)
{
    return link_wire_take_fields(message, fields, size) || link_break(link, "a message is too short");
}

bool link_gather(struct link *link, struct link_message *message, struct link_piece *piece)
{
    if (!link_take_fields(link, message, piece, sizeof *piece))
        return false;
    buffer_append_needed(&link->gathered, message->body);
    return piece->flags & LINK_PIECE_ENDS_CHUNK;
}

void link_queue(struct link *link, struct buffer *messages)
{
    if (!messages->length)
        return;
    struct link_packet *packet = memory_need(sizeof *packet);
    SWAP(packet->messages, *messages);
    STAILQ_INSERT_TAIL(&link->packets, packet, in_queue);
}

void link_send_bare(struct link *link, enum link_type type)
{
    link_wire_write(&link->urgent, type, bytes_of(NULL, 0), bytes_of(NULL, 0));
}

/* A few messages at a time, so that a heartbeat never waits for a large epoch. */
static struct bytes take_run(struct link *link)
{
    const struct buffer *messages = &STAILQ_FIRST(&link->packets)->messages;
    size_t start = link->packet_offset;
    while (link->packet_offset < messages->length && link->packet_offset - start < LINK_PIECE_BYTES_MAX)
        link->packet_offset += link_wire_size(
            bytes_of(messages->data + link->packet_offset, messages->length - link->packet_offset));
    return bytes_of(messages->data + start, link->packet_offset - start);
}

/* False if there is nothing to send. */
static bool choose_unsent(struct link *link)
{
    if (link->unsent.length)
        return true;
    if (!STAILQ_EMPTY(&link->packets) && link->packet_offset == STAILQ_FIRST(&link->packets)->messages.length)
        drop_first_packet(link);
    if (link->urgent.length) {
        SWAP(link->urgent, link->urgent_taken);
        buffer_clear(&link->urgent);
        link->unsent = buffer_bytes(&link->urgent_taken);
    } else if (!STAILQ_EMPTY(&link->packets) && !link->is_closing) {
        link->unsent = take_run(link);
    }
    return link->unsent.length;
}

/* A peer that refuses and closes while we write makes the write fail. Its refusal may still be unread, so the
 * link gets one more turn to read. Returns whether it sent any. */
static bool send_some(struct link *link)
{
    struct iovec piece = {(void *)link->unsent.data, link->unsent.length};
    ssize_t sent = link->tls ? tls_stream_send(link->tls, &piece, 1)
                             : link->network->send(link->network, link->socket, &piece, 1);
    if (sent > 0) {
        link->unsent = bytes_of(link->unsent.data + sent, link->unsent.length - (size_t)sent);
    } else if (sent == -EAGAIN) {
        link->is_writable = false;
    } else if (link->has_failed_to_send || (sent != -EPIPE && sent != -ECONNRESET)) {
        link_break(link, "%s", strerror((int)-sent));
    } else {
        link->has_failed_to_send = link->is_readable = true;
    }
    return sent > 0;
}

bool link_flush(struct link *link)
{
    if (link->is_broken)
        return false;
    if (link->stage == LINK_AWAITS_TLS) {
        link->is_writable = link->is_writable && tls_stream_flush(link->tls);
        return link->is_readable;
    }
    for (unsigned i = 0; i < SENDS_FOR_A_TURN && link->is_writable && choose_unsent(link); i++)
        if (!send_some(link))
            break;
    bool has_unsent = choose_unsent(link);
    link->is_broken |= link->is_closing && !has_unsent;
    return link->is_broken || (link->is_readable && !link->is_closing && !link->is_held_back) ||
           (link->is_writable && has_unsent);
}
