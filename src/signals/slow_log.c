#include "signals/slow_log.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "protocol/resp_arguments.h"
#include "protocol/resp_reply.h"
#include "signals/connection.h"
#include "signals/pipeline.h"

/* Redis's bounds. */
enum { SHOWN_ARGUMENTS_MAX = 32, SHOWN_BYTES_MAX = 128 };

static const char *const EVENT_NAMES[LATENCY_EVENT_COUNT] = {"command", "disk-sync"};

struct slow_entry {
    TAILQ_ENTRY(slow_entry) link;
    uint64_t id;
    struct buffer reply; /* all that follows the id */
};

void slow_log_init(struct slow_log *log)
{
    *log = (struct slow_log){0};
    pthread_mutex_init(&log->lock, NULL);
    TAILQ_INIT(&log->entries);
}

static void trim(struct slow_log *log, size_t count)
{
    for (struct slow_entry *oldest = TAILQ_LAST(&log->entries, slow_entries), *newer; log->count > count;
         oldest = newer) {
        newer = TAILQ_PREV(oldest, slow_entries, link);
        TAILQ_REMOVE(&log->entries, oldest, link);
        log->count--;
        buffer_free(&oldest->reply);
        free(oldest);
    }
}

void slow_log_destroy(struct slow_log *log)
{
    trim(log, 0);
    pthread_mutex_destroy(&log->lock);
}

static void write_argument(struct buffer *reply, struct bytes argument)
{
    char text[SHOWN_BYTES_MAX + 48];
    if (argument.length > SHOWN_BYTES_MAX) {
        memcpy(text, argument.data, SHOWN_BYTES_MAX);
        int length = snprintf(text + SHOWN_BYTES_MAX, sizeof text - SHOWN_BYTES_MAX, "... (%zu more bytes)",
                              argument.length - SHOWN_BYTES_MAX);
        argument = bytes_of(text, SHOWN_BYTES_MAX + (size_t)length);
    }
    reply_bulk(reply, argument);
}

/* A subcommand's own word is among the arguments. */
static void write_name(struct buffer *reply, const struct slow_command *slow)
{
    char name[sizeof "NATIVE_" + sizeof slow->command->name];
    snprintf(name, sizeof name, "%s%.*s", slow->connection->is_ordered ? "" : "NATIVE_",
             (int)strcspn(slow->command->name, "|"), slow->command->name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)toupper(*letter);
    reply_string(reply, name);
}

static void write_command(struct buffer *reply, const struct slow_command *slow)
{
    size_t written = slow->key ? 2 : 1, count = written;
    for (struct bytes rest = slow->arguments, argument; resp_arguments_next(&rest, &argument);)
        count++;
    reply_array(reply, MIN(count, SHOWN_ARGUMENTS_MAX));
    write_name(reply, slow);
    if (slow->key)
        write_argument(reply, *slow->key);
    size_t shown = count > SHOWN_ARGUMENTS_MAX ? SHOWN_ARGUMENTS_MAX - 1 : count;
    for (struct bytes rest = slow->arguments; written < shown; written++)
        write_argument(reply, slow->command->traits & COMMAND_HAS_SECRETS ? bytes_of_string("(redacted)")
                                                                          : resp_arguments_take(&rest));
    char more[48];
    snprintf(more, sizeof more, "... (%zu more arguments)", count - shown);
    if (shown < count)
        reply_string(reply, more);
}

static void note_event(struct slow_log *log, enum latency_event event, int64_t unix_ms, uint64_t ns)
{
    log->events[event].unix_ms = unix_ms;
    log->events[event].latest_ns = ns;
    log->events[event].longest_ns = MAX(log->events[event].longest_ns, ns);
}

