/* The keys that clients work on, and what they know of the tables. A few keys are hot, so that clients
 * collide; the cold ones give indexes, checkpoints and scans something to do. */
#pragma once

#include "model/history.h"
#include "world/scenario.h"

/* Whether a table or an index exists. */
struct fact {
    enum fact_state { FACT_FALSE, FACT_TRUE, FACT_IN_DOUBT } state;
    uint64_t since; /* a moment */
};

enum table_index_kind { INDEX_BY_KEY, INDEX_BY_COUNTER, INDEX_KIND_COUNT };
extern const char *const INDEX_NAMES[INDEX_KIND_COUNT];

/* The rows of a table are (group, key, counter, text), with the first two as the primary key. */
enum { COLUMN_GROUP, COLUMN_KEY, COLUMN_COUNTER, COLUMN_TEXT, COLUMN_COUNT };
enum { GROUP_ROWS = 3 };

/* Keys with consecutive numbers in the model. The hot ones come first, and those for collections last. */
struct key_range {
    unsigned first, hot_count, count;
};

struct key {
    struct table *table; /* NULL in `kv` */
    unsigned database;   /* as SELECT names it; native clients see only 0 */
    unsigned number;     /* within its range */
    unsigned tag;        /* if not 0, its name starts with this in braces */
    bool may_expire;     /* other keys get only deadlines that never come */
};

/* It is created once at most, so a row's history never spans a drop. */
struct table {
    char name[8];
    uint32_t id; /* 0 while unknown */
    bool is_partitioned_by_group;
    bool was_created;
    struct fact exists, has_index[INDEX_KIND_COUNT];
    uint64_t seen_dropped_moment; /* when an operation first found it gone, or 0 */
    struct key_range rows;
    unsigned group_count;
};

enum { TABLES_MAX = 4 };

struct dataset {
    struct key keys[KEYS_MAX];
    unsigned key_count;
    /* The first is database 0. They follow each other, and use the same names for their keys. */
    struct key_range databases[SCENARIO_DATABASES_MAX];
    unsigned kv_key_count; /* in all of them */
    struct table tables[TABLES_MAX];
    /* What was acknowledged before this moment must survive a crash, even with Durability=epoch. */
    uint64_t synced_moment;
    const struct entry *latest_atomic_write; /* of more than one key; may be NULL */
};

extern struct dataset dataset;

void dataset_init(void);
unsigned dataset_pick_key(const struct key_range *range);
/* Mostly the one that SELECT has this number for, if there is one. */
const struct key_range *dataset_pick_database(unsigned selected);
/* A database's keys for one of the scenario's kinds. */
struct key_range dataset_collections(const struct key_range *database, enum cell_kind kind);
/* Of database 0 or of a table. */
unsigned dataset_pick_native_key(void);
/* NULL if there is none. */
struct table *dataset_pick_table(void);

struct step *dataset_read_step(enum verb verb, unsigned key);
struct step *dataset_range_step(enum verb verb, unsigned first, unsigned count);
/* These have new values, and the second has as many random keys as its verb takes. */
struct step *dataset_draw_step(enum verb verb, unsigned key);
struct step *dataset_draw_command(enum verb verb, const struct key_range *range);
struct step *dataset_draw_swap(const struct key_range *one);
/* For an entry that has just been sent, so that onlookers turn to its keys. */
void dataset_note_atomic(const struct entry *entry);

void fact_set(struct fact *fact, enum fact_state state);
/* Fails the run if the fact has been the opposite all the time since that moment. */
void fact_expect(const struct fact *fact, bool is_true, uint64_t since, const char *name);
