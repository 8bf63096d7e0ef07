#include "blocks/main/definitions.h"

#include "base/memory.h"
#include "blocks/main/durable.h"

enum { QUEUE_LENGTH_MAX = 256, REQUEST_BYTES_MAX = sizeof(struct schema) };

struct definition_request {
    STAILQ_ENTRY(definition_request) link;
    struct request request;
    bool has_begun;
    uint32_t table;
    struct schema *on_trial; /* with an index that is being built */
    int status;
    struct failure failure;
    uint8_t sections[];
};

void definitions_init(struct definitions *definitions, struct pipeline *pipeline, struct outbox *outbox)
{
    *definitions = (struct definitions){.pipeline = pipeline, .outbox = outbox};
    dictionary_init(&definitions->dictionary, key_hash(&pipeline->store.hasher, bytes_of_string("tables")));
    STAILQ_INIT(&definitions->queue);
}

static void dequeue(struct definitions *definitions)
{
    struct definition_request *first = STAILQ_FIRST(&definitions->queue);
    STAILQ_REMOVE_HEAD(&definitions->queue, link);
    definitions->queue_length--;
    free(first->on_trial);
    free(first);
}

void definitions_destroy(struct definitions *definitions)
{
    while (definitions->queue_length > 0)
        dequeue(definitions);
    dictionary_destroy(&definitions->dictionary);
}

/* The change must not pass a commit, or the end of an epoch, that came before it was logged. */
static void tell_ldms(struct definitions *definitions, uint32_t table, const struct schema *schema,
                      uint32_t hidden_index)
{
    const struct shape *shape = definitions->pipeline->shape;
    struct ticket_follower follower;
    ticket_follower_init(&follower, &shape->tickets);
    tickets_follow(&follower, &shape->tickets, definitions->outbox->block);
    ticket_follower_destroy(&follower);
    for (unsigned i = 0; i < shape->counts[BLOCK_LDM]; i++)
        *(struct schema_change *)block_post(definitions->outbox->block, shape->blocks[BLOCK_LDM][i]) =
            (struct schema_change){SIGNAL_SCHEMA_CHANGE, table, schema, definitions->epoch, hidden_index};
    definitions->partitions_awaited += definitions->pipeline->store.partition_count;
}

static int log_dictionary(struct definitions *definitions, bool only_frees)
{
    if (!definitions->durable)
        return BATON_OK;
    struct buffer saved = {0};
    dictionary_save(&definitions->dictionary, &saved);
    int status = saved.failed ? BATON_BUFFERS_FULL
                              : durable_log_dictionary(definitions->durable, buffer_bytes(&saved), only_frees,
                                                       &definitions->epoch);
    buffer_free(&saved);
    return status;
}

/* Makes the change in the dictionary and in the log, or in neither. If it does, it frees the old schema. */
static int commit(struct definitions *definitions, struct schema *old_schema, struct schema *new_schema)
{
    bool only_frees =
        old_schema && (!new_schema || new_schema->table.index_count < old_schema->table.index_count);
    dictionary_replace(&definitions->dictionary, old_schema, new_schema);
    if (new_schema)
        table_names_set(&definitions->pipeline->table_names, &new_schema->table);
    int status = log_dictionary(definitions, only_frees);
    if (status == BATON_OK)
        free(old_schema);
    else
        dictionary_replace(&definitions->dictionary, new_schema, old_schema);
    definitions->lacks_redo = status == REDO_PENDING;
    return status;
}

static int commit_and_tell(struct definitions *definitions, struct definition_request *change,
                           struct schema *old_schema, struct schema *new_schema)
{
    require(old_schema || new_schema);
    change->table = (new_schema ? new_schema : old_schema)->table.id;
    int status = commit(definitions, old_schema, new_schema);
    if (status == BATON_OK)
        tell_ldms(definitions, change->table, new_schema, 0);
    else
        free(new_schema);
    return status;
}

/* recv has checked the right to change schemas at all. */
static bool may_change(const struct definition_request *change, const struct schema *schema)
{
    return user_may_use_table(change->request.connection->user, schema->table.name, RIGHT_TO_WRITE);
}

