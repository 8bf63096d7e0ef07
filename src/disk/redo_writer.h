/* Appends epochs to the segments that a manifest names. One thread at a time.
 *
 * After any failure, nobody knows what the files hold: the node must stop, and let recovery find out. */
#pragma once

#include "disk/manifest.h"

struct redo_writer {
    struct disk *disk;
    const struct manifest *manifest;
    struct frame_chain head;
    uint64_t epoch;  /* the last one appended */
    int64_t unix_ms; /* when that was closed */
    uint64_t synced;
    uint64_t run;
    struct disk_file segment; /* the one last written */
    uint64_t segment_file;
    uint64_t written_files; /* segments with a lower number have been written from end to end */
    uint64_t written_to;    /* and so has all before this position, if only with zeros */
};

void redo_writer_init(struct redo_writer *writer, struct disk *disk, const struct manifest *manifest,
                      struct frame_chain head, uint64_t epoch, int64_t unix_ms, uint64_t run);
/* The epoch's records are the parts, end to end. The caller has made sure of the room. */
bool redo_writer_append(struct redo_writer *writer, uint64_t epoch, int64_t unix_ms,
                        const struct bytes *parts, size_t count, struct failure *failure);
bool redo_writer_sync(struct redo_writer *writer, struct failure *failure);
/* Leaves a *sync marker* at the head: a frame that says that the last epoch is synced, so that damage to that
 * one can't pass for a torn tail. It takes no room: the next epoch overwrites it. */
bool redo_writer_mark_synced(struct redo_writer *writer, struct failure *failure);
/* For when the files are lost: what is unsynced is forgotten, and redo goes on from the head. */
void redo_writer_give_up_segment(struct redo_writer *writer);
void redo_writer_close(struct redo_writer *writer);
