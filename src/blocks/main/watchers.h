/* Serves WATCH requests (baton/wire_watch.h). Each request carries its place, so a session only saves reading
 * again, keeps its redo from a checkpoint, and remembers a table that is dropped. Only main's thread.
 *
 *   IDLE  --- a request --->  WAITING  <--- io's job --->  READING  --- changes, or its time is up --->  IDLE
 */
#pragma once

#include "signals/io_job.h"
#include "signals/request.h"
#include "tables/table_format.h"

struct durable;

enum watch_state { WATCH_UNUSED, WATCH_IDLE, WATCH_WAITING, WATCH_READING };

struct watch_session {
    enum watch_state state;
    uint64_t id;
    struct io_job *job;
    baton_place place; /* the feed's, which is io's while it reads */
    uint64_t needed_from;

    struct schema *schema; /* a copy */
    struct table_format *format;
    bool is_dropped;

    uint64_t awaited_epoch; /* no read begins before this one is on disk */
    uint64_t seen_epoch;    /* was on disk when the last read began */
    uint64_t read_at_ns;    /* when that was */
    bool is_caught_up;

    struct request request;
    uint32_t known_id;
    bool has_read; /* for this request */
    uint64_t answer_at_ns;
    uint64_t idle_since_ns;
};

struct watchers {
    struct watch_session sessions[BATON_WATCHES_MAX];
    size_t count;
    uint64_t last_id;
};

void watchers_on_request(struct durable *durable, const struct request *request);
void watchers_on_job_done(struct durable *durable, struct io_job *job);
/* After each change to the dictionary. */
void watchers_follow_tables(struct durable *durable);
/* Does what is due, and returns when to be called again at the latest. */
uint64_t watchers_advance(struct durable *durable);
/* Leaves the jobs to their list. */
void watchers_destroy(struct watchers *watchers);