static int create_table(struct definitions *definitions, struct definition_request *change)
{
    struct store *store = &definitions->pipeline->store;
    if (quota_used(&store->memory) >= store->memory.limit && !eviction_covers(store, 0))
        return BATON_DATA_MEMORY_FULL;
    struct schema *schema = NULL;
    int status = dictionary_admit(&definitions->dictionary, request_value(&change->request), &schema,
                                  &change->failure);
    if (status != BATON_OK)
        return status;
    if (may_change(change, schema))
        return commit_and_tell(definitions, change, NULL, schema);
    free(schema);
    return BATON_NO_PERMISSION;
}

static int drop_table(struct definitions *definitions, struct definition_request *change)
{
    struct schema *schema = dictionary_named(&definitions->dictionary, request_key(&change->request));
    if (!schema)
        return BATON_NO_SUCH_TABLE;
    return may_change(change, schema) ? commit_and_tell(definitions, change, schema, NULL)
                                      : BATON_NO_PERMISSION;
}

static int drop_index(struct definitions *definitions, struct definition_request *change,
                      struct schema *schema)
{
    const struct baton_wire_index *index = schema_index_named(schema, request_key(&change->request));
    if (!index)
        return BATON_NO_SUCH_INDEX;
    return commit_and_tell(definitions, change, schema, schema_without_index(schema, index));
}

static const struct baton_wire_index *newest_index(const struct schema *schema)
{
    return &schema->indexes[schema->table.index_count - 1];
}

static int try_index(struct definitions *definitions, struct definition_request *change,
                     const struct schema *schema)
{
    change->table = schema->table.id;
    int status = schema_with_index(schema, request_value(&change->request), &definitions->dictionary.next_id,
                                   &change->on_trial, &change->failure);
    if (status == BATON_OK)
        tell_ldms(definitions, change->table, change->on_trial, newest_index(change->on_trial)->id);
    return status;
}

static void end_trial(struct definitions *definitions, struct definition_request *change)
{
    struct schema *old_schema = dictionary_with_id(&definitions->dictionary, change->table);
    int status =
        change->status == BATON_OK ? commit(definitions, old_schema, change->on_trial) : change->status;
    if (status == REDO_PENDING)
        return;
    tell_ldms(definitions, change->table, status == BATON_OK ? change->on_trial : old_schema, 0);
    if (status != BATON_OK)
        free(change->on_trial);
    change->status = status;
    change->on_trial = NULL;
}

static int begin(struct definitions *definitions, struct definition_request *change)
{
    if (change->request.opcode == BATON_WIRE_TABLE_CREATE)
        return create_table(definitions, change);
    if (change->request.opcode == BATON_WIRE_TABLE_DROP)
        return drop_table(definitions, change);
    struct schema *schema = dictionary_with_id(&definitions->dictionary, change->request.table);
    if (!schema)
        return BATON_TABLE_CHANGED;
    if (!may_change(change, schema))
        return BATON_NO_PERMISSION;
    return change->request.opcode == BATON_WIRE_INDEX_CREATE ? try_index(definitions, change, schema)
                                                             : drop_index(definitions, change, schema);
}

static void answer(struct definitions *definitions, const struct definition_request *change)
{
    const struct schema *schema = dictionary_with_id(&definitions->dictionary, change->table);
    struct buffer *reply = outbox_begin(definitions->outbox, &change->request);
    if (change->status != BATON_OK)
        buffer_append(reply, bytes_of_string(change->failure.message));
    else if (schema)
        schema_write(schema, reply);
    outbox_end(definitions->outbox, &change->request, change->status, definitions->epoch);
}

/* Takes steps until one must wait for the ldms, or for the disk. */
static void proceed(struct definitions *definitions)
{
    while (definitions->partitions_awaited == 0 && !definitions->lacks_redo &&
           definitions->queue_length > 0) {
        struct definition_request *change = STAILQ_FIRST(&definitions->queue);
        if (!change->has_begun) {
            change->status = begin(definitions, change);
            change->has_begun = change->status != REDO_PENDING;
        } else if (change->on_trial) {
            end_trial(definitions, change);
        } else {
            answer(definitions, change);
            dequeue(definitions);
        }
    }
}

