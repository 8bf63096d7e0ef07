#include "blocks/ldm/schema_change.h"

#include "base/progress.h"
#include "blocks/ldm/unique_build.h"
#include "tables/table_fragment.h"

static void report(struct ldm *ldm, int status, unsigned partition_count)
{
    if (partition_count > 0)
        *(struct schema_changed *)block_post(&ldm->block, ldm->pipeline->lasting.main) =
            (struct schema_changed){SIGNAL_SCHEMA_CHANGED, status, partition_count};
}

/* Its id, or 0. */
static uint32_t unique_index_to_build(const struct schema *schema)
{
    for (size_t i = 0; i < schema->table.index_count; i++)
        if (schema->indexes[i].flags == (BATON_INDEX_UNIQUE | INDEX_IS_UNBUILT))
            return schema->indexes[i].id;
    return 0;
}

static bool is_building(const struct partition *partition)
{
    return partition->unique_build.index || !SLIST_EMPTY(&partition->unbuilt);
}

void schema_change_begin(struct ldm *ldm, const struct schema_change *change)
{
    if (change->is_of_entries)
        table_fragment_define_entries(ldm->partitions[0], change->schema);
    else if (change->schema)
        table_fragment_define(ldm->partitions[0], change->schema);
    else
        table_fragment_drop(ldm->partitions[0], change->table);
    const struct schema *schema = change->is_of_entries ? NULL : change->schema;
    uint32_t unique_index = schema ? unique_index_to_build(schema) : 0;
    unsigned finished = 0;
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        struct partition *partition = ldm->partitions[i];
        /* A reply that shows the change must wait until it is on disk. */
        write_stamps_set_all(&partition->stamps, MAX(counter_get(&partition->stamps.latest), change->epoch));
        if (schema && unique_index)
            unique_build_begin(ldm, partition, schema->table.id, unique_index);
        finished += !is_building(partition);
    }
    report(ldm, BATON_OK, finished);
    ldm->block.has_background = true;
}

static bool lacks_a_built_index(const struct partition *partition)
{
    const struct table_index *index;
    SLIST_FOREACH (index, &partition->unbuilt, in_unbuilt)
        if (!(index->definition.flags & INDEX_IS_UNBUILT))
            return true;
    return false;
}

void schema_change_follow(struct ldm *ldm)
{
    for (unsigned i = 0; i < ldm->partition_count; i++)
        for (; lacks_a_built_index(ldm->partitions[i]); progress_show())
            table_fragment_build(ldm->partitions[i], true);
    ldm->block.has_background = true;
}

bool schema_change_is_building(const struct ldm *ldm)
{
    for (unsigned i = 0; i < ldm->partition_count; i++)
        if (is_building(ldm->partitions[i]))
            return true;
    return false;
}

bool schema_change_run_slice(struct ldm *ldm)
{
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        struct partition *partition = ldm->partitions[i];
        if (!is_building(partition))
            continue;
        if (membership_follows(ldm->pipeline->membership)) {
            table_fragment_build(partition, true);
            return true;
        }
        int status = partition->unique_build.index ? unique_build_run_slice(ldm, partition)
                                                   : table_fragment_build(partition, false);
        if (status >= BATON_OK)
            report(ldm, status, 1);
        return status != UNIQUE_BUILD_WAITS;
    }
    return false;
}
