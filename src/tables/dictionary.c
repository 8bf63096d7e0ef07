#include "tables/dictionary.h"

#include "base/progress.h"
#include "store/partition.h"

#include <stdlib.h>
#include <strings.h>

_Static_assert((int)BATON_TABLES_MAX < (int)TABLE_SLOTS, "a new table always finds a free slot");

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

static bool is_slot_taken(const struct dictionary *dictionary, uint32_t id)
{
    for (size_t i = 0; i < dictionary->count; i++)
        if (dictionary->schemas[i]->table.id % TABLE_SLOTS == id % TABLE_SLOTS)
            return true;
    return id % TABLE_SLOTS == BATON_TABLE_KV;
}

static int check_place(const struct dictionary *dictionary, const struct schema *schema,
                       struct failure *failure)
{
    struct bytes name = bytes_of_string(schema->table.name);
    if (dictionary_named(dictionary, name) || schema_name_is("kv", name)) {
        failure_set(failure, "a table named %s exists", schema->table.name);
        return BATON_TABLE_EXISTS;
    }
    if (dictionary->count == BATON_TABLES_MAX) {
        failure_set(failure, "a node has at most %d tables", BATON_TABLES_MAX);
        return BATON_TOO_MANY_TABLES;
    }
    return BATON_OK;
}

int dictionary_admit(struct dictionary *dictionary, struct bytes definition, struct schema **made,
                     struct failure *failure)
{
    uint32_t next_id = dictionary->next_id;
    while (is_slot_taken(dictionary, next_id))
        next_id++;
    struct schema *schema = NULL;
    int status = schema_parse(&definition, &next_id, &schema, failure);
    if (status == BATON_OK && definition.length > 0) {
        failure_set(failure, "bytes follow the schema");
        status = BATON_BAD_SCHEMA;
    }
    if (status == BATON_OK)
        status = check_place(dictionary, schema, failure);
    if (status != BATON_OK) {
        free(schema);
        return status;
    }
    dictionary->next_id = next_id;
    *made = schema;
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
        schema_write(dictionary->schemas[i], out);
}

static bool load_schema(struct dictionary *dictionary, struct bytes *saved, struct failure *failure)
{
    struct schema *schema = NULL;
    if (schema_parse(saved, NULL, &schema, failure) != BATON_OK)
        return false;
    bool has_own_ids = schema->table.id < dictionary->next_id && !is_slot_taken(dictionary, schema->table.id);
    for (size_t i = 0; i < schema->table.index_count; i++)
        has_own_ids &=
            schema->indexes[i].id > schema->table.id && schema->indexes[i].id < dictionary->next_id;
    if (!has_own_ids)
        failure_set(failure, "the table %s has an id that it can't have been given", schema->table.name);
    if (!has_own_ids || check_place(dictionary, schema, failure) != BATON_OK) {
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
