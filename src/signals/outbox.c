#include "signals/outbox.h"

#include "base/memory.h"
#include "protocol/resp_reply.h"
#include "runtime/worker.h"
#include "signals/task.h"

#define CHUNK_BYTES (16 * KIB)
/* A chunk grows for the reply that is being written, and that copies it. So it takes no more once it has no
 * room for one like its last, and this much. */
#define CHUNK_MARGIN_BYTES KIB

void outbox_init(struct outbox *outbox, struct block *block, struct tallies *tallies)
{
    *outbox = (struct outbox){.block = block, .tally = tallies_of_block(tallies, block->id)};
}

void outbox_seal(struct outbox *outbox)
{
    outbox->send = NULL;
    outbox->filler = NULL;
}

OFF_PATH static void start_chunk(struct outbox *outbox, struct block *send)
{
    /* A reply that refers to its value ends its chunk, after a few bytes. */
    size_t room = outbox->had_reference ? 0 : CHUNK_BYTES - 1;
    outbox->had_reference = false;
    outbox->send = send;
    outbox->run = NULL;
    outbox->chunk = memory_need(sizeof *outbox->chunk);
    buffer_reserve(&outbox->chunk->bytes, room);
}

struct buffer *outbox_begin(struct outbox *outbox, const struct request *request)
{
    if (unlikely(outbox->send != request->connection->send))
        start_chunk(outbox, request->connection->send);
    struct buffer *bytes = &outbox->chunk->bytes;
    outbox->reply_at = bytes->length;
    if (request->dialect == DIALECT_NATIVE && buffer_reserve(bytes, sizeof(struct baton_wire_reply)))
        bytes->length += sizeof(struct baton_wire_reply);
    return bytes;
}

void outbox_append_reference(struct outbox *outbox, struct large_block *row, struct bytes value, size_t at)
{
    outbox->chunk->row = row;
    outbox->chunk->value = value;
    outbox->chunk->value_at = at;
}

static size_t last_reply_length(const struct outbox *outbox)
{
    return outbox->chunk->bytes.length - outbox->reply_at + outbox->chunk->value.length;
}

OFF_PATH static void erase_last_reply(struct outbox *outbox)
{
    struct reply_chunk *chunk = outbox->chunk;
    large_block_release(chunk->row);
    chunk->row = NULL;
    chunk->value.length = 0;
    chunk->bytes.length = outbox->reply_at;
}

/* A chunk that no reply refers to would never be released. */
OFF_PATH void outbox_cancel(struct outbox *outbox)
{
    struct reply_chunk *chunk = outbox->chunk;
    erase_last_reply(outbox);
    chunk->bytes.failed = false;
    if (chunk->references > 0)
        return;
    chunk->references = 1;
    reply_chunk_release(chunk);
    outbox_seal(outbox);
}

/* A request that recv answers was never a signal, so its kind means nothing. */
static const struct command *command_of(const struct outbox *outbox, const struct request *request)
{
    if (outbox->block->class->type == BLOCK_RECV)
        return outbox->command;
    if (request->kind == SIGNAL_TASK_REQUEST)
        return request->task->command;
    if (request->kind == SIGNAL_NODE_REQUEST)
        return command_index_numbered(request->command_number);
    return request->kind == SIGNAL_KEY_REQUEST ? request_command(request) : NULL;
}

OFF_PATH static void end_with_error(struct outbox *outbox, const struct request *request, int status)
{
    struct buffer *bytes = &outbox->chunk->bytes;
    if (status != BATON_OK) {
        erase_last_reply(outbox);
        reply_refusal(bytes, status);
    }
    if (reply_is_error(bytes, outbox->reply_at))
        tally_count_error(outbox->tally, command_of(outbox, request), bytes, outbox->reply_at);
}

/* A row that isn't there is an answer, as a null is in RESP. */
OFF_PATH static void count_native_error(struct outbox *outbox, int status)
{
    if (status != BATON_NO_SUCH_ROW)
        counter_add(&outbox->tally->errors[error_name_of_status(status)], 1);
}

static void frame(struct outbox *outbox, const struct request *request, int status)
{
    struct buffer *bytes = &outbox->chunk->bytes;
    if (request->dialect == DIALECT_NATIVE) {
        if (unlikely(status != BATON_OK))
            count_native_error(outbox, status);
        if (unlikely(bytes->failed))
            return;
        struct baton_wire_reply header = {
            .length = (uint32_t)last_reply_length(outbox), .id = request->id, .status = (uint16_t)status};
        memcpy(bytes->data + outbox->reply_at, &header, sizeof header);
    } else if (unlikely(status != BATON_OK || reply_is_error(bytes, outbox->reply_at)) &&
               request->dialect != DIALECT_RAW) {
        end_with_error(outbox, request, status);
    }
}

