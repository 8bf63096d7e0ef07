/* The steps that read a stream: its groups, each group's consumers and pending entries, its counters, and its
 * entries. In this order, a stream that is in use yields no group that is ahead of the entries.
 *
 * The job's notes hold the position of each group, and then the counters. */
#include "copy/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUP_NAME, GROUP_LAST_ID, GROUP_ENTRIES_READ, NOTES_OF_GROUP };
enum { LAST_ID, ENTRIES_ADDED, DELETED_ID_MAX, LENGTH, NOTES_OF_COUNTERS };
enum { PENDING_PAGE_SIZE = 1024 };

static const struct step CONSUMERS_STEP, PENDING_STEP, COUNTERS_STEP, ENTRIES_STEP;

/* Notes the wanted values of one of XINFO's maps, in the order of `names`. One that is absent or null is
 * empty. */
static void note_values(struct resp_client *client, struct job *job, int64_t length, const char *const *names,
                        size_t count)
{
    struct buffer values[NOTES_OF_COUNTERS] = {0};
    for (; length > 0 && !client->is_broken; length -= 2) {
        struct bytes name = resp_client_take_string(client);
        size_t i = 0;
        while (i < count && !bytes_equal(name, bytes_of_string(names[i])))
            i++;
        struct token value = i < count ? resp_client_take(client) : resp_client_next(client);
        if (i < count && (value.type == TOKEN_STRING || value.type == TOKEN_INTEGER))
            buffer_append_needed(&values[i], value.text);
        resp_client_skip(client, value);
    }
    for (size_t i = 0; i < count; i++) {
        job_add_note(job, buffer_bytes(&values[i]));
        buffer_free(&values[i]);
    }
}

static size_t read_notes(const struct job *job, size_t at, struct bytes *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = job_note(job, &at);
    return at;
}

static struct bytes current_group(const struct job *job)
{
    return job_note(job, &(size_t){job->note_at});
}

static struct bytes or_else(struct bytes word, struct bytes fallback)
{
    return word.length ? word : fallback;
}

/* Older servers have no open ranges. At the greatest id, it sets `is_at_end`. */
static void move_cursor_past(struct job *job, struct bytes id)
{
    char *end;
    uint64_t ms = strtoull((const char *)id.data, &end, 10),
             sequence = *end ? strtoull(end + 1, NULL, 10) : 0;
    job->is_at_end = ++sequence == 0 && ++ms == 0;
    snprintf(job->cursor, sizeof job->cursor, "%" PRIu64 "-%" PRIu64, ms, sequence);
}

static void go_to(struct job *job, const struct step *step)
{
    job->step = step;
    job->is_at_end = false;
    snprintf(job->cursor, sizeof job->cursor, "-");
}

static void go_to_next_group(struct job *job)
{
    go_to(job, job->note_at < job->notes.length ? &CONSUMERS_STEP : &COUNTERS_STEP);
}

static void ask_groups(struct reader *reader, struct job *job)
{
    resp_client_send(&reader->peer->client, WORDS(WORD("XINFO"), WORD("GROUPS"), job->name));
}

static void take_groups(struct reader *reader, struct job *job)
{
    static const char *const NAMES[NOTES_OF_GROUP] = {"name", "last-delivered-id", "entries-read"};
    struct resp_client *client = &reader->peer->client;
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    job->has_groups = count > 0;
    for (; count > 0 && !client->is_broken; count--)
        note_values(client, job, resp_client_take_array(client), NAMES, COUNT_OF(NAMES));
    if (job->state == JOB_READING)
        reader_give_fact(reader, job, FACT_STREAM, NULL, 0);
    go_to_next_group(job);
}

static void ask_consumers(struct reader *reader, struct job *job)
{
    resp_client_send(&reader->peer->client,
                     WORDS(WORD("XINFO"), WORD("CONSUMERS"), job->name, current_group(job)));
}

static void take_consumers(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    reader_give_fact(reader, job, FACT_GROUP, WORDS(current_group(job)));
    for (size_t end = job->notes.length; count > 0 && !client->is_broken; count--, job->notes.length = end) {
        note_values(client, job, resp_client_take_array(client), (const char *[]){"name"}, 1);
        struct bytes consumer = job_note(job, &(size_t){end});
        reader_give_fact(reader, job, FACT_CONSUMER, WORDS(current_group(job), consumer));
    }
    go_to(job, &PENDING_STEP);
}

static void ask_pending(struct reader *reader, struct job *job)
{
    peer_ask_time(reader->peer);
    resp_client_send(&reader->peer->client,
                     WORDS(WORD("XPENDING"), job->name, current_group(job), bytes_of_string(job->cursor),
                           WORD("+"), DECIMAL(PENDING_PAGE_SIZE)));
}

