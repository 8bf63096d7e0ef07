#include "bad_moments.h"

#include "blocks/io/io.h"
#include "blocks/ldm/ldm.h"

void bad_moments_watch(struct bad_moments *moments, const struct pipeline *pipeline)
{
    const struct shape *shape = pipeline->shape;
    uint64_t closed = atomic_load(&pipeline->durability.epochs.open) - 1;
    for (unsigned i = 0; pipeline_is_durable(pipeline) && i < shape->counts[BLOCK_LDM]; i++) {
        const struct ldm *ldm = ldm_of(shape->blocks[BLOCK_LDM][i]);
        if (ldm->redo.epoch == closed &&
            (ldm->transactions || ldm->is_lent || ldm->served_ticket + 1 < shape->tickets.last_numbers[i]))
            moments->straddled_epoch = closed;
    }
}

bool bad_moments_has_late_commit(const struct pipeline *pipeline)
{
    const struct shape *shape = pipeline->shape;
    for (unsigned i = 0; pipeline_is_durable(pipeline) && i < shape->counts[BLOCK_LDM]; i++) {
        const struct ldm *ldm = ldm_of(shape->blocks[BLOCK_LDM][i]);
        if (ldm->transactions && ldm->redo.epoch < atomic_load(&pipeline->durability.epochs.open) &&
            ldm->served_ticket + 1 < shape->tickets.last_numbers[i])
            return true;
    }
    return false;
}

bool bad_moments_is_now(struct bad_moments *moments, const struct pipeline *pipeline)
{
    const struct storage *storage = io_of(pipeline->lasting.io)->allocator.storage;
    if (!storage)
        return false;
    bool has_new_checkpoint =
        moments->has_seen_checkpoint && moments->checkpoint_file != storage->manifest.checkpoint_file;
    moments->has_seen_checkpoint = true;
    moments->checkpoint_file = storage->manifest.checkpoint_file;
    return has_new_checkpoint ||
           (moments->straddled_epoch && storage->redo.epoch == moments->straddled_epoch + 1);
}