static struct reply *post_reply(struct outbox *outbox, const struct request *request)
{
    struct reply *reply = block_post(outbox->block, request->connection->send);
    *reply = (struct reply){
        .kind = SIGNAL_REPLY, .id = request->id, .connection = request->connection, .input = request->input};
    return reply;
}

static bool continues(const struct reply *run, const struct request *request)
{
    return run && run->connection == request->connection && run->input == request->input &&
           run->answered < UINT16_MAX &&
           (request->dialect == DIALECT_NATIVE || run->id + run->answered == request->id);
}

static void discard_last_reply(struct outbox *outbox)
{
    struct buffer *bytes = &outbox->chunk->bytes;
    outbox->run->length -= last_reply_length(outbox);
    erase_last_reply(outbox);
    uint8_t *shrunk = memory_try_resize(bytes->data, bytes->length);
    if (shrunk)
        *bytes = (struct buffer){.data = shrunk, .length = bytes->length, .capacity = bytes->length};
}

/* Chunks that never fill go uncharged: the credits bound them. send keeps the output memory within its limit
 * by closing connections, but it can't close what it has not seen yet. So a block that is far ahead of it
 * gives up large replies. */
OFF_PATH static void seal_full_chunk(struct outbox *outbox, struct connection *connection)
{
    struct reply_chunk *chunk = outbox->chunk;
    outbox->filled_bytes = (outbox->filler == connection ? outbox->filled_bytes : 0) + outbox->run->length;
    outbox->filler = connection;
    bool is_to_blame = outbox->filled_bytes > REPLY_BLAMELESS_BYTES;
    if (chunk->bytes.failed || (is_to_blame && quota_is_far_exceeded(connection->output_memory))) {
        outbox->run->is_lost = true;
        atomic_store(&connection->is_dropped, true);
        discard_last_reply(outbox);
    }
    outbox->run->has_reference = outbox->had_reference = chunk->row;
    chunk->charged_bytes = chunk->bytes.length + chunk->value.length;
    quota_force(connection->output_memory, chunk->charged_bytes);
    worker_check_quota(outbox->block->worker);
    outbox->send = NULL;
}

void outbox_end(struct outbox *outbox, const struct request *request, int status, uint64_t epoch)
{
    frame(outbox, request, status);
    if (unlikely(!continues(outbox->run, request))) {
        outbox->run = post_reply(outbox, request);
        outbox->run->chunk = outbox->chunk;
        outbox->run->offset = (uint16_t)outbox->reply_at;
        outbox->chunk->references++;
    }
    const struct buffer *bytes = &outbox->chunk->bytes;
    size_t length = outbox->last_length = last_reply_length(outbox);
    struct reply *run = outbox->run;
    run->length += length;
    run->epoch = MAX(run->epoch, epoch);
    run->answered++;
    run->input_references++;
    run->credits += !(request->flags & REQUEST_HAS_NO_CREDIT);

    if (unlikely(bytes->length + length > CHUNK_BYTES - CHUNK_MARGIN_BYTES || bytes->failed ||
                 outbox->chunk->row))
        seal_full_chunk(outbox, request->connection);
}

void outbox_attach(struct outbox *outbox, struct messages messages)
{
    *(outbox->run->messages ? &outbox->last_message->next : &outbox->run->messages) = messages.first;
    outbox->last_message = messages.last;
}

void outbox_reply(struct outbox *outbox, const struct request *request, int status, struct bytes body,
                  uint64_t epoch)
{
    buffer_append(outbox_begin(outbox, request), body);
    outbox_end(outbox, request, status, epoch);
}

void outbox_refuse_for(struct outbox *outbox, const struct request *request, int status, const char *reason)
{
    if (request->dialect == DIALECT_NATIVE)
        outbox_reply(outbox, request, status, bytes_of_string(reason), 0);
    else
        outbox_end(outbox, request, reply_error(outbox_begin(outbox, request), "ERR %s", reason), 0);
}

static void give_back(struct outbox *outbox, struct request *request, bool with_sections)
{
    bool has_credit = !(request->flags & REQUEST_HAS_NO_CREDIT);
    if (!has_credit && !(with_sections && request->input))
        return;
    struct reply *reply = post_reply(outbox, request);
    reply->credits = has_credit;
    request->flags |= REQUEST_HAS_NO_CREDIT;
    if (with_sections) {
        reply->input_references = 1;
        request->input = NULL;
    } else {
        /* Another block's answer may get there first, and free the buffer. */
        reply->input = NULL;
    }
}

void outbox_return_credit(struct outbox *outbox, struct request *request)
{
    give_back(outbox, request, false);
}

void outbox_detach(struct outbox *outbox, struct request *request)
{
    give_back(outbox, request, true);
}
