#include "tables/dictionary.h"

#include "base/progress.h"
#include "store/partition.h"
#include "tables/schema_edit.h"

#include <stdlib.h>
#include <strings.h>

_Static_assert((int)BATON_TABLES_MAX + BATON_UNIQUE_INDEXES_MAX < (int)TABLE_SLOTS,
               "a new table or unique index always finds a free slot");

void dictionary_init(struct dictionary *dictionary, uint64_t chance)
{
    /* The first table takes the first slot, and half of the ids are left in any case. */
    *dictionary =
        (struct dictionary){.next_id = (uint32_t)(chance % (INT32_MAX / TABLE_SLOTS) * TABLE_SLOTS)};
}

void dictionary_destroy(struct dictionary *dictionary)
{
    for (size_t i = 0; i < dictionary->count; i++)
        free(dictionary->schemas[i]);
    dictionary->count = 0;
}

struct schema *dictionary_named(const struct dictionary *dictionary, struct bytes name)
{
    for (size_t i = 0; i < dictionary->count; i++)
        if (schema_name_is(dictionary->schemas[i]->table.name, name))
            return dictionary->schemas[i];
    return NULL;
}

struct schema *dictionary_with_id(const struct dictionary *dictionary, uint32_t id)
{
    for (size_t i = 0; i < dictionary->count; i++)
        if (dictionary->schemas[i]->table.id == id)
            return dictionary->schemas[i];
    return NULL;
}

/* The id under which its rows or one of its unique indexes are kept in that slot, or 0. */
static uint32_t stored_in_slot(const struct schema *schema, uint32_t slot)
{
    for (size_t i = 0; i < schema->table.index_count; i++)
        if (index_is_unique(&schema->indexes[i]) && schema->indexes[i].id % TABLE_SLOTS == slot)
            return schema->indexes[i].id;
    return schema_stored_id(schema) % TABLE_SLOTS == slot ? schema_stored_id(schema) : 0;
}

static uint32_t holder_of_slot(const struct dictionary *dictionary, uint32_t id)
{
    uint32_t holder = 0;
    for (size_t i = 0; !holder && i < dictionary->count; i++)
        holder = stored_in_slot(dictionary->schemas[i], id % TABLE_SLOTS);
    return holder;
}

bool dictionary_stores(const struct dictionary *dictionary, uint32_t id)
{
    return holder_of_slot(dictionary, id) == id;
}

static bool is_slot_taken(const struct dictionary *dictionary, uint32_t id)
{
    return id % TABLE_SLOTS == BATON_TABLE_KV || holder_of_slot(dictionary, id);
}

static int check_place(const struct dictionary *dictionary, const struct schema *old_schema,
                       const struct schema *schema, struct failure *failure)
{
    struct bytes name = bytes_of_string(schema->table.name);
    const struct schema *namesake = dictionary_named(dictionary, name);
    if ((namesake && namesake != old_schema) || schema_name_is("kv", name)) {
        failure_set(failure, "a table named %s exists", schema->table.name);
        return BATON_TABLE_EXISTS;
    }
    size_t unique_count = schema_count_unique_indexes(schema);
    for (size_t i = 0; i < dictionary->count; i++)
        if (dictionary->schemas[i] != old_schema)
            unique_count += schema_count_unique_indexes(dictionary->schemas[i]);
    if ((!old_schema && dictionary->count == BATON_TABLES_MAX) || unique_count > BATON_UNIQUE_INDEXES_MAX) {
        failure_set(failure, "a node has at most %d tables and %d unique indexes", BATON_TABLES_MAX,
                    BATON_UNIQUE_INDEXES_MAX);
        return BATON_TOO_MANY_TABLES;
    }
    return BATON_OK;
}

struct schema *dictionary_parse_new(struct bytes definition, struct failure *failure)
{
    struct schema *schema = schema_parse(&definition, SCHEMA_FOR_CLIENTS, failure);
    if (schema && definition.length > 0) {
        failure_set(failure, "bytes follow the schema");
        free(schema);
        return NULL;
    }
    for (size_t i = 0; schema && i < schema->table.index_count; i++)
        schema->indexes[i].id = 0;
    if (schema)
        schema->table.id = 0;
    return schema;
}

static uint32_t take_id_with_slot(struct dictionary *dictionary, const struct schema *schema)
{
    while (is_slot_taken(dictionary, dictionary->next_id) ||
           stored_in_slot(schema, dictionary->next_id % TABLE_SLOTS))
        dictionary->next_id++;
    return dictionary->next_id++;
}

