#include "blocks/ldm/schema_change.h"

#include "tables/table_fragment.h"

static void report(struct ldm *ldm, int status, unsigned partition_count)
{
    if (partition_count > 0)
        *(struct schema_changed *)block_post(&ldm->block, ldm->pipeline->lasting.main) =
            (struct schema_changed){SIGNAL_SCHEMA_CHANGED, status, partition_count};
}

void schema_change_begin(struct ldm *ldm, const struct schema_change *change)
{
    if (change->schema)
        table_fragment_define(ldm->partitions[0], change->schema, change->hidden_index);
    else
        table_fragment_drop(ldm->partitions[0], change->table);
    unsigned finished = 0;
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        struct partition *partition = ldm->partitions[i];
        /* A reply that shows the change must wait until it is on disk. */
        write_stamps_set_all(&partition->stamps, MAX(counter_get(&partition->stamps.latest), change->epoch));
        finished += SLIST_EMPTY(&partition->unbuilt);
    }
    report(ldm, BATON_OK, finished);
    ldm->block.has_background = true;
}

bool schema_change_run_slice(struct ldm *ldm)
{
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        if (SLIST_EMPTY(&ldm->partitions[i]->unbuilt))
            continue;
        int status = table_fragment_build(ldm->partitions[i]);
        if (status != TABLE_FRAGMENT_BUILDING)
            report(ldm, status, 1);
        return true;
    }
    return false;
}
