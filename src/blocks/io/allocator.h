/* io's side of disk/redo_space.h: it watches the disk, and allocates redo ahead of the claims. It keeps space
 * free for the next checkpoints too, since only a checkpoint gives any back. Only io's thread. */
#pragma once

#include "disk/storage.h"
#include "signals/pipeline.h"

struct allocator {
    struct pipeline *pipeline;
    struct redo_space *space;
    struct storage *storage;
    uint64_t assessed_at; /* the head of redo at the last look at the disk */
    int64_t spare_bytes;  /* what the disk had left then, beyond what redo and checkpoints need */
};

/* Brings `allocated` and `used` up to date. */
void allocator_publish(struct allocator *allocator);
/* Tells the storage how much released redo to keep for those that read it. */
void allocator_limit_kept_redo(struct allocator *allocator);
/* Looks at the disk, and allocates ahead for epochs of that size. */
void allocator_assess(struct allocator *allocator, size_t epoch_bytes);
bool allocator_needs_assessing(const struct allocator *allocator, size_t epoch_bytes);
/* Makes sure that these epochs can be written now, past RedoLogSize if it must. False if the disk is full. */
bool allocator_make_room(struct allocator *allocator, uint64_t record_bytes, uint64_t epoch_count);

/* Allocates for the largest pending claims, or notes that they are refused. A refusal stands until
 * allocator_forget_refusals(). */
void allocator_serve_claims(struct allocator *allocator);
void allocator_forget_refusals(struct allocator *allocator);
