#include "copy/reader.h"

#define WAVE_BYTES (8 * MIB)
#define PAGE_BYTES (256 * KIB)
#define SMALL_KEY_BYTES (64 * KIB)
/* While a key has this much left, one page of unforeseen large elements could flood the server's buffers. */
#define HUGE_KEY_BYTES (64 * MIB)

enum {
    FIRST_PAGE_SIZE = 1,
    PAGE_GROWTH = 8,
    PAGE_SIZE_MAX = 1024,
    HUGE_KEY_PAGE_SIZE_MAX = 128,
    NO_KEY = -2
};

static const struct key_type TYPES[] = {
    {"string", &STRING_STEP}, {"hash", &HASH_STEP},       {"list", &LIST_STEP},
    {"set", &SET_STEP},       {"zset", &SORTED_SET_STEP}, {"stream", &STREAM_STEP},
};

uint64_t reader_next_page_size(uint64_t size, uint64_t bytes)
{
    return MAX(MIN(MIN(size * PAGE_BYTES / (bytes + 1), size * PAGE_GROWTH), PAGE_SIZE_MAX), 1);
}

struct token reader_open_reply(struct reader *reader, struct job *job, enum token_type type)
{
    struct resp_client *client = &reader->peer->client;
    struct token reply = resp_client_next(client);
    if (reply.type != TOKEN_NULL && (reply.type != TOKEN_ERROR || token_is_fatal(reply)))
        return resp_client_expect(client, reply, type);
    if (reply.type == TOKEN_ERROR && !token_starts_with(reply, "WRONGTYPE") &&
        !token_starts_with(reply, "NOGROUP") && !token_starts_with(reply, "ERR no such key"))
        job_fail(job, "%s answered: %s", reader->peer->url.side, (const char *)reply.text.data);
    else if (job->state == JOB_READING)
        job->state = JOB_CHANGED;
    return (struct token){.text = WORD("")};
}

void reader_begin_part(struct reader *reader, struct job *job, enum part part, uint64_t word_count)
{
    reader->sink->begin_part(reader->sink, job, part, word_count);
    job->parts++;
}

/* A part that was cut short is never ended, so that no sink takes it for a true one. */
void reader_end_part(struct reader *reader)
{
    if (!reader->peer->client.is_broken)
        reader->sink->end_part(reader->sink);
}

void reader_give_word(struct reader *reader, struct bytes word)
{
    if (reader->peer->client.is_broken)
        return;
    reader->sink->begin_word(reader->sink, word.length);
    if (word.length)
        reader->sink->add_piece(reader->sink, word);
}

void reader_relay(struct reader *reader, struct token token)
{
    struct resp_client *client = &reader->peer->client;
    if (resp_client_expect(client, token, TOKEN_STRING).type == TOKEN_NONE)
        return;
    reader->sink->begin_word(reader->sink, (uint64_t)token.number);
    for (struct bytes piece; (piece = resp_client_piece(client)).length;)
        reader->sink->add_piece(reader->sink, piece);
}

void reader_give_fact(struct reader *reader, struct job *job, enum fact fact, const struct bytes *words,
                      size_t count)
{
    if (!reader->peer->client.is_broken)
        reader->sink->add_fact(reader->sink, job, fact, words, count);
}

static void ask_type(struct peer *peer, const struct job *job)
{
    resp_client_send(&peer->client, WORDS(WORD("TYPE"), job->name));
    if (peer->has_memory_usage)
        resp_client_send(&peer->client, WORDS(WORD("MEMORY"), WORD("USAGE"), job->name));
    else
        resp_client_send(&peer->client, WORDS(WORD("STRLEN"), job->name));
}

static void take_type(struct reader *reader, struct job *job)
{
    struct token type = reader_open_reply(reader, job, TOKEN_STATUS);
    for (size_t i = 0; i < COUNT_OF(TYPES) && !job->type; i++)
        if (bytes_equal(type.text, bytes_of_string(TYPES[i].name)))
            job->type = &TYPES[i];
    if (bytes_equal(type.text, WORD("none")))
        job->state = JOB_ABSENT;
    else if (!job->type)
        job_fail(job, "ordinary commands can't read its type, %s", (const char *)type.text.data);

    struct token size = resp_client_next(&reader->peer->client);
    if (!job->type)
        return;
    job->step = job->type->first_step;
    job->unread_bytes = size.type == TOKEN_INTEGER ? (uint64_t)size.number : SMALL_KEY_BYTES + 1;
    job->is_paged = job->unread_bytes > SMALL_KEY_BYTES || job->step == &STREAM_STEP;
    job->page_size = job->unread_bytes > SMALL_KEY_BYTES ? FIRST_PAGE_SIZE : PAGE_SIZE_MAX;
}

