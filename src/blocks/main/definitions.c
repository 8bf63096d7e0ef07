#include "blocks/main/definitions.h"

#include "base/memory.h"
#include "blocks/main/durable.h"
#include "tables/schema_edit.h"

enum { QUEUE_LENGTH_MAX = 256, LISTINGS_MAX = 1 << 14, REQUEST_BYTES_MAX = sizeof(struct schema) };

enum step { LOGS, TELLS_LDMS, ENDS_BUILD, ANSWERS };

struct definition_request {
    STAILQ_ENTRY(definition_request) link;
    struct request request;
    enum step next_step;
    uint32_t table;        /* its stored id */
    struct schema *schema; /* the dictionary's, or NULL if it is dropped */
    int status;
    struct failure failure;
    uint8_t sections[];
};

void definitions_init(struct definitions *definitions, struct pipeline *pipeline, struct outbox *outbox)
{
    *definitions = (struct definitions){.pipeline = pipeline, .outbox = outbox};
    dictionary_init(&definitions->dictionary, key_hash(&pipeline->store.hasher, bytes_of_string("tables")));
    STAILQ_INIT(&definitions->queue);
    STAILQ_INIT(&definitions->listings);
}

static void free_all(struct definition_request *first)
{
    for (struct definition_request *next; first; first = next) {
        next = STAILQ_NEXT(first, link);
        free(first);
    }
}

void definitions_destroy(struct definitions *definitions)
{
    free_all(STAILQ_FIRST(&definitions->queue));
    free_all(STAILQ_FIRST(&definitions->listings));
    dictionary_destroy(&definitions->dictionary);
}

