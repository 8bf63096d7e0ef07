/* Serves BACKUP requests (baton/wire.h). The client pulls one piece at a time, so a slow one holds only some
 * open files, and one that vanishes not even those for long. Only main's thread. */
#pragma once

#include "signals/io_job.h"
#include "signals/request.h"

struct durable;

enum { BACKUPS_MAX = 4 };

enum backup_state { BACKUP_UNUSED, BACKUP_AWAITING_EPOCH, BACKUP_READING, BACKUP_IDLE };

struct backup_session {
    enum backup_state state;
    uint64_t id;
    uint64_t offset; /* how much of the file has been sent */
    uint64_t epoch;  /* it must hold all up to this one */
    uint64_t idle_since_ns;
    struct request request;
    struct io_job *job;
};

struct backups {
    struct backup_session sessions[BACKUPS_MAX];
    uint64_t last_id;
};

void backups_on_request(struct durable *durable, const struct request *request);
void backups_on_job_done(struct durable *durable, struct io_job *job);
/* Does what is due, and returns when to be called again at the latest. */
uint64_t backups_advance(struct durable *durable);
