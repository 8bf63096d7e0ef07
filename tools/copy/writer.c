#include "copy/writer.h"

#include "common/print.h"
#include "copy/digest.h"

#define GATHERED_BYTES_MAX (64 * KIB)

/* HMSET, since HSET takes only one field before Redis 4. */
static const struct {
    const char *name;
    bool takes_many;
} COMMANDS[] = {
    [PART_STRING] = {"SET", false}, [PART_SUFFIX] = {"APPEND", false}, [PART_ELEMENT] = {"RPUSH", true},
    [PART_MEMBER] = {"SADD", true}, [PART_FIELD] = {"HMSET", true},    [PART_SCORED] = {"ZADD", true},
    [PART_ENTRY] = {"XADD", false},
};

static struct writer *writer_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct writer, sink);
}

static void take_replies(struct writer *writer)
{
    struct resp_client *client = &writer->peer->client;
    for (size_t at = 0; at < writer->awaited.length; at += sizeof(struct job *)) {
        struct job *job;
        memcpy(&job, writer->awaited.data + at, sizeof job);
        struct token reply = resp_client_next(client);
        const char *text = (const char *)reply.text.data;
        if (reply.type == TOKEN_ERROR && token_is_fatal(reply))
            halt_set(client->halt, EXIT_FAILED, "%s %s: %s", client->url->label,
                     token_starts_with(reply, "OOM") ? "is out of memory; raise its DataMemory or maxmemory"
                                                     : "takes no more writes",
                     text);
        if (reply.type == TOKEN_ERROR && job)
            job_fail(job, "TO answered: %s", text);
        resp_client_skip(client, reply);
    }
    buffer_clear(&writer->awaited);
}

static void await_reply(struct writer *writer, struct job *job)
{
    buffer_append_needed(&writer->awaited, bytes_of(&job, sizeof job));
    if (job)
        job->is_written = true;
}

static void start_flowing(struct writer *writer)
{
    struct buffer *output = &writer->peer->client.output;
    resp_client_encode_header(output, '*', 2 + writer->word_count);
    resp_client_encode_word(output, bytes_of_string(COMMANDS[writer->part].name));
    resp_client_encode_word(output, writer->job->name);
    buffer_append_needed(output, buffer_bytes(&writer->gathered));
    buffer_clear(&writer->gathered);
    writer->is_flowing = true;
}

static void end_command(struct writer *writer)
{
    if (!writer->job)
        return;
    if (!writer->is_flowing)
        start_flowing(writer);
    await_reply(writer, writer->job);
    resp_client_flush_if_full(&writer->peer->client);
    writer->job = NULL;
    writer->word_count = 0;
    writer->is_flowing = false;
}

static bool fits(struct writer *writer, struct job *job, uint64_t length)
{
    if (length > writer->peer->word_bytes_max && job)
        job_fail(job, "it has an element or a name of %s, and TO takes at most %s",
                 quantity_bytes((double)length).text,
                 quantity_bytes((double)writer->peer->word_bytes_max).text);
    return length <= writer->peer->word_bytes_max;
}

static void send_whole(struct writer *writer, struct job *job, const struct bytes *words, size_t count)
{
    end_command(writer);
    for (size_t i = 0; i < count; i++)
        if (!fits(writer, job, words[i].length))
            return;
    resp_client_send(&writer->peer->client, words, count);
    await_reply(writer, job);
}

static void delete_key(struct writer *writer, struct job *job, struct bytes name)
{
    bool has_unlink = writer->peer->version >= REDIS_VERSION(4, 0);
    send_whole(writer, job, WORDS(has_unlink ? WORD("UNLINK") : WORD("DEL"), name));
}

void writer_delete(struct writer *writer, struct bytes name)
{
    delete_key(writer, NULL, name);
}

static void begin_part(struct sink *sink, struct job *job, enum part part, uint64_t word_count)
{
    struct writer *writer = writer_of(sink);
    if (writer->job != job || writer->part != part)
        end_command(writer);
    if (job->parts == 0 && COMMANDS[part].takes_many)
        delete_key(writer, job, job->name);
    if (word_count + 2 > writer->peer->words_max)
        job_fail(job, "it has an entry with more fields than TO takes in a command");
    writer->is_dropping = job->state == JOB_FAILED || !fits(writer, job, job->name.length);
    if (writer->is_dropping)
        return;
    writer->job = job;
    writer->part = part;
    writer->word_count += word_count;
    writer->is_in_part = true;
}

static struct buffer *destination(struct writer *writer)
{
    return writer->is_flowing ? &writer->peer->client.output : &writer->gathered;
}

static void begin_word(struct sink *sink, uint64_t length)
{
    struct writer *writer = writer_of(sink);
    if (writer->is_dropping)
        return;
    if (!writer->is_flowing && writer->gathered.length + length > GATHERED_BYTES_MAX)
        start_flowing(writer);
    /* The command's length may have left already, so an empty word takes the place of one that is too long.
     */
    writer->due_bytes = fits(writer, writer->job, length) ? length : 0;
    if (writer->due_bytes)
        resp_client_encode_header(destination(writer), '$', length);
    else
        resp_client_encode_word(destination(writer), WORD(""));
}

static void add_piece(struct sink *sink, struct bytes piece)
{
    struct writer *writer = writer_of(sink);
    if (writer->is_dropping || writer->due_bytes == 0)
        return;
    buffer_append_needed(destination(writer), piece);
    if ((writer->due_bytes -= piece.length) == 0)
        buffer_append_needed(destination(writer), WORD("\r\n"));
    resp_client_flush_if_full(&writer->peer->client);
}

