/* The arbiter's one record of which group has each slot. It changes only by compare-and-swap. Any thread.
 *
 * Each group's log has its slots too. For a slot, the later of the two counts. So a new primary catches up
 * with the map, and a map that was lost, or has gone back, is made whole by the groups. */
#pragma once

#include "store/slot_ledger.h"

enum { NO_GROUP = UINT16_MAX };

struct slot_move {
    uint16_t from, to;
    uint64_t term; /* the source's */
    struct slot_set slots;
};

struct slot_map {
    uint64_t id;      /* 0 if there is no map */
    uint32_t version; /* it rises whenever a slot gets another owner */
    /* The highest version of a group's log from which this map was repaired, or 0. Up to that version the map
     * may still lack other groups' changes, so a log that takes a slot from it does not raise its own version
     * to one of those. */
    uint32_t mended_version;
    uint16_t table_group;
    bool has_move;
    struct slot_move move;
    uint16_t owners[SLOT_COUNT];
    uint32_t since[SLOT_COUNT]; /* the version that gave it that owner; 0 with NO_GROUP */
};

/* No slot has an owner. */
void slot_map_init(struct slot_map *map, uint64_t id, unsigned table_group);
struct slot_set slot_map_slots_of(const struct slot_map *map, unsigned group);
/* As the next version. */
void slot_map_assign(struct slot_map *map, const struct slot_set *slots, unsigned group);

/* Brings the map and a group's slots into line, where the group has this map's id or none. True if the map
 * had to change. */
bool slot_map_reconcile(struct slot_map *map, struct owned_slots *owned);

/* As JSON, which the caller frees. */
char *slot_map_encode(const struct slot_map *map);
bool slot_map_decode(struct slot_map *map, struct bytes json);
