/* The steps that read strings, lists, sets, hashes and sorted sets. */
#include "copy/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void ask_string(struct reader *reader, struct job *job)
{
    int64_t start = (int64_t)(job->parts * STRING_PIECE_BYTES),
            last = start + (int64_t)STRING_PIECE_BYTES - 1;
    if (job->is_paged)
        resp_client_send(&reader->peer->client,
                         WORDS(WORD("GETRANGE"), job->name, DECIMAL(start), DECIMAL(last)));
    else
        resp_client_send(&reader->peer->client, WORDS(WORD("GET"), job->name));
}

static void take_string(struct reader *reader, struct job *job)
{
    struct token piece = reader_open_reply(reader, job, TOKEN_STRING);
    if (!job->is_paged || (uint64_t)piece.number < STRING_PIECE_BYTES)
        job->step = NULL;
    /* GETRANGE gives the same for an empty string as for none. */
    if (job->is_paged && piece.number == 0 && job->parts == 0 && job->state == JOB_READING)
        job->state = JOB_CHANGED;
    if (piece.type == TOKEN_NONE || (job->is_paged && piece.number == 0))
        return;
    reader_begin_part(reader, job, job->parts ? PART_SUFFIX : PART_STRING, 1);
    reader_relay(reader, piece);
    reader_end_part(reader);
}

const struct step STRING_STEP = {ask_string, take_string, .is_page = true};

static void relay_each(struct reader *reader, struct job *job, enum part part, int64_t count)
{
    struct resp_client *client = &reader->peer->client;
    for (; count > 0 && !client->is_broken; count--) {
        reader_begin_part(reader, job, part, 1);
        reader_relay(reader, resp_client_next(client));
        reader_end_part(reader);
    }
}

static void ask_list(struct reader *reader, struct job *job)
{
    int64_t last = job->is_paged ? (int64_t)(job->parts + job->page_size - 1) : -1;
    resp_client_send(&reader->peer->client,
                     WORDS(WORD("LRANGE"), job->name, DECIMAL((int64_t)job->parts), DECIMAL(last)));
}

static void take_list(struct reader *reader, struct job *job)
{
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    relay_each(reader, job, PART_ELEMENT, count);
    if (!job->is_paged || (uint64_t)count < job->page_size)
        job->step = NULL;
}

const struct step LIST_STEP = {ask_list, take_list, .is_page = true};

static void ask_scan(struct reader *reader, struct job *job, struct bytes command)
{
    resp_client_send(&reader->peer->client,
                     WORDS(command, job->name, bytes_of_string(*job->cursor ? job->cursor : "0"),
                           WORD("COUNT"), DECIMAL((int64_t)job->page_size)));
}

/* Of a scan or of a whole value. Returns how many words follow. */
static int64_t open_page(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    job->is_at_end = true;
    if (job->is_paged && count > 0) {
        snprintf(job->cursor, sizeof job->cursor, "%s", (const char *)resp_client_take_string(client).data);
        job->is_at_end = strcmp(job->cursor, "0") == 0;
        count = resp_client_take_array(client);
    }
    if (job->is_at_end)
        job->step = NULL;
    return count;
}

static void ask_set(struct reader *reader, struct job *job)
{
    if (job->is_paged)
        ask_scan(reader, job, WORD("SSCAN"));
    else
        resp_client_send(&reader->peer->client, WORDS(WORD("SMEMBERS"), job->name));
}

static void take_set(struct reader *reader, struct job *job)
{
    relay_each(reader, job, PART_MEMBER, open_page(reader, job));
}

const struct step SET_STEP = {ask_set, take_set, .is_page = true};

static void ask_sorted_set(struct reader *reader, struct job *job)
{
    if (job->is_paged)
        ask_scan(reader, job, WORD("ZSCAN"));
    else
        resp_client_send(&reader->peer->client,
                         WORDS(WORD("ZRANGE"), job->name, WORD("0"), WORD("-1"), WORD("WITHSCORES")));
}

/* Servers spell one score in different ways, so each is given in a form that a sink can compare. */
static void give_score(struct reader *reader, struct bytes text)
{
    char plain[32];
    double score = strtod((const char *)text.data, NULL);
    bool is_whole = fabs(score) < 1e15 && score == trunc(score) && !(score == 0 && signbit(score));
    if (is_whole)
        reader_give_word(reader, DECIMAL((int64_t)score));
    else
        reader_give_word(reader, bytes_of(plain, (size_t)snprintf(plain, sizeof plain, "%.17g", score)));
}

static void take_sorted_set(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    for (int64_t count = open_page(reader, job); count > 0 && !client->is_broken; count -= 2) {
        job_add_note(job, resp_client_take_string(client));
        reader_begin_part(reader, job, PART_SCORED, 2);
        give_score(reader, resp_client_take_string(client));
        reader_give_word(reader, job_note(job, &(size_t){0}));
        reader_end_part(reader);
        buffer_clear(&job->notes);
    }
    buffer_free(&job->notes);
}

const struct step SORTED_SET_STEP = {ask_sorted_set, take_sorted_set, .is_page = true};

/* Of the fields in the notes, which are those of the last page. */
static void ask_field_deadlines(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    int64_t count = 0;
    for (size_t at = 0; at < job->notes.length; count++)
        job_note(job, &at);
    const struct bytes opening[] = {WORD("HPEXPIRETIME"), job->name, WORD("FIELDS"), DECIMAL(count)};
    resp_client_encode_header(&client->output, '*', COUNT_OF(opening) + (uint64_t)count);
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        resp_client_encode_word(&client->output, opening[i]);
    for (size_t at = 0; at < job->notes.length; resp_client_flush_if_full(client))
        resp_client_encode_word(&client->output, job_note(job, &at));
}

static void take_field_deadlines(struct reader *reader, struct job *job)
{
    enum { NO_FIELD = -2 };
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    for (size_t at = 0; count > 0 && at < job->notes.length; count--) {
        struct bytes field = job_note(job, &at);
        int64_t time_ms = resp_client_take_integer(&reader->peer->client);
        /* A field that has expired since its page was read must not live on. */
        if (time_ms >= 0 || time_ms == NO_FIELD)
            reader_give_fact(reader, job, FACT_FIELD_DEADLINE, WORDS(field, DECIMAL(MAX(time_ms, 0))));
    }
    buffer_free(&job->notes);
    job->step = job->is_at_end ? NULL : &HASH_STEP;
}

static const struct step FIELD_DEADLINES_STEP = {ask_field_deadlines, take_field_deadlines, .is_page = false};

static void ask_hash(struct reader *reader, struct job *job)
{
    if (job->is_paged)
        ask_scan(reader, job, WORD("HSCAN"));
    else
        resp_client_send(&reader->peer->client, WORDS(WORD("HGETALL"), job->name));
}

static void take_hash(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    for (int64_t count = open_page(reader, job); count > 0 && !client->is_broken; count -= 2) {
        struct bytes field = resp_client_take_string(client);
        if (reader->peer->has_field_deadlines) {
            job_add_note(job, field);
            job->step = &FIELD_DEADLINES_STEP;
        }
        reader_begin_part(reader, job, PART_FIELD, 2);
        reader_give_word(reader, field);
        reader_relay(reader, resp_client_next(client));
        reader_end_part(reader);
    }
}

const struct step HASH_STEP = {ask_hash, take_hash, .is_page = true};