static void end_part(struct sink *sink)
{
    struct writer *writer = writer_of(sink);
    writer->is_in_part = false;
    if (writer->is_flowing || !COMMANDS[writer->part].takes_many)
        end_command(writer);
}

/* XCLAIM makes a pending entry only of an entry that exists, and the real one may have been deleted. So
 * groups are built first, on stand-ins. Those are trimmed away, which leaves the pending entries and, unlike
 * XDEL, no trace in the counters. The stream's last id then goes back to 0-0, for the next group or the real
 * entries. */
static void add_stand_in(struct writer *writer, struct job *job, struct bytes id)
{
    send_whole(writer, job,
               WORDS(WORD("XADD"), job->name, WORD("MAXLEN"), WORD("1"), id, WORD("-"), WORD("-")));
}

static void remove_stand_ins(struct writer *writer, struct job *job)
{
    send_whole(writer, job, WORDS(WORD("XTRIM"), job->name, WORD("MAXLEN"), WORD("0")));
    send_whole(writer, job, WORDS(WORD("XSETID"), job->name, WORD("0-0")));
}

static void add_consumer(struct writer *writer, struct job *job, struct bytes group, struct bytes consumer)
{
    if (writer->peer->version >= REDIS_VERSION(6, 2))
        send_whole(writer, job, WORDS(WORD("XGROUP"), WORD("CREATECONSUMER"), job->name, group, consumer));
    else
        send_whole(
            writer, job,
            WORDS(WORD("XREADGROUP"), WORD("GROUP"), group, consumer, WORD("STREAMS"), job->name, WORD("0")));
}

static void add_field_deadline(struct writer *writer, struct job *job, struct bytes field, struct bytes time)
{
    if (bytes_equal(time, WORD("0")))
        send_whole(writer, job, WORDS(WORD("HDEL"), job->name, field));
    else if (writer->peer->has_field_deadlines)
        send_whole(writer, job, WORDS(WORD("HPEXPIREAT"), job->name, time, WORD("FIELDS"), WORD("1"), field));
    else
        job_note_flaw(job, "its fields were copied without their deadlines, which TO does not support");
}

static void add_fact(struct sink *sink, struct job *job, enum fact fact, const struct bytes *words,
                     size_t count)
{
    struct writer *writer = writer_of(sink);
    struct bytes key = job->name;
    bool has_counts = writer->peer->version >= REDIS_VERSION(7, 0);
    job->digest += digest_of_fact(fact, words, count, true);
    switch (fact) {
    case FACT_FIELD_DEADLINE:
        add_field_deadline(writer, job, words[0], words[1]);
        break;
    case FACT_STREAM:
        delete_key(writer, job, key);
        add_stand_in(writer, job, WORD("0-1"));
        remove_stand_ins(writer, job);
        break;
    case FACT_GROUP:
        send_whole(writer, job, WORDS(WORD("XGROUP"), WORD("CREATE"), key, words[0], WORD("0")));
        break;
    case FACT_CONSUMER:
        add_consumer(writer, job, words[0], words[1]);
        break;
    case FACT_PENDING:
        add_stand_in(writer, job, words[1]);
        send_whole(writer, job,
                   WORDS(WORD("XCLAIM"), key, words[0], words[2], WORD("0"), words[1], WORD("RETRYCOUNT"),
                         words[3], WORD("TIME"), words[4], WORD("FORCE"), WORD("JUSTID")));
        break;
    case FACT_GROUP_END:
        remove_stand_ins(writer, job);
        break;
    case FACT_COUNTERS:
        send_whole(writer, job,
                   (struct bytes[]){WORD("XSETID"), key, words[0], WORD("ENTRIESADDED"), words[1],
                                    WORD("MAXDELETEDID"), words[2]},
                   has_counts ? 7 : 3);
        break;
    case FACT_POSITION:
        send_whole(writer, job,
                   (struct bytes[]){WORD("XGROUP"), WORD("SETID"), key, words[0], words[1],
                                    WORD("ENTRIESREAD"), words[2]},
                   has_counts ? 7 : 5);
        break;
    }
}

/* The deadline comes last. Had it passed in mid-copy, the later parts would make a new key that has none. */
static void end_key(struct sink *sink, struct job *job)
{
    if (job->deadline_ms != JOB_NO_DEADLINE)
        send_whole(writer_of(sink), job, WORDS(WORD("PEXPIREAT"), job->name, DECIMAL(job->deadline_ms)));
}

void writer_settle(struct writer *writer)
{
    if (!writer->is_in_part)
        end_command(writer);
    take_replies(writer);
    /* Only the connection's end takes back half of a command. */
    if (writer->is_flowing && !writer->peer->client.is_broken)
        peer_reconnect(writer->peer);
    buffer_clear(&writer->gathered);
    writer->job = NULL;
    writer->word_count = 0;
    writer->is_flowing = writer->is_in_part = false;
}

static void end_wave(struct sink *sink)
{
    writer_settle(writer_of(sink));
}

void writer_init(struct writer *writer, struct peer *peer)
{
    *writer = (struct writer){
        .sink = {begin_part, begin_word, add_piece, end_part, add_fact, end_key, end_wave}, .peer = peer};
}

void writer_free(struct writer *writer)
{
    buffer_free(&writer->awaited);
    buffer_free(&writer->gathered);
}