static void take_one_pending(struct reader *reader, struct job *job, int64_t now_ms)
{
    struct resp_client *client = &reader->peer->client;
    size_t end = job->notes.length;
    resp_client_take_array(client);
    struct bytes id = resp_client_take_string(client);
    move_cursor_past(job, id);
    job_add_note(job, id);
    job_add_note(job, resp_client_take_string(client));
    int64_t idle_ms = resp_client_take_integer(client), deliveries = resp_client_take_integer(client);

    struct bytes words[2];
    read_notes(job, end, words, COUNT_OF(words));
    int64_t time_ms = idle_ms < 0 || idle_ms > now_ms ? 0 : now_ms - idle_ms;
    reader_give_fact(reader, job, FACT_PENDING,
                     WORDS(current_group(job), words[0], words[1], DECIMAL(deliveries), DECIMAL(time_ms)));
    job->notes.length = end;
}

static void take_pending(struct reader *reader, struct job *job)
{
    int64_t now_ms = peer_take_time_ms(reader->peer);
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    for (int64_t i = 0; i < count && !reader->peer->client.is_broken; i++)
        take_one_pending(reader, job, now_ms);
    if (count == PENDING_PAGE_SIZE && !job->is_at_end)
        return;
    reader_give_fact(reader, job, FACT_GROUP_END, NULL, 0);
    job->note_at = read_notes(job, job->note_at, (struct bytes[NOTES_OF_GROUP]){0}, NOTES_OF_GROUP);
    go_to_next_group(job);
}

/* Before Redis 7 there are no counts. These stand in for them as they do when it loads an older file. */
static void finish(struct reader *reader, struct job *job)
{
    struct bytes counters[NOTES_OF_COUNTERS], group[NOTES_OF_GROUP];
    read_notes(job, job->note_at, counters, NOTES_OF_COUNTERS);
    reader_give_fact(reader, job, FACT_COUNTERS,
                     WORDS(counters[LAST_ID], or_else(counters[ENTRIES_ADDED], counters[LENGTH]),
                           or_else(counters[DELETED_ID_MAX], WORD("0-0"))));
    for (size_t at = 0; at < job->note_at;) {
        at = read_notes(job, at, group, NOTES_OF_GROUP);
        reader_give_fact(
            reader, job, FACT_POSITION,
            WORDS(group[GROUP_NAME], group[GROUP_LAST_ID], or_else(group[GROUP_ENTRIES_READ], WORD("-1"))));
    }
    buffer_free(&job->notes);
    job->step = NULL;
}

static void ask_counters(struct reader *reader, struct job *job)
{
    resp_client_send(&reader->peer->client, WORDS(WORD("XINFO"), WORD("STREAM"), job->name));
}

static void take_counters(struct reader *reader, struct job *job)
{
    static const char *const NAMES[NOTES_OF_COUNTERS] = {"last-generated-id", "entries-added",
                                                         "max-deleted-entry-id", "length"};
    int64_t length = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    note_values(&reader->peer->client, job, length, NAMES, COUNT_OF(NAMES));
    go_to(job, &ENTRIES_STEP);
    if (reader->skips_stream_entries)
        finish(reader, job);
}

/* Only up to the last id of the counters, which entries that came since would contradict. */
static void ask_entries(struct reader *reader, struct job *job)
{
    resp_client_send(&reader->peer->client, WORDS(WORD("XRANGE"), job->name, bytes_of_string(job->cursor),
                                                  job_note(job, &(size_t){job->note_at}), WORD("COUNT"),
                                                  DECIMAL((int64_t)job->page_size)));
}

static void take_entry(struct reader *reader, struct job *job)
{
    struct resp_client *client = &reader->peer->client;
    char id[JOB_CURSOR_BYTES];
    resp_client_take_array(client);
    snprintf(id, sizeof id, "%s", (const char *)resp_client_take_string(client).data);
    move_cursor_past(job, bytes_of_string(id));
    int64_t count = resp_client_take_array(client);
    reader_begin_part(reader, job, PART_ENTRY, 1 + (uint64_t)count);
    reader_give_word(reader, bytes_of_string(id));
    for (; count > 0 && !client->is_broken; count--)
        reader_relay(reader, resp_client_next(client));
    reader_end_part(reader);
}

static void take_entries(struct reader *reader, struct job *job)
{
    int64_t count = reader_open_reply(reader, job, TOKEN_ARRAY).number;
    for (int64_t i = 0; i < count && !reader->peer->client.is_broken; i++)
        take_entry(reader, job);
    if (job->state == JOB_READING && ((uint64_t)count < job->page_size || job->is_at_end))
        finish(reader, job);
}

const struct step STREAM_STEP = {ask_groups, take_groups, .is_page = false};
static const struct step CONSUMERS_STEP = {ask_consumers, take_consumers, .is_page = false};
static const struct step PENDING_STEP = {ask_pending, take_pending, .is_page = false};
static const struct step COUNTERS_STEP = {ask_counters, take_counters, .is_page = false};
static const struct step ENTRIES_STEP = {ask_entries, take_entries, .is_page = true};
