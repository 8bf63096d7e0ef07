/* A node's data directory, from recovery to the stop: redo and its room, and checkpoints. One thread at a
 * time.
 *
 *   storage_open, replay (replay.h), storage_resume, then any of the rest.
 *
 * STORAGE_FULL leaves everything as it was. After STORAGE_BROKEN, or false, only storage_close() may be
 * called.
 *
 * Somebody may remove files under a running node. Its rows are still in memory, so that is mended by a
 * checkpoint:
 *
 *   WHOLE  --- a file is missed --->  LOST  --- storage_start_over --->  REWRITING  --- commit --->  WHOLE
 *
 * While they are LOST, all that would change the manifest gives STORAGE_FULL. While REWRITING, the manifest
 * changes only in memory, so that no start can take a part of the data for all of it. */
#pragma once

#include "base/random.h"
#include "disk/kept_redo.h"
#include "disk/known_files.h"
#include "disk/redo_writer.h"
#include "disk/replay.h"
#include "disk/survey.h"

enum storage_outcome { STORAGE_DONE, STORAGE_FULL, STORAGE_BROKEN };

/* Whether redo may grow past `redo_bytes_max`. */
enum storage_bound { STORAGE_BOUNDED, STORAGE_UNBOUNDED };

enum storage_files { STORAGE_WHOLE, STORAGE_LOST, STORAGE_REWRITING };

struct storage_checkpoint {
    struct stream_writer writer;
    struct catalog catalog;
    struct frame_chain redo_start;
    uint64_t first_epoch; /* no earlier one lies after `redo_start` */
    uint64_t last_epoch;  /* of those that it may have seen; its owner sets this before the commit */
    uint64_t file;        /* 0 while none is being written */
};

struct storage {
    struct disk *disk;
    uint64_t redo_bytes_max; /* may be changed at any time */
    struct random random;
    struct survey found;
    struct manifest manifest;
    struct catalog catalog; /* the checkpoint's */
    struct redo_writer redo;
    struct storage_checkpoint checkpoint;
    uint64_t snapshot_end; /* a snapshot may have redo open up to here, so that is never overwritten */

    /* For epoch_reader.h. */
    struct kept_redo kept;
    struct frame_reader epoch_frames;
    uint64_t oldest_epoch; /* redo has all from this one on; 0 until this run's first checkpoint */

    enum storage_files files;
    struct known_files known_files;
    struct failure loss; /* which file was missed */
};

/* What the disk holds, in bytes. */
struct storage_space {
    uint64_t redo_start; /* three positions: see manifest.h */
    uint64_t redo_head;
    uint64_t redo_end;
    uint64_t redo_files;
    uint64_t checkpoint; /* the valid one */
    uint64_t unfinished; /* the one being written */
};

/* Surveys the directory, or starts an empty one. `seed` must differ from every earlier start's. NULL if it
 * fails. */
struct storage *storage_open(struct disk *disk, uint64_t redo_bytes_max, uint64_t seed,
                             struct failure *failure);
struct replay *storage_replay(struct storage *storage, struct failure *failure);
/* Makes what was replayed durable, clears away what a crash left, and upgrades a directory of an older
 * format. Only the upgrade needs space: that of one manifest. */
bool storage_resume(struct storage *storage, struct failure *failure);
void storage_close(struct storage *storage);
/* Ends the process, after STORAGE_BROKEN or a failed write of redo. A failed sync is never tried again: the
 * kernel may have dropped the bytes, and would report success the next time. */
_Noreturn void storage_stop_node(const struct failure *cause);

/* Appends an epoch and syncs it. Into a segment that is gone it goes unwritten, and the files are LOST. */
bool storage_write_epoch(struct storage *storage, uint64_t epoch, int64_t unix_ms, const struct bytes *parts,
                         size_t count, struct failure *failure);
/* The same without the sync, for one that another follows at once. */
bool storage_append_epoch(struct storage *storage, uint64_t epoch, int64_t unix_ms, const struct bytes *parts,
                          size_t count, struct failure *failure);
bool storage_mark_synced(struct storage *storage, struct failure *failure);

/* Before any epoch of a new term is written. Those that were written must keep their terms. */
enum storage_outcome storage_set_terms(struct storage *storage, uint64_t cluster_id,
                                       const struct manifest_term *terms, size_t count,
                                       struct failure *failure);

/* Brings `files` up to date. */
void storage_inspect(struct storage *storage);
/* For those who would read the files. False, with the reason, unless they are WHOLE. */
bool storage_is_whole(const struct storage *storage, struct failure *failure);
/* For LOST files, when no checkpoint runs: begins a new log at the head, with `room` bytes. */
enum storage_outcome storage_start_over(struct storage *storage, uint64_t room, struct failure *failure);

struct storage_space storage_space(const struct storage *storage);
/* Adds segments until redo has `room` bytes after its head, or has reached its bound. What passes the bound
 * is given back at a later checkpoint. */
enum storage_outcome storage_grow(struct storage *storage, uint64_t room, enum storage_bound bound,
                                  struct failure *failure);

/* Replay will start at the present head, so every row must be read after this call. */
enum storage_outcome storage_checkpoint_begin(struct storage *storage, struct failure *failure);
/* `synced` is a position that the head had reached before the rows of any later call were read. */
enum storage_outcome storage_checkpoint_write(struct storage *storage, struct bytes records, uint64_t synced,
                                              struct failure *failure);
/* Every change that the checkpoint saw must be in synced redo by now. The old checkpoint and its redo are
 * released. */
enum storage_outcome storage_checkpoint_commit(struct storage *storage, struct failure *failure);
/* STORAGE_FULL from the three above has done this already. */
void storage_checkpoint_abandon(struct storage *storage);

/* A replay of all that is synced now, which later writes and checkpoints don't disturb. NULL if it fails,
 * which does the storage no harm. */
struct replay *storage_snapshot(struct storage *storage, struct failure *failure);
