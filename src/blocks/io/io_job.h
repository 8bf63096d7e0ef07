/* What main asks of the io block. A job belongs to io from the signal that brings it until the one that takes
 * it back. */
#pragma once

#include <sys/queue.h>

#include "disk/backup.h"
#include "disk/storage.h"

enum io_task {
    IO_WRITE_EPOCH,       /* `epoch`, `unix_ms`, `parts` */
    IO_VOUCH,             /* see redo_writer_mark_synced() */
    IO_ASSESS,            /* see room_assess() */
    IO_OPEN,              /* gives `survey` */
    IO_REPLAY,            /* gives `bytes`, `progress`, `is_last` */
    IO_RESUME,            /* */
    IO_CHECKPOINT_BEGIN,  /* */
    IO_CHECKPOINT_WRITE,  /* `bytes` */
    IO_CHECKPOINT_COMMIT, /* gives `size` */
    IO_BACKUP_READ,       /* opens `backup` if that is NULL; gives `bytes`, `progress`, `is_last` */
};

/* The records that one block logged in one epoch. */
struct redo_part {
    STAILQ_ENTRY(redo_part) in_epoch;
    struct buffer records;
    size_t claimed_bytes; /* of the room, to be released once the epoch is written */
};

STAILQ_HEAD(redo_parts, redo_part);

struct io_job {
    enum io_task task;
    STAILQ_ENTRY(io_job) in_queue; /* of whichever block has it */
    LIST_ENTRY(io_job) in_all;     /* main's alone */

    uint64_t epoch;
    int64_t unix_ms; /* when it was closed */
    struct redo_parts parts;
    struct buffer bytes;
    const struct survey *survey;
    struct backup *backup;
    uint64_t size;
    double progress;
    bool is_last;
    unsigned readers; /* ldms that have yet to load it */

    /* A full disk ends a checkpoint; any failure ends a start or a backup. Every other failure stops the
     * node. */
    bool has_failed;
    struct failure failure;
};

STAILQ_HEAD(io_jobs, io_job);