void definitions_on_changed(struct definitions *definitions, const struct schema_changed *signal)
{
    require(signal->partition_count <= definitions->partitions_awaited);
    definitions->partitions_awaited -= signal->partition_count;
    if (signal->status != BATON_OK)
        STAILQ_FIRST(&definitions->queue)->status = signal->status;
    proceed(definitions);
}

void definitions_on_redo_space(struct definitions *definitions)
{
    definitions->lacks_redo = false;
    proceed(definitions);
}

/* An ldm that has not heard of a new table yet would answer that it was dropped. */
static bool is_being_created(const struct definitions *definitions, const struct schema *schema)
{
    const struct definition_request *change = STAILQ_FIRST(&definitions->queue);
    return change && change->request.opcode == BATON_WIRE_TABLE_CREATE && change->table == schema->table.id;
}

/* Likewise, one that still hides a new index would answer that there is none. */
static void write_as_ldms_know_it(const struct definitions *definitions, const struct schema *schema,
                                  struct buffer *reply)
{
    const struct definition_request *change = STAILQ_FIRST(&definitions->queue);
    bool is_ahead = change && change->request.opcode == BATON_WIRE_INDEX_CREATE &&
                    change->table == schema->table.id && !change->on_trial && change->status == BATON_OK;
    struct schema *older = is_ahead ? schema_without_index(schema, newest_index(schema)) : NULL;
    schema_write(older ? older : schema, reply);
    free(older);
}

static void list(struct definitions *definitions, const struct request *request)
{
    struct bytes name = request_key(request);
    struct buffer *reply = outbox_begin(definitions->outbox, request);
    const struct user *user = request->connection->user;
    int status = name.length ? BATON_NO_SUCH_TABLE : BATON_OK;
    for (size_t i = 0; i < definitions->dictionary.count; i++) {
        const struct schema *schema = definitions->dictionary.schemas[i];
        if ((name.length && !schema_name_is(schema->table.name, name)) ||
            is_being_created(definitions, schema))
            continue;
        bool may_see = user_may_use_table(user, schema->table.name, RIGHT_TO_READ) ||
                       user_may_use_table(user, schema->table.name, RIGHT_TO_WRITE);
        if (may_see)
            write_as_ldms_know_it(definitions, schema, reply);
        status = may_see || name.length == 0 ? BATON_OK : BATON_NO_PERMISSION;
    }
    outbox_end(definitions->outbox, request, status, definitions->epoch);
}

static int enqueue(struct definitions *definitions, const struct request *request)
{
    struct bytes key = request_key(request), value = request_value(request);
    if (key.length + value.length > REQUEST_BYTES_MAX)
        return BATON_BAD_SCHEMA;
    if (definitions->queue_length == QUEUE_LENGTH_MAX)
        return BATON_BUSY;
    struct definition_request *change = memory_try(sizeof *change + key.length + value.length);
    if (!change)
        return BATON_BUFFERS_FULL;
    *change = (struct definition_request){.request = *request};
    uint8_t *value_copy = bytes_copy(change->sections, key);
    bytes_copy(value_copy, value);
    request_set_sections(&change->request, bytes_of(change->sections, key.length),
                         bytes_of(value_copy, value.length));
    outbox_detach(definitions->outbox, &change->request);
    STAILQ_INSERT_TAIL(&definitions->queue, change, link);
    definitions->queue_length++;
    return BATON_OK;
}

void definitions_on_request(struct definitions *definitions, const struct request *request)
{
    if (request->opcode == BATON_WIRE_TABLE_LIST) {
        list(definitions, request);
        return;
    }
    int status = enqueue(definitions, request);
    if (status == BATON_OK)
        proceed(definitions);
    else
        outbox_refuse(definitions->outbox, request, status);
}
