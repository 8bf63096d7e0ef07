/* All that the arbiter holds for a sharded cluster, as it stood at one moment. free() frees it. */
#pragma once

#include "cluster/group_record.h"
#include "cluster/slot_map.h"

struct known_group {
    unsigned number;
    uint64_t revision;
    struct group_record record;
    bool is_linked[GROUP_MEMBERS_MAX]; /* with this node; not the arbiter's to know */
};

struct cluster_records {
    uint64_t latest_revision; /* of any of them */
    uint64_t map_revision;    /* 0 if there is no map */
    struct slot_map map;
    size_t group_count;
    struct known_group groups[]; /* by rising number */
};

/* With no map, and room for that many groups. */
struct cluster_records *cluster_records_create(size_t group_count_max);
void cluster_records_add_group(struct cluster_records *records, unsigned number, uint64_t revision,
                               const struct group_record *record);
/* False if it is malformed. */
bool cluster_records_add_map(struct cluster_records *records, uint64_t revision, struct bytes json);

/* These take NULL, and give it if there is none. */
const struct known_group *cluster_records_group(const struct cluster_records *records, unsigned number);

static inline const struct group_member *known_group_primary(const struct known_group *group)
{
    return group ? group_record_member(&group->record, group->record.primary_disk) : NULL;
}

bool known_group_is_linked(const struct known_group *group);
