/* Every table's schema, and the one block of bytes in which they are kept on disk. Only main's thread. */
#pragma once

#include "tables/schema.h"

struct dictionary {
    uint32_t next_id; /* of tables and indexes */
    size_t count;
    struct schema *schemas[BATON_TABLES_MAX]; /* in the order of their names */
};

/* `chance` picks the first id, so that a client's table from an earlier, lost dictionary matches none. */
void dictionary_init(struct dictionary *dictionary, uint64_t chance);
void dictionary_destroy(struct dictionary *dictionary);

/* Both give NULL if there is none. The id is the one that clients use. */
struct schema *dictionary_named(const struct dictionary *dictionary, struct bytes name);
struct schema *dictionary_with_id(const struct dictionary *dictionary, uint32_t id);

/* Whether partitions keep rows under this id: a table's stored one, or a unique index's. */
bool dictionary_stores(const struct dictionary *dictionary, uint32_t id);

/* The schema that a client sent for a new table, with no ids. NULL if it is not valid. */
struct schema *dictionary_parse_new(struct bytes definition, struct failure *failure);
/* Checks that `schema` may take the place of `old_schema`, which may be NULL, and gives it the ids that it
 * lacks. Returns an enum baton_status. */
int dictionary_admit(struct dictionary *dictionary, const struct schema *old_schema, struct schema *schema,
                     struct failure *failure);

/* Either may be NULL. The dictionary owns the new schema, and no longer the old. */
void dictionary_replace(struct dictionary *dictionary, const struct schema *old_schema,
                        struct schema *new_schema);

void dictionary_save(const struct dictionary *dictionary, struct buffer *out);
/* Into an empty dictionary. */
bool dictionary_load(struct dictionary *dictionary, struct bytes saved, struct failure *failure);
/* For a start: the builds that were under way when the node stopped are lost. */
void dictionary_drop_unbuilt_indexes(struct dictionary *dictionary);
