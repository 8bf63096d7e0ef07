#include "bad_moments.h"

#include "blocks/durable/durable.h"
#include "blocks/durable/redo.h"
#include "blocks/ldm/ldm.h"

void bad_moments_watch(struct bad_moments *moments, const struct pipeline *pipeline)
{
    const struct shape *shape = pipeline->shape;
    uint64_t closed = atomic_load(&pipeline->epoch) - 1;
    for (unsigned i = 0; pipeline->durable && i < shape->counts[BLOCK_LDM]; i++) {
        const struct ldm *ldm = ldm_of(shape->blocks[BLOCK_LDM][i]);
        if (ldm->branches && ldm->redo->epochs[closed & 1].pins)
            moments->straddled_epoch = closed;
    }
}

bool bad_moments_is_now(struct bad_moments *moments, const struct pipeline *pipeline)
{
    const struct storage *storage = pipeline->durable->room.storage;
    if (!storage)
        return false;
    bool has_new_checkpoint =
        moments->has_seen_checkpoint && moments->checkpoint_file != storage->manifest.checkpoint_file;
    moments->has_seen_checkpoint = true;
    moments->checkpoint_file = storage->manifest.checkpoint_file;
    return has_new_checkpoint ||
           (moments->straddled_epoch && storage->redo.epoch == moments->straddled_epoch + 1);
}
