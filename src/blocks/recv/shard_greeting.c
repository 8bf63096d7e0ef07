#include "blocks/recv/shard_greeting.h"

#include <stdlib.h>

#include "base/json_build.h"

static bool is_primary(const struct pipeline *pipeline)
{
    return !membership_follows(pipeline->membership) || atomic_load(&pipeline->membership->is_taking_over);
}

/* The records lag behind a change of primary, so they may name a node that no longer is one, or not yet name
 * one that is. */
bool shard_greeting_has_tables(const struct pipeline *pipeline, struct node_address *primary)
{
    struct sharding *sharding = pipeline->sharding;
    *primary = (struct node_address){""};
    bool is_named = sharding_find_primary(sharding, SLOT_OF_TABLES, primary) &&
                    node_address_equals(primary, &sharding->address);
    bool has_tables = is_primary(pipeline) && (is_named || sharding->gate.has_tables);
    if (has_tables || is_named)
        *primary = has_tables ? sharding->address : (struct node_address){""};
    return has_tables;
}

static json_t *group_json(const struct known_group *group, const struct slot_map *map)
{
    const struct group_member *primary = known_group_primary(group);
    json_t *nodes = json_array();
    for (unsigned i = 0; i < group->record.member_count; i++)
        nodes = json_with_item(nodes, json_string(group->record.members[i].address.text));
    struct slot_set slots = slot_map_slots_of(map, group->number);
    return json_pack("{si ss? so si so sb}", "group", (int)group->number, "primary",
                     primary ? primary->address.text : NULL, "nodes", nodes, "slots",
                     (int)slot_set_count(&slots), "ranges", json_of_slots(&slots), "tables",
                     map->table_group == group->number);
}

char *shard_greeting_describe(const struct pipeline *pipeline)
{
    struct sharding *sharding = pipeline->sharding;
    json_t *groups = json_array();
    pthread_mutex_lock(&sharding->lock);
    const struct cluster_records *records = sharding->records;
    for (size_t i = 0; records && i < records->group_count; i++)
        groups = json_with_item(groups, group_json(&records->groups[i], &records->map));
    bool is_moving = records && records->map.has_move;
    pthread_mutex_unlock(&sharding->lock);

    json_t *json = json_pack("{ss si sb sb so}", "address", sharding->address.text, "group",
                             (int)pipeline->settings->node_group, "is_primary", is_primary(pipeline),
                             "is_moving", is_moving, "groups", groups);
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return text;
}
