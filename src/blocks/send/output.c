#include "blocks/send/output.h"

#include "base/memory.h"

#define COPY_BYTES_MIN ((size_t)256)
#define COPY_BYTES_MAX (32 * KIB)

/* A reply that is a good part of its chunk stays there. A smaller one is copied, so that a client who doesn't
 * read can't keep much more memory alive than its own bytes. */
enum { KEPT_CHUNK_SHARE = 4 };

struct piece {
    STAILQ_ENTRY(piece) link;
    struct reply_chunk *chunk; /* NULL if the bytes are in `copy` */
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

static bool keep(struct output *output, const struct reply *reply)
{
    struct piece *piece = add_piece(output, 0, reply->epoch);
    if (!piece)
        return false;
    piece->chunk = reply->chunk;
    piece->chunk->references++;
    piece->bytes = reply->chunk->bytes.data + reply->offset;
    piece->length = reply->length;
    return true;
}

static bool copy(struct output *output, const struct reply *reply, uint64_t durable_epoch)
{
    struct piece *piece = output->last;
    if (!piece || piece->room < reply->length || reply->epoch > MAX(piece->epoch, durable_epoch))
        piece = add_piece(output, MAX(reply->length, MIN(MAX(output->bytes, COPY_BYTES_MIN), COPY_BYTES_MAX)),
                          reply->epoch);
    if (!piece)
        return false;
    memcpy(piece->bytes + piece->length, reply->chunk->bytes.data + reply->offset, reply->length);
    piece->length += reply->length;
    piece->room -= reply->length;
    return true;
}

bool output_append(struct output *output, const struct reply *reply, uint64_t durable_epoch)
{
    bool is_worth_keeping = reply->length >= reply->chunk->bytes.capacity / KEPT_CHUNK_SHARE;
    bool is_appended = is_worth_keeping ? keep(output, reply) : copy(output, reply, durable_epoch);
    if (is_appended)
        output->bytes += reply->length;
    return is_appended;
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
        free(piece);
    }
    if (output->bytes == 0)
        output->last = NULL;
}
