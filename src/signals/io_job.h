/* What main, log and rep ask of the io block. A job belongs to io from the signal that brings it until the
 * one that takes it back. */
#pragma once

#include <sys/queue.h>

#include "cluster/feed.h"
#include "cluster/history.h"
#include "cluster/slot_feed.h"
#include "disk/backup.h"
#include "disk/change_feed.h"
#include "disk/redo.h"
#include "disk/storage.h"

/* The comments name the fields of the job that a task reads, and those in which it gives its result. */
enum io_task {
    IO_WRITE_EPOCH,       /* `epoch`, `unix_ms`, `parts` */
    IO_MARK_SYNCED,       /* see redo_writer_mark_synced() */
    IO_ASSESS,            /* see allocator_assess() */
    IO_ALLOCATE,          /* for the claims that are pending */
    IO_OPEN,              /* gives `survey` */
    IO_REPLAY,            /* gives `bytes`, `progress`, `is_last` */
    IO_RESUME,            /* see storage_resume() */
    IO_CHECKPOINT_BEGIN,  /* gives `epoch`: the last in the redo before its start */
    IO_CHECKPOINT_WRITE,  /* `bytes`, `synced` */
    IO_CHECKPOINT_COMMIT, /* `epoch`; gives `size` */
    IO_BACKUP_READ,       /* opens `backup` if that is NULL; gives `bytes`, `progress`, `is_last` */
    IO_CHANGES_READ,      /* `feed`; gives `bytes`, `status` */

    /* rep's. */
    IO_STORE_TERMS,    /* `cluster`, `history` */
    IO_WRITE_RECEIVED, /* `bytes`, `received`; gives `position`, `catalog` */
    IO_WRITE_COPY,     /* `bytes`, `epoch`, `unix_ms`, `is_last` */
    IO_DROP_COPY,      /* removes an unfinished copy */
    IO_FEED_EPOCHS,    /* `feed_to_node`; gives `bytes`, `status` */
    IO_FEED_COPY,      /* likewise */
    IO_FEED_SLOTS,     /* `slot_feed`; gives `bytes`, `status` */
};

struct received_epoch {
    uint64_t epoch;
    int64_t unix_ms;
    size_t length; /* of its records */
};

struct io_job {
    enum io_task task;
    struct block *owner;           /* whom it goes back to */
    STAILQ_ENTRY(io_job) in_queue; /* of whichever block has it */
    LIST_ENTRY(io_job) in_all;     /* its owner's alone */

    uint64_t epoch;  /* after a read for a client: the last that it may show */
    int64_t unix_ms; /* when it was closed */
    struct redo_parts parts;
    struct buffer bytes;
    const struct survey *survey;
    struct backup *backup;
    struct change_feed *feed;
    int status;
    struct copy_cursor *cursors; /* for the ldm that fills a checkpoint's job: one for each partition */
    uint64_t copied_after;       /* main's: the head of redo when the ldm was given it */
    uint64_t synced;             /* see storage_checkpoint_write() */
    uint64_t size;               /* of the records of the epochs written, or of the checkpoint's file */
    double progress;
    bool is_last;
    unsigned awaited_ldms; /* main's: those that have yet to load or apply it */

    uint64_t position;      /* of the head of redo afterwards */
    struct buffer received; /* a struct received_epoch for each */
    struct catalog catalog;
    struct feed *feed_to_node;
    struct slot_feed *slot_feed;
    uint64_t cluster;
    const struct history *history;

    /* A full disk ends a checkpoint; any failure ends a start, a backup, a watch or a link. Every other
     * failure stops the node. */
    bool has_failed;
    struct failure failure;
};

STAILQ_HEAD(io_jobs, io_job);