static void ask_deadline(struct peer *peer, const struct job *job)
{
    if (!peer->has_deadline_times)
        peer_ask_time(peer);
    resp_client_send(&peer->client,
                     WORDS(peer->has_deadline_times ? WORD("PEXPIRETIME") : WORD("PTTL"), job->name));
}

static void take_deadline(struct reader *reader, struct job *job)
{
    int64_t base_ms = reader->peer->has_deadline_times ? 0 : peer_take_time_ms(reader->peer);
    int64_t time_ms = reader_open_reply(reader, job, TOKEN_INTEGER).number;
    if (time_ms == NO_KEY && job->state != JOB_FAILED)
        job->state = JOB_ABSENT;
    job->deadline_ms = time_ms < 0 ? JOB_NO_DEADLINE : (int64_t)((uint64_t)base_ms + (uint64_t)time_ms);
}

static bool needs_watch(const struct reader *reader, const struct job *job)
{
    return job->is_paged && !job->is_watched && reader->watches && reader->peer->has_watch;
}

/* Returns how many bytes the replies may take. */
static uint64_t ask(struct reader *reader, struct job *job)
{
    if (!job->type) {
        ask_type(reader->peer, job);
        return 0;
    }
    if (needs_watch(reader, job))
        resp_client_send(&reader->peer->client, WORDS(WORD("WATCH"), job->name));
    job->step->ask(reader, job);
    if (job->step->is_page)
        ask_deadline(reader->peer, job);
    return MAX(MIN(job->unread_bytes, STRING_PIECE_BYTES), job->page_size * 8);
}

static void size_next_page(struct job *job, uint64_t bytes)
{
    job->unread_bytes = MAX(job->unread_bytes - MIN(bytes, job->unread_bytes), MIN(bytes, PAGE_BYTES));
    job->page_size = reader_next_page_size(job->page_size, bytes);
    if (job->unread_bytes > HUGE_KEY_BYTES)
        job->page_size = MIN(job->page_size, HUGE_KEY_PAGE_SIZE_MAX);
}

static void take(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    if (!job->type) {
        take_type(reader, job);
        return;
    }
    if (needs_watch(reader, job)) {
        resp_client_next(client);
        job->is_watched = true;
    }
    const struct step *step = job->step;
    uint64_t taken_bytes = client->taken_bytes;
    step->take(reader, job);
    if (step->is_page) {
        size_next_page(job, client->taken_bytes - taken_bytes);
        take_deadline(reader, job);
    }
    if (job->step || job->state != JOB_READING || client->is_broken)
        return;
    /* Only a stream can exist with nothing in it. */
    job->state = job->parts || job->type->first_step == &STREAM_STEP ? JOB_WHOLE : JOB_ABSENT;
    if (job->state == JOB_WHOLE && reader->sink->end_key)
        reader->sink->end_key(reader->sink, job);
}

static bool is_unchanged(struct resp_client *client)
{
    resp_client_send(client, WORDS(WORD("MULTI")));
    resp_client_send(client, WORDS(WORD("EXEC")));
    resp_client_expect(client, resp_client_next(client), TOKEN_STATUS);
    return resp_client_next(client).type == TOKEN_ARRAY;
}

bool reader_run(struct reader *reader, struct job *jobs, size_t count)
{
    struct resp_client *client = &reader->peer->client;
    bool has_watched = false;
    for (size_t first = 0; first < count && reader->goes_on(reader->context);) {
        size_t end = first;
        for (uint64_t bytes = 0; end < count && bytes < WAVE_BYTES; end++)
            bytes += jobs[end].state == JOB_READING ? ask(reader, &jobs[end]) : 0;
        for (size_t i = first; i < end && !client->is_broken; i++) {
            if (jobs[i].state == JOB_READING)
                take(reader, &jobs[i]);
            has_watched |= jobs[i].is_watched;
        }
        if (reader->sink->end_wave)
            reader->sink->end_wave(reader->sink);
        while (first < count && jobs[first].state != JOB_READING)
            first++;
    }
    return !has_watched || is_unchanged(client);
}
