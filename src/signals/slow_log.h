/* SLOWLOG's entries, and LATENCY's events. Any thread: each call takes the lock. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "commands/command.h"

struct connection;
struct pipeline;

enum latency_event { LATENCY_OF_COMMAND, LATENCY_OF_DISK_SYNC, LATENCY_EVENT_COUNT };

struct slow_log {
    pthread_mutex_t lock;                         /* it also guards each connection's name */
    TAILQ_HEAD(slow_entries, slow_entry) entries; /* the newest first */
    size_t count;
    uint64_t next_id;
    struct {
        int64_t unix_ms; /* of the latest; 0 if there was none */
        uint64_t latest_ns, longest_ns;
    } events[LATENCY_EVENT_COUNT];
};

void slow_log_init(struct slow_log *log);
void slow_log_destroy(struct slow_log *log);

/* A command as its runner still knows it. */
struct slow_command {
    const struct connection *connection;
    const struct command *command;
    const struct bytes *key; /* NULL, or an argument that comes before the others */
    struct bytes arguments;  /* in RESP */
};

/* For what has taken SlowLogThreshold or more. */
void slow_log_add(struct pipeline *pipeline, const struct slow_command *slow, uint64_t ns);
void slow_log_note_event(struct pipeline *pipeline, enum latency_event event, uint64_t ns);

/* Keeps the newest `count`. */
void slow_log_trim(struct slow_log *log, size_t count);
size_t slow_log_count(struct slow_log *log);
void slow_log_write(struct slow_log *log, size_t count, struct buffer *reply);

void slow_log_write_events(struct slow_log *log, struct buffer *reply);
/* Those that `names` has, or all if that is empty. Returns how many there were. */
unsigned slow_log_reset_events(struct slow_log *log, struct bytes names);