OFF_PATH void slow_log_add(struct pipeline *pipeline, const struct slow_command *slow, uint64_t ns)
{
    struct slow_log *log = &pipeline->slow_log;
    const struct surroundings *outside = &pipeline->outside;
    int64_t unix_ms = outside->time->unix_ms(outside->time);
    struct peer_name peer;
    outside->network->name_peer(outside->network, slow->connection->socket, peer.text, sizeof peer.text);
    struct slow_entry *entry = memory_need(sizeof *entry);
    reply_integer(&entry->reply, unix_ms / 1000);
    reply_integer(&entry->reply, (int64_t)(ns / NS_PER_US));
    write_command(&entry->reply, slow);
    reply_string(&entry->reply, peer.text);

    bool has_room = buffer_reserve(&entry->reply, CONNECTION_NAME_BYTES_MAX + RESP_FRAMING_BYTES_MAX);
    if (!has_room) {
        buffer_free(&entry->reply);
        free(entry);
        return;
    }
    pthread_mutex_lock(&log->lock);
    reply_bulk(&entry->reply, buffer_bytes(&slow->connection->name));
    note_event(log, LATENCY_OF_COMMAND, unix_ms, ns);
    entry->id = log->next_id++;
    TAILQ_INSERT_HEAD(&log->entries, entry, link);
    log->count++;
    trim(log, pipeline->settings->slow_log_length);
    pthread_mutex_unlock(&log->lock);
}

OFF_PATH void slow_log_note_event(struct pipeline *pipeline, enum latency_event event, uint64_t ns)
{
    int64_t unix_ms = pipeline->outside.time->unix_ms(pipeline->outside.time);
    pthread_mutex_lock(&pipeline->slow_log.lock);
    note_event(&pipeline->slow_log, event, unix_ms, ns);
    pthread_mutex_unlock(&pipeline->slow_log.lock);
}

void slow_log_trim(struct slow_log *log, size_t count)
{
    pthread_mutex_lock(&log->lock);
    trim(log, count);
    pthread_mutex_unlock(&log->lock);
}

size_t slow_log_count(struct slow_log *log)
{
    pthread_mutex_lock(&log->lock);
    size_t count = log->count;
    pthread_mutex_unlock(&log->lock);
    return count;
}

void slow_log_write(struct slow_log *log, size_t count, struct buffer *reply)
{
    enum { FIELDS = 6 };
    pthread_mutex_lock(&log->lock);
    count = MIN(count, log->count);
    reply_array(reply, count);
    for (const struct slow_entry *entry = TAILQ_FIRST(&log->entries); count--;
         entry = TAILQ_NEXT(entry, link)) {
        reply_array(reply, FIELDS);
        reply_integer(reply, (int64_t)entry->id);
        buffer_append(reply, buffer_bytes(&entry->reply));
    }
    pthread_mutex_unlock(&log->lock);
}

void slow_log_write_events(struct slow_log *log, struct buffer *reply)
{
    pthread_mutex_lock(&log->lock);
    size_t count = 0;
    for (size_t i = 0; i < LATENCY_EVENT_COUNT; i++)
        count += log->events[i].unix_ms != 0;
    reply_array(reply, count);
    for (size_t i = 0; i < LATENCY_EVENT_COUNT; i++) {
        if (!log->events[i].unix_ms)
            continue;
        reply_array(reply, 4);
        reply_string(reply, EVENT_NAMES[i]);
        reply_integer(reply, log->events[i].unix_ms / 1000);
        reply_integer(reply, (int64_t)(log->events[i].latest_ns / NS_PER_MS));
        reply_integer(reply, (int64_t)(log->events[i].longest_ns / NS_PER_MS));
    }
    pthread_mutex_unlock(&log->lock);
}

unsigned slow_log_reset_events(struct slow_log *log, struct bytes names)
{
    unsigned count = 0;
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < LATENCY_EVENT_COUNT; i++) {
        bool is_named = names.length == 0;
        for (struct bytes rest = names, name; resp_arguments_next(&rest, &name);)
            is_named |= resp_argument_is(name, EVENT_NAMES[i]);
        count += is_named && log->events[i].unix_ms;
        if (is_named)
            memset(&log->events[i], 0, sizeof log->events[i]);
    }
    pthread_mutex_unlock(&log->lock);
    return count;
}