/* A changed table stays in its slot. */
static uint32_t take_id_like(struct dictionary *dictionary, uint32_t first_id)
{
    dictionary->next_id += (first_id - dictionary->next_id) % TABLE_SLOTS;
    return dictionary->next_id++;
}

int dictionary_admit(struct dictionary *dictionary, const struct schema *old_schema, struct schema *schema,
                     struct failure *failure)
{
    int status = check_place(dictionary, old_schema, schema, failure);
    if (status != BATON_OK)
        return status;
    if (dictionary->next_id > UINT32_MAX - (1 + BATON_INDEXES_MAX) * TABLE_SLOTS) {
        failure_set(failure,
                    "the node has used up its ids for tables; export them, and import them into a new node");
        return BATON_TOO_MANY_TABLES;
    }
    if (schema->table.id == 0)
        schema->table.id = schema->first_id ? take_id_like(dictionary, schema->first_id)
                                            : take_id_with_slot(dictionary, schema);
    for (struct baton_wire_index *index = schema->indexes;
         index < schema->indexes + schema->table.index_count; index++)
        if (index->id == 0)
            index->id =
                index_is_unique(index) ? take_id_with_slot(dictionary, schema) : dictionary->next_id++;
    return BATON_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcasecmp((*(struct schema *const *)a)->table.name, (*(struct schema *const *)b)->table.name);
}

void dictionary_replace(struct dictionary *dictionary, const struct schema *old_schema,
                        struct schema *new_schema)
{
    for (size_t i = 0; i < dictionary->count; i++)
        if (dictionary->schemas[i] == old_schema)
            dictionary->schemas[i] = dictionary->schemas[--dictionary->count];
    if (new_schema) {
        require(dictionary->count < BATON_TABLES_MAX);
        dictionary->schemas[dictionary->count++] = new_schema;
    }
    qsort(dictionary->schemas, dictionary->count, sizeof *dictionary->schemas, by_name);
}

void dictionary_save(const struct dictionary *dictionary, struct buffer *out)
{
    buffer_append(out, bytes_of(&dictionary->next_id, sizeof dictionary->next_id));
    for (size_t i = 0; i < dictionary->count; i++)
        schema_write(dictionary->schemas[i], SCHEMA_FOR_FILES, out);
}

static bool has_own_ids(const struct dictionary *dictionary, const struct schema *schema)
{
    uint32_t stored_id = schema_stored_id(schema);
    bool are_own = schema->table.id < dictionary->next_id && stored_id <= schema->table.id &&
                   stored_id % TABLE_SLOTS == schema->table.id % TABLE_SLOTS &&
                   !is_slot_taken(dictionary, stored_id) &&
                   stored_in_slot(schema, stored_id % TABLE_SLOTS) == stored_id;
    for (const struct baton_wire_index *index = schema->indexes;
         index < schema->indexes + schema->table.index_count; index++)
        are_own &=
            index->id > stored_id && index->id < dictionary->next_id &&
            schema_index_with_id(schema, index->id) == index &&
            (!index_is_unique(index) || (!is_slot_taken(dictionary, index->id) &&
                                         stored_in_slot(schema, index->id % TABLE_SLOTS) == index->id));
    return are_own;
}

static bool load_schema(struct dictionary *dictionary, struct bytes *saved, struct failure *failure)
{
    struct schema *schema = schema_parse(saved, SCHEMA_FOR_FILES, failure);
    if (!schema)
        return false;
    bool is_valid =
        has_own_ids(dictionary, schema) ||
        failure_set(failure, "the table %s has an id that it can't have been given", schema->table.name);
    if (!is_valid || check_place(dictionary, NULL, schema, failure) != BATON_OK) {
        free(schema);
        return false;
    }
    dictionary_replace(dictionary, NULL, schema);
    return true;
}

bool dictionary_load(struct dictionary *dictionary, struct bytes saved, struct failure *failure)
{
    require(dictionary->count == 0);
    if (saved.length == 0)
        return true;
    if (saved.length < sizeof dictionary->next_id)
        return failure_set(failure, "the dictionary is cut short");
    memcpy(&dictionary->next_id, saved.data, sizeof dictionary->next_id);
    saved = bytes_of(saved.data + sizeof dictionary->next_id, saved.length - sizeof dictionary->next_id);
    for (; saved.length > 0; progress_show())
        if (!load_schema(dictionary, &saved, failure))
            return false;
    return true;
}

void dictionary_drop_unbuilt_indexes(struct dictionary *dictionary)
{
    for (size_t i = 0; i < dictionary->count; i++)
        schema_edit_keep_indexes(dictionary->schemas[i], INDEX_IS_UNBUILT, 0);
}
