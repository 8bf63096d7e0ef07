#include "cluster/cluster_records.h"

#include "base/memory.h"

struct cluster_records *cluster_records_create(size_t group_count_max)
{
    struct cluster_records *records =
        memory_need(sizeof *records + group_count_max * sizeof *records->groups);
    slot_map_init(&records->map, 0, NO_GROUP);
    return records;
}

void cluster_records_add_group(struct cluster_records *records, unsigned number, uint64_t revision,
                               const struct group_record *record)
{
    size_t place = records->group_count++;
    for (; place > 0 && records->groups[place - 1].number > number; place--)
        records->groups[place] = records->groups[place - 1];
    records->groups[place] = (struct known_group){number, revision, .record = *record};
    records->latest_revision = MAX(records->latest_revision, revision);
}

bool cluster_records_add_map(struct cluster_records *records, uint64_t revision, struct bytes json)
{
    records->map_revision = revision;
    records->latest_revision = MAX(records->latest_revision, revision);
    return slot_map_decode(&records->map, json);
}

const struct known_group *cluster_records_group(const struct cluster_records *records, unsigned number)
{
    for (size_t i = 0; records && i < records->group_count; i++)
        if (records->groups[i].number == number)
            return &records->groups[i];
    return NULL;
}

bool known_group_is_linked(const struct known_group *group)
{
    return group && memchr(group->is_linked, true, group->record.member_count);
}