/* The change must not pass a commit, or the end of an epoch, that came before it was logged. */
static void tell_ldms(struct definitions *definitions, const struct definition_request *change,
                      bool is_of_entries)
{
    const struct shape *shape = definitions->pipeline->shape;
    struct ticket_follower follower;
    ticket_follower_init(&follower, &shape->tickets);
    tickets_follow(&follower, &shape->tickets, definitions->outbox->block);
    ticket_follower_destroy(&follower);
    for (unsigned i = 0; i < shape->counts[BLOCK_LDM]; i++)
        *(struct schema_change *)block_post(definitions->outbox->block, shape->blocks[BLOCK_LDM][i]) =
            (struct schema_change){SIGNAL_SCHEMA_CHANGE, is_of_entries, change->table, change->schema,
                                   definitions->epoch};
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

/* Makes the change in the dictionary and in the log, or in neither. It frees the schema that is left over. */
static int commit(struct definitions *definitions, struct definition_request *change,
                  struct schema *old_schema, struct schema *new_schema)
{
    bool only_frees =
        old_schema && (!new_schema || new_schema->table.index_count < old_schema->table.index_count);
    dictionary_replace(&definitions->dictionary, old_schema, new_schema);
    int status = log_dictionary(definitions, only_frees);
    definitions->lacks_redo = status == REDO_PENDING;
    if (status != BATON_OK) {
        dictionary_replace(&definitions->dictionary, new_schema, old_schema);
        free(new_schema);
        return status;
    }
    change->table = schema_stored_id(new_schema ? new_schema : old_schema);
    change->schema = new_schema;
    free(old_schema);
    return BATON_OK;
}

/* recv has checked the right to change schemas at all. */
static bool may_change(const struct definition_request *change, const struct schema *schema)
{
    return user_may_use_table(change->request.connection->user, schema->table.name, RIGHT_TO_WRITE);
}

/* It takes over `schema`, which is valid. */
static int admit(struct definitions *definitions, struct definition_request *change,
                 struct schema *old_schema, struct schema *schema)
{
    int status = may_change(change, schema)
                     ? dictionary_admit(&definitions->dictionary, old_schema, schema, &change->failure)
                     : BATON_NO_PERMISSION;
    if (status == BATON_OK)
        return commit(definitions, change, old_schema, schema);
    free(schema);
    return status;
}

static int create_table(struct definitions *definitions, struct definition_request *change)
{
    struct store *store = &definitions->pipeline->store;
    if (quota_used(&store->memory) >= store->memory.limit && !eviction_covers(store, 0))
        return BATON_DATA_MEMORY_FULL;
    struct schema *schema = dictionary_parse_new(request_value(&change->request), &change->failure);
    return schema ? admit(definitions, change, NULL, schema) : BATON_BAD_SCHEMA;
}

static int drop_table(struct definitions *definitions, struct definition_request *change)
{
    struct schema *schema = dictionary_named(&definitions->dictionary, request_key(&change->request));
    if (!schema)
        return BATON_NO_SUCH_TABLE;
    return may_change(change, schema) ? commit(definitions, change, schema, NULL) : BATON_NO_PERMISSION;
}

static int edit_table(struct definitions *definitions, struct definition_request *change, schema_editor *edit,
                      struct bytes operand)
{
    struct schema *old_schema = dictionary_with_id(&definitions->dictionary, change->request.table);
    if (!old_schema)
        return BATON_TABLE_CHANGED;
    /* Under its new name, the user may have more rights to its rows. */
    bool moves_rows = change->request.opcode == BATON_WIRE_TABLE_RENAME;
    if (!may_change(change, old_schema) ||
        (moves_rows &&
         !user_may_use_table(change->request.connection->user, old_schema->table.name, RIGHT_TO_READ)))
        return BATON_NO_PERMISSION;
    struct schema *schema = schema_copy(old_schema);
    int status = edit(schema, operand, &change->failure);
    if (status == BATON_OK)
        return admit(definitions, change, old_schema, schema);
    free(schema);
    return status;
}

static int log_change(struct definitions *definitions, struct definition_request *change)
{
    struct bytes key = request_key(&change->request), value = request_value(&change->request);
    switch (change->request.opcode) {
    case BATON_WIRE_TABLE_CREATE:
        return create_table(definitions, change);
    case BATON_WIRE_TABLE_DROP:
        return drop_table(definitions, change);
    case BATON_WIRE_INDEX_CREATE:
        return edit_table(definitions, change, schema_edit_add_index, value);
    case BATON_WIRE_INDEX_DROP:
        return edit_table(definitions, change, schema_edit_drop_index, key);
    case BATON_WIRE_COLUMN_ADD:
        return edit_table(definitions, change, schema_edit_add_column, value);
    case BATON_WIRE_COLUMN_DROP:
        return edit_table(definitions, change, schema_edit_drop_column, key);
    default:
        return edit_table(definitions, change, schema_edit_rename, key);
    }
}

static bool builds_index(const struct definition_request *change)
{
    return change->request.opcode == BATON_WIRE_INDEX_CREATE;
}

static void begin(struct definitions *definitions, struct definition_request *change)
{
    change->status = log_change(definitions, change);
    if (change->status != REDO_PENDING)
        change->next_step = change->status == BATON_OK ? TELLS_LDMS : ANSWERS;
    bool may_add_index = builds_index(change) || change->request.opcode == BATON_WIRE_TABLE_CREATE;
    if (change->status == BATON_OK && may_add_index && schema_count_unique_indexes(change->schema) > 0) {
        table_names_set(&definitions->pipeline->table_names, change->schema);
        tell_ldms(definitions, change, true);
    }
}

/* A failure needs no record, since a start drops an unbuilt index anyway. */
static void end_build(struct definitions *definitions, struct definition_request *change)
{
    if (change->status == BATON_OK) {
        struct schema *built = schema_copy(change->schema);
        built->indexes[built->table.index_count - 1].flags &= (uint16_t)~INDEX_IS_UNBUILT;
        int status = commit(definitions, change, change->schema, built);
        if (status == REDO_PENDING)
            return;
        change->status = status;
    }
    if (change->status == BATON_DUPLICATE)
        failure_set(&change->failure,
                    "two rows have the same values in those columns, so the index was not made");
    schema_edit_keep_indexes(change->schema, INDEX_IS_UNBUILT, 0);
    tell_ldms(definitions, change, false);
    change->next_step = ANSWERS;
}

/* Clients of release 1.0.0 leave a section of these requests empty, and later ones fill it in. */
static enum schema_form form_for(const struct request *request)
{
    bool is_of_first_client =
        request->opcode == BATON_WIRE_INDEX_CREATE
            ? request->key_length == 0
            : (request->opcode == BATON_WIRE_INDEX_DROP || request->opcode == BATON_WIRE_TABLE_LIST) &&
                  request->value_length == 0;
    return is_of_first_client ? SCHEMA_FOR_FIRST_CLIENTS : SCHEMA_FOR_CLIENTS;
}

static void answer(struct definitions *definitions, struct definition_request *change)
{
    if (change->schema)
        table_names_set(&definitions->pipeline->table_names, change->schema);
    struct buffer *reply = outbox_begin(definitions->outbox, &change->request);
    if (change->status != BATON_OK)
        buffer_append(reply, bytes_of_string(change->failure.message));
    else if (change->schema)
        schema_write(change->schema, form_for(&change->request), reply);
    outbox_end(definitions->outbox, &change->request, change->status, definitions->epoch);
    STAILQ_REMOVE_HEAD(&definitions->queue, link);
    definitions->queue_length--;
    free(change);
}

static void list(struct definitions *definitions, const struct request *request)
{
    struct bytes name = request_key(request);
    struct buffer *reply = outbox_begin(definitions->outbox, request);
    const struct user *user = request->connection->user;
    int status = name.length ? BATON_NO_SUCH_TABLE : BATON_OK;
    for (size_t i = 0; i < definitions->dictionary.count; i++) {
        const struct schema *schema = definitions->dictionary.schemas[i];
        if (name.length && !schema_name_is(schema->table.name, name))
            continue;
        bool may_see = user_may_use_table(user, schema->table.name, RIGHT_TO_READ) ||
                       user_may_use_table(user, schema->table.name, RIGHT_TO_WRITE);
        bool is_written = may_see && schema_write(schema, form_for(request), reply);
        if (name.length)
            status = is_written ? BATON_OK : may_see ? BATON_REFUSED : BATON_NO_PERMISSION;
    }
    if (status == BATON_REFUSED)
        buffer_append(reply, bytes_of_string("the table has a decimal column, which needs a newer libbaton"));
    outbox_end(definitions->outbox, request, status, definitions->epoch);
}

/* Whether the dictionary shows a client something that an ldm may not know yet. */
static bool is_ahead_of_ldms(const struct definitions *definitions)
{
    const struct definition_request *change = STAILQ_FIRST(&definitions->queue);
    return change && change->next_step != LOGS && (!builds_index(change) || change->next_step == ANSWERS);
}

static void answer_listings(struct definitions *definitions)
{
    for (struct definition_request *listing; (listing = STAILQ_FIRST(&definitions->listings));
         free(listing)) {
        STAILQ_REMOVE_HEAD(&definitions->listings, link);
        list(definitions, &listing->request);
    }
    definitions->listing_count = 0;
}

/* Takes steps until one must wait for the ldms, or for the disk. */
static void proceed(struct definitions *definitions)
{
    while (definitions->partitions_awaited == 0 && !definitions->lacks_redo &&
           definitions->queue_length > 0) {
        struct definition_request *change = STAILQ_FIRST(&definitions->queue);
        if (change->next_step == LOGS) {
            begin(definitions, change);
        } else if (change->next_step == TELLS_LDMS) {
            tell_ldms(definitions, change, false);
            change->next_step = builds_index(change) ? ENDS_BUILD : ANSWERS;
        } else if (change->next_step == ENDS_BUILD) {
            end_build(definitions, change);
        } else {
            answer(definitions, change);
            answer_listings(definitions);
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

static int enqueue(struct definitions *definitions, const struct request *request)
{
    struct bytes key = request_key(request), value = request_value(request);
    bool is_listing = request->opcode == BATON_WIRE_TABLE_LIST;
    if (key.length + value.length > (is_listing ? 2 * BATON_NAME_BYTES_MAX : REQUEST_BYTES_MAX))
        return is_listing ? BATON_NO_SUCH_TABLE : BATON_BAD_SCHEMA;
    if (is_listing ? definitions->listing_count == LISTINGS_MAX
                   : definitions->queue_length == QUEUE_LENGTH_MAX)
        return BATON_BUSY;
    struct definition_request *change = memory_try(sizeof *change + request_sections_length(request));
    if (!change)
        return BATON_BUFFERS_FULL;
    *change = (struct definition_request){.request = *request};
    request_copy_sections(&change->request, change->sections);
    outbox_detach(definitions->outbox, &change->request);
    if (is_listing) {
        STAILQ_INSERT_TAIL(&definitions->listings, change, link);
        definitions->listing_count++;
    } else {
        STAILQ_INSERT_TAIL(&definitions->queue, change, link);
        definitions->queue_length++;
    }
    return BATON_OK;
}

void definitions_on_request(struct definitions *definitions, const struct request *request)
{
    if (request->opcode == BATON_WIRE_TABLE_LIST && !is_ahead_of_ldms(definitions)) {
        list(definitions, request);
        return;
    }
    int status = enqueue(definitions, request);
    if (status == BATON_OK)
        proceed(definitions);
    else
        outbox_refuse(definitions->outbox, request, status);
}
