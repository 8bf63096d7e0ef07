#include "compactor.h"

#include "blocks/ldm/ldm.h"
#include "world.h"

enum { SLICES_MAX = 8 };

static bool is_paused;

void compactor_set_paused(bool pauses)
{
    is_paused = pauses;
}

/* As in upkeep.c, an index finishes its resizing first. */
static void compact(struct partition *partition)
{
    size_t moved_bytes_before = partition->arena.moved_bytes;
    if (!partition->compaction.is_under_way)
        partition->compaction = (struct compaction){.is_under_way = true};
    uint64_t left = world_between(1, SLICES_MAX);
    while (left > 0 && (partition_tidy(partition) || compaction_run_slice(partition)))
        left--;
    world_count(TALLY_COMPACTED_BYTES, partition->arena.moved_bytes - moved_bytes_before);
}

void compactor_run_slices(const struct worker *worker)
{
    if (is_paused)
        return;
    arena_strand_all_blocks();
    for (size_t i = 0; i < worker->block_count; i++) {
        struct ldm *ldm = worker->blocks[i]->class->type == BLOCK_LDM ? ldm_of(worker->blocks[i]) : NULL;
        if (ldm && !ldm->is_lent && block_has_input(&ldm->block) && !pipeline_is_loading(ldm->pipeline)) {
            compact(ldm->partitions[world_below(ldm->partition_count)]);
            upkeep_after_turn(ldm);
        }
    }
}
