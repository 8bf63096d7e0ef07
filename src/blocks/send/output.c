#include "blocks/send/output.h"

#include "base/memory.h"

#define COPY_BYTES_MIN ((size_t)256)
#define COPY_BYTES_MAX (32 * KIB)
#define BACKLOG_BYTES (256 * KIB)

struct piece {
    STAILQ_ENTRY(piece) link;
    /* With neither of these, the bytes are in `copy`. */
    struct reply_chunk *chunk;
    struct large_block *row;
    uint8_t *bytes;
    size_t length;
    size_t room; /* after a copy */
    uint64_t epoch;
    uint8_t copy[];
};

static struct piece *add_piece(struct output *output, size_t room, uint64_t epoch)
{
    struct piece *piece = memory_try(sizeof *piece + room);
    if (!piece)
        return NULL;
    *piece = (struct piece){.bytes = piece->copy, .room = room, .epoch = epoch};
    STAILQ_INSERT_TAIL(&output->pieces, piece, link);
    return output->last = piece;
}

/* For bytes that stay where they are. The caller gives the piece a hold on them. */
static struct piece *refer_to(struct output *output, struct bytes bytes, uint64_t epoch)
{
    struct piece *piece = add_piece(output, 0, epoch);
    if (piece) {
        piece->bytes = (uint8_t *)bytes.data;
        piece->length = bytes.length;
        output->bytes += bytes.length;
    }
    return piece;
}

static void fill(struct piece *piece, struct bytes *rest)
{
    size_t length = MIN(piece->room, rest->length);
    memcpy(piece->bytes + piece->length, rest->data, length);
    piece->length += length;
    piece->room -= length;
    *rest = bytes_of(rest->data + length, rest->length - length);
}

static bool copy(struct output *output, struct bytes rest, uint64_t epoch, uint64_t durable_epoch)
{
    struct piece *last = output->last;
    size_t room = last && epoch <= MAX(last->epoch, durable_epoch) ? last->room : 0;
    /* What follows a large value is often just the few bytes before the next. */
    size_t usual_room =
        last && last->row ? COPY_BYTES_MIN : MIN(MAX(output->bytes, COPY_BYTES_MIN), COPY_BYTES_MAX);
    if (room < rest.length && !add_piece(output, MAX(rest.length - room, usual_room), epoch))
        return false;
    output->bytes += rest.length;
    if (room)
        fill(last, &rest);
    if (rest.length)
        fill(output->last, &rest);
    return true;
}

static bool append_with_reference(struct output *output, const struct reply *reply, uint64_t durable_epoch)
{
    struct reply_chunk *chunk = reply->chunk;
    struct bytes before = bytes_of(chunk->bytes.data + reply->offset, chunk->value_at - reply->offset);
    struct bytes after = bytes_of(chunk->bytes.data + chunk->value_at, chunk->bytes.length - chunk->value_at);
    if (!copy(output, before, reply->epoch, durable_epoch) || !refer_to(output, chunk->value, reply->epoch))
        return false;
    output->last->row = chunk->row;
    chunk->row = NULL;
    return copy(output, after, reply->epoch, durable_epoch);
}

/* Whether to refer to the reply in its chunk, and not copy it. That keeps the whole chunk alive, but only the
 * reply's bytes are charged. So the reply must fill a quarter of it, or nearly all for a client that has a
 * backlog. */
static bool is_worth_keeping(const struct output *output, const struct reply *reply)
{
    size_t capacity = reply->chunk->bytes.capacity;
    return reply->length >= (output->bytes < BACKLOG_BYTES ? capacity / 4 : capacity - capacity / 8);
}

bool output_append(struct output *output, const struct reply *reply, uint64_t durable_epoch)
{
    if (unlikely(reply->has_reference))
        return append_with_reference(output, reply, durable_epoch);
    struct bytes bytes = bytes_of(reply->chunk->bytes.data + reply->offset, reply->length);
    if (!is_worth_keeping(output, reply))
        return copy(output, bytes, reply->epoch, durable_epoch);
    if (!refer_to(output, bytes, reply->epoch))
        return false;
    output->last->chunk = reply->chunk;
    reply->chunk->references++;
    return true;
}

size_t output_gather(const struct output *output, uint64_t durable_epoch, struct iovec *vector,
                     size_t capacity)
{
    size_t count = 0;
    for (const struct piece *piece = STAILQ_FIRST(&output->pieces);
         piece && piece->epoch <= durable_epoch && count < capacity; piece = STAILQ_NEXT(piece, link))
        vector[count++] = (struct iovec){piece->bytes, piece->length};
    return count;
}

bool output_is_held(const struct output *output, uint64_t durable_epoch)
{
    return output->bytes && STAILQ_FIRST(&output->pieces)->epoch > durable_epoch;
}

void output_consume(struct output *output, size_t length)
{
    output->bytes -= length;
    while (length) {
        struct piece *piece = STAILQ_FIRST(&output->pieces);
        size_t taken = MIN(length, piece->length);
        piece->bytes += taken;
        piece->length -= taken;
        length -= taken;
        if (piece->length)
            break;
        STAILQ_REMOVE_HEAD(&output->pieces, link);
        reply_chunk_release(piece->chunk);
        large_block_release(piece->row);
        free(piece);
    }
    if (output->bytes == 0)
        output->last = NULL;
}
