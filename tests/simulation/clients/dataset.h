/* The keys that clients work on, and what they know of the tables. A few groups are hot, so that clients
 * collide; the cold ones give indexes, checkpoints and scans something to do. */
#pragma once

#include "model/history.h"

/* Whether a table or an index exists. */
struct fact {
    enum fact_state { FACT_FALSE, FACT_TRUE, FACT_IN_DOUBT } state;
    uint64_t since; /* a moment */
};

enum table_index_kind { INDEX_BY_KEY, INDEX_BY_COUNTER, INDEX_KIND_COUNT };
extern const char *const INDEX_NAMES[INDEX_KIND_COUNT];

/* The rows of a table are (group, key, counter, text), with the first two as the primary key. */
enum { COLUMN_GROUP, COLUMN_KEY, COLUMN_COUNTER, COLUMN_TEXT, COLUMN_COUNT };

/* It is created once at most, so a group's history never spans a drop. */
struct table {
    char name[8];
    uint32_t id; /* 0 while unknown */
    bool is_partitioned_by_group;
    bool was_created;
    struct fact exists, has_index[INDEX_KIND_COUNT];
    struct group *groups;
    unsigned group_count;
};

enum { TABLES_MAX = 4 };

struct dataset {
    struct group *groups; /* of `kv` */
    unsigned group_count;
    struct table tables[TABLES_MAX];
    /* What was acknowledged before this moment must survive a crash, even with Durability=epoch. */
    uint64_t synced_moment;
};

extern struct dataset dataset;

void dataset_init(void);
/* NULL if there is none, or if the chosen one has so much in flight that more would be hard to check. */
struct group *dataset_pick_kv_group(void);
struct group *dataset_pick_any_group(void);
struct table *dataset_pick_table(void);
bool dataset_has_room(const struct group *group);

/* With random keys and new values. */
struct step *dataset_draw_step(const struct group *group, enum verb verb);
struct step *dataset_read_step(enum verb verb, unsigned key);
/* Adds what a scan that was called at that moment has found out about one key. */
void dataset_note_scanned(struct group *group, struct step *step, uint64_t moment, int64_t called_ms);

void fact_set(struct fact *fact, enum fact_state state);
/* Fails the run if the fact has been the opposite all the time since that moment. */
void fact_expect(const struct fact *fact, bool is_true, uint64_t since, const char *name);
