/* All that an ldm does for durability: its redo, and its parts in checkpoints and recovery. Only that ldm's
 * thread. */
#pragma once

#include "blocks/durable/copier.h"
#include "blocks/durable/durable_signal.h"
#include "blocks/durable/redo.h"

struct keeper {
    struct redo redo;
    struct copier copier;
};

/* NULL with Durability=none, which keeper_destroy(), keeper_redo() and keeper_background() take. */
struct keeper *keeper_create(struct pipeline *pipeline, struct block *ldm);
/* Hands main what is unfinished. The blocks must have settled, and every thread but io's must stand still. */
void keeper_destroy(struct keeper *keeper);

static inline struct redo *keeper_redo(struct keeper *keeper)
{
    return keeper ? &keeper->redo : NULL;
}

/* For the DURABILITY_SIGNALS that go to an ldm. */
void keeper_execute(struct keeper *keeper, const struct signal *any);

/* One slice. False if there was nothing to do. */
static inline bool keeper_background(struct keeper *keeper)
{
    return keeper && copier_copy_some(&keeper->copier);
}
