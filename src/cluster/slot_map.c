#include "cluster/slot_map.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_build.h"
#include "base/memory.h"

void slot_map_init(struct slot_map *map, uint64_t id, unsigned table_group)
{
    memset(map, 0, sizeof *map);
    map->id = id;
    map->table_group = (uint16_t)table_group;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        map->owners[slot] = NO_GROUP;
}

struct slot_set slot_map_slots_of(const struct slot_map *map, unsigned group)
{
    struct slot_set slots = {0};
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        slot_set_put(&slots, slot, map->owners[slot] == group);
    return slots;
}

static void set_owner(struct slot_map *map, unsigned slot, unsigned group, uint32_t since)
{
    map->owners[slot] = (uint16_t)group;
    map->since[slot] = since;
}

void slot_map_assign(struct slot_map *map, const struct slot_set *slots, unsigned group)
{
    map->version++;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        if (slot_set_has(slots, slot))
            set_owner(map, slot, group, map->version);
}

bool slot_map_reconcile(struct slot_map *map, struct owned_slots *owned)
{
    uint32_t logged_version = owned->version;
    bool has_changed = map->version < logged_version;
    map->version = MAX(map->version, logged_version);
    owned->map_id = map->id;
    owned->table_group = map->table_group;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        bool is_given = map->owners[slot] == owned->group;
        if (is_given == slot_set_has(&owned->set, slot))
            continue;
        if (map->since[slot] >= logged_version) {
            slot_set_put(&owned->set, slot, is_given);
            if (map->since[slot] > map->mended_version)
                owned->version = MAX(owned->version, map->since[slot]);
        } else {
            set_owner(map, slot, is_given ? NO_GROUP : owned->group, is_given ? 0 : logged_version);
            has_changed = true;
        }
    }
    if (has_changed)
        map->mended_version = MAX(map->mended_version, logged_version);
    return has_changed;
}

static json_t *ranges_json(const struct slot_map *map)
{
    json_t *ranges = json_array();
    for (unsigned first = 0, end; first < SLOT_COUNT; first = end) {
        for (end = first + 1; end < SLOT_COUNT && map->owners[end] == map->owners[first] &&
                              map->since[end] == map->since[first];)
            end++;
        if (map->owners[first] != NO_GROUP)
            ranges =
                json_with_item(ranges, json_pack("{si si si sI}", "first", first, "last", end - 1, "group",
                                                 map->owners[first], "since", (json_int_t)map->since[first]));
    }
    return ranges;
}

static json_t *move_json(const struct slot_move *move)
{
    return json_pack("{si si sI so}", "from", move->from, "to", move->to, "term", (json_int_t)move->term,
                     "slots", json_of_slots(&move->slots));
}

char *slot_map_encode(const struct slot_map *map)
{
    json_t *json = json_pack("{so sI sI si so so}", "id", json_sprintf("%016" PRIx64, map->id), "version",
                             (json_int_t)map->version, "mended_version", (json_int_t)map->mended_version,
                             "table_group", map->table_group, "ranges", ranges_json(map), "move",
                             map->has_move ? move_json(&map->move) : json_null());
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        memory_give_up(sizeof *map);
    return text;
}

static bool is_group(json_int_t number)
{
    return number >= 0 && number < GROUP_COUNT_MAX;
}

static bool decode_range(struct slot_map *map, json_t *range)
{
    json_int_t first, last, group, since;
    if (json_unpack(range, "{sI sI sI sI}", "first", &first, "last", &last, "group", &group, "since",
                    &since) ||
        first < 0 || last >= SLOT_COUNT || !is_group(group) || since <= 0 || since > map->version)
        return false;
    for (; first <= last; first++) {
        if (map->owners[first] != NO_GROUP)
            return false;
        set_owner(map, (unsigned)first, (unsigned)group, (uint32_t)since);
    }
    return true;
}

static bool decode_move(struct slot_map *map, json_t *move)
{
    json_int_t from, to, term;
    const char *slots;
    map->has_move = !json_is_null(move);
    if (!map->has_move)
        return true;
    if (json_unpack(move, "{sI sI sI ss}", "from", &from, "to", &to, "term", &term, "slots", &slots))
        return false;
    map->move = (struct slot_move){(uint16_t)from, (uint16_t)to, .term = (uint64_t)term};
    return is_group(from) && is_group(to) && slot_set_parse(&map->move.slots, slots);
}

bool slot_map_decode(struct slot_map *map, struct bytes json)
{
    json_t *root = json_loadb((const char *)json.data, json.length, 0, NULL), *ranges = NULL, *move = NULL;
    json_int_t version = 0, mended_version = 0, table_group = 0;
    const char *id = "";
    bool is_sound =
        json_unpack(root, "{ss sI sI sI so so}", "id", &id, "version", &version, "mended_version",
                    &mended_version, "table_group", &table_group, "ranges", &ranges, "move", &move) == 0;
    slot_map_init(map, strtoull(id, NULL, 16), (unsigned)table_group);
    map->version = (uint32_t)version;
    map->mended_version = (uint32_t)mended_version;
    is_sound = is_sound && map->id && map->version == version && map->mended_version <= version &&
               is_group(table_group) && json_is_array(ranges) && decode_move(map, move);
    for (size_t i = 0; is_sound && i < json_array_size(ranges); i++)
        is_sound = decode_range(map, json_array_get(ranges, i));
    json_decref(root);
    return is_sound;
}
