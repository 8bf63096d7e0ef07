/* The one file that says which others count: the checkpoint, and the redo segments in order. It is only ever
 * replaced whole, by a rename, so it is never torn. One thread at a time.
 *
 * Redo is one stream whose positions never repeat. The segments lie end to end along it:
 *
 *   base     start                     head              end
 *    | redo-3  :   | redo-4     | redo-1 :    | redo-2    |
 *              '---- replayed -----------'---- room ------'
 *
 * Redo is *cut back* to the end of an epoch by storing a manifest that has that end as `synced`, and one more
 * in `cuts`. Every frame says how many cuts came before it, so those left past the cut no longer count. */
#pragma once

#include "base/random.h"
#include "disk/catalog.h"
#include "disk/frame.h"

#define MANIFEST_NAME "manifest"
/* See rejoin.h. No manifest names it, and only a start removes it. */
#define MANIFEST_COPY_NAME "copy.new"

enum { MANIFEST_SEGMENTS_MAX = 1024, MANIFEST_TERMS_MAX = 256 };

struct manifest_segment {
    uint64_t file;
    uint64_t size;
};

/* A term is one primary's time at the head of a node group. */
struct manifest_term {
    uint64_t term;
    uint64_t first_epoch;
};

struct manifest {
    uint64_t next_file;       /* files are numbered from 1, and no number is used twice */
    uint64_t checkpoint_file; /* 0 before the first checkpoint */
    uint64_t checkpoint_id;   /* of its stream */
    uint64_t checkpoint_bytes;
    uint64_t epoch;  /* the last one that was on disk when this was written */
    uint64_t synced; /* and where it ended */
    struct frame_chain start;
    uint64_t base;
    uint64_t segment_count;

    /* Format 1 lacks these, and they are read as 0. */
    uint64_t disk_id;    /* random and not 0; a restore makes a new one */
    uint64_t cluster_id; /* 0 for none */
    int64_t unix_ms;     /* when `epoch` was closed */
    uint64_t cuts;
    uint64_t term_count;
    uint64_t checkpoint_epoch; /* the checkpoint holds no change of a later one */

    struct manifest_segment segments[MANIFEST_SEGMENTS_MAX];
    struct manifest_term terms[MANIFEST_TERMS_MAX]; /* oldest first */
};

struct manifest_name {
    char text[32];
};

struct manifest_name manifest_segment_name(uint64_t file);
struct manifest_name manifest_checkpoint_name(uint64_t file);
bool manifest_is_checkpoint_name(const char *name);
bool manifest_owns_name(const char *name);

/* Where a position of redo lies. Past the last segment, `segment` is their count and `offset` is 0. */
struct manifest_place {
    size_t segment;
    uint64_t offset;
};

struct manifest_place manifest_locate(const struct manifest *manifest, uint64_t position);
uint64_t manifest_end(const struct manifest *manifest);
/* 0 before the first term. */
uint64_t manifest_term_of(const struct manifest *manifest, uint64_t epoch);
bool manifest_terms_are_sound(const struct manifest_term *terms, size_t count);
uint64_t manifest_new_disk_id(struct random *random);

/* Whether a node has left anything here that could hold data. */
bool manifest_find_data(struct disk *disk, bool *found, struct failure *failure);
/* `catalog` is the checkpoint's, and `format` the file's. */
bool manifest_load(struct disk *disk, struct manifest *manifest, struct catalog *catalog, unsigned *format,
                   struct failure *failure);
/* If the disk runs out, the old manifest stands. */
bool manifest_store(struct disk *disk, const struct manifest *manifest, const struct catalog *catalog,
                    struct failure *failure);
/* Removes the files of ours that the manifest doesn't name. */
bool manifest_sweep(struct disk *disk, const struct manifest *manifest, struct failure *failure);
