/* Requests on a table, as frames of any bytes: its schema, indexes, rows, programs and scans. A request that
 * fails changes nothing, a stored row is well-formed, a scan ends, and every index holds all rows in order.
 */
#include "base/memory.h"
#include "commands/access.h"
#include "commands/native.h"
#include "protocol/native.h"
#include "tables/dictionary.h"
#include "tables/scan_slice.h"
#include "tables/schema_edit.h"
#include "types/types.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct world {
    struct dictionary dictionary;
    struct schema *schema; /* NULL until the table is created */
    struct store store;
    struct partition *partition; /* its only one */
    struct failure failure;
};

static const struct key_hasher HASHER = {"any secret does, since every key goes to the one partition"};

static const enum operation OPERATION_FOR[] = {[BATON_WIRE_READ] = OP_TABLE_READ,
                                               [BATON_WIRE_INSERT] = OP_TABLE_INSERT,
                                               [BATON_WIRE_UPDATE] = OP_TABLE_UPDATE,
                                               [BATON_WIRE_WRITE] = OP_TABLE_WRITE,
                                               [BATON_WIRE_DELETE] = OP_TABLE_DELETE,
                                               [BATON_WIRE_PROGRAM] = OP_TABLE_PROGRAM,
                                               [BATON_WIRE_READ_COLUMNS] = OP_TABLE_READ_COLUMNS,
                                               [BATON_WIRE_UPDATE_COLUMNS] = OP_TABLE_UPDATE_COLUMNS,
                                               [BATON_WIRE_DELETE_IF] = OP_TABLE_DELETE_IF};

static uint64_t stopped_clock(struct time_source *source)
{
    (void)source;
    return 0;
}

static struct fragment *fragment_of(const struct world *world)
{
    return partition_fragment_or_blank(world->partition, schema_stored_id(world->schema));
}

static void redefine(struct world *world, struct schema *schema)
{
    if (dictionary_admit(&world->dictionary, world->schema, schema, &world->failure) != BATON_OK) {
        free(schema);
        return;
    }
    for (size_t i = 0; i < schema->table.index_count; i++)
        schema->indexes[i].flags &= (uint16_t)~INDEX_IS_UNBUILT;
    dictionary_replace(&world->dictionary, world->schema, schema);
    free(world->schema);
    world->schema = schema;
    table_fragment_define(world->partition, schema);
    while (!SLIST_EMPTY(&world->partition->unbuilt))
        require(table_fragment_build(world->partition, false) != BATON_DATA_MEMORY_FULL);
}

static uint64_t digest(const struct row *row)
{
    return row ? key_hash(&HASHER, row_value(row)) : 0;
}

static void operate(struct world *world, const struct native_frame *frame)
{
    static struct time_source time = {.monotonic_ns = stopped_clock};
    static struct tally tally;
    static const struct locks no_locks;
    struct keyspace keyspace = {
        .store = &world->store, .tally = &tally, .time = &time, .locks = &no_locks, .now_ms = 1};
    struct call call = {.command = &OPERATIONS[OPERATION_FOR[frame->header.opcode]],
                        .arguments = frame->value,
                        .partition_key_length = frame->header.partition_key_length,
                        .table = world->schema->table.id};
    struct access access;
    require(
        access_open(&access, &keyspace,
                    &(struct key_name){world->schema->table.id, key_hash(&HASHER, frame->key), frame->key}));

    uint64_t before = digest(access.row);
    struct buffer reply = {0};
    int status = call.command->run(&access, &call, &reply);
    require(status == BATON_OK || (digest(access.cursor.row) == before && reply.length == 0));
    if (access.row) {
        const struct table_format *format = table_fragment_format(fragment_of(world));
        require(table_fragment_judge(fragment_of(world), (struct change[]){change_of_row(access.row)}) ==
                VALUE_IS_SOUND);
        buffer_clear(&reply);
        tuple_append_value(tuple_of_row(format, access.row), &reply);
        require(tuple_check_value(&format->layout, buffer_bytes(&reply)) == BATON_OK);
    }
    buffer_free(&reply);
}

static void scan(struct world *world, const struct native_frame *frame)
{
    struct scan_spec spec;
    if (!scan_spec_parse(&spec, world->schema->table.id, frame->key, frame->value))
        return;
    struct scan_progress progress = {0};
    struct buffer rows = {0};
    struct groups part, all;
    groups_init(&part, spec.terms, &world->partition->store->hasher, MIB);
    all = part;
    size_t row_count = 0;
    int status = BATON_OK;
    while (status == BATON_OK && !progress.has_ended) {
        struct scan_output output = {.rows = &rows,
                                     .rows_wanted = 2,
                                     .is_for_merge = scan_spec_is_ordered(&spec),
                                     .groups = scan_spec_is_aggregate(&spec) ? &part : NULL};
        status =
            scan_slice_run(&spec, &(struct scan_input){&world->partition, 1, NULL, 1}, &progress, &output);
        if (status == BATON_OK && output.groups)
            status = groups_merge(&all, &part);
        groups_empty(&part);
        row_count += output.row_count;
        require(row_count <= partition_row_count(world->partition));
    }
    while (status == BATON_OK && groups_are_left(&all))
        status = groups_take(&all, &rows);
    groups_empty(&all);
    buffer_free(&rows);
    buffer_free(&progress.last_row);
}

static struct schema *edit(struct world *world, const struct native_frame *frame)
{
    static schema_editor *const EDITORS[UINT8_MAX + 1] = {[BATON_WIRE_INDEX_CREATE] = schema_edit_add_index,
                                                          [BATON_WIRE_INDEX_DROP] = schema_edit_drop_index,
                                                          [BATON_WIRE_COLUMN_ADD] = schema_edit_add_column,
                                                          [BATON_WIRE_COLUMN_DROP] = schema_edit_drop_column,
                                                          [BATON_WIRE_TABLE_RENAME] = schema_edit_rename};
    schema_editor *editor = EDITORS[frame->header.opcode];
    struct schema *schema = schema_copy(world->schema);
    if (editor && editor(schema, frame->key.length ? frame->key : frame->value, &world->failure) == BATON_OK)
        return schema;
    free(schema);
    return NULL;
}

static void serve(struct world *world, const struct native_frame *frame)
{
    struct schema *schema = NULL;
    uint8_t opcode = frame->header.opcode;
    if (!world->schema)
        schema = dictionary_parse_new(frame->value, &world->failure);
    else if (opcode < COUNT_OF(OPERATION_FOR) && OPERATION_FOR[opcode] != OP_REFUSE)
        operate(world, frame);
    else if (opcode == BATON_WIRE_SCAN_OPEN)
        scan(world, frame);
    else
        schema = edit(world, frame);
    if (schema)
        redefine(world, schema);
}

static void check_index(const struct ordered_index *index, size_t row_count)
{
    struct ordered_cursor cursor = {.index = index};
    ordered_cursors_seek(&cursor, 1, &(struct sort_point){.side = SORT_BEFORE}, 1);
    for (const struct row *previous = NULL; cursor.entry; ordered_cursor_advance(&cursor), row_count--) {
        require(!previous || sort_order_compare_rows(&index->order, previous, cursor.entry->row) < 0);
        previous = cursor.entry->row;
    }
    require(row_count == 0);
}

/* What the node has taken, it must take again at its next start. */
static void check_reload(struct world *world)
{
    struct buffer saved = {0};
    dictionary_save(&world->dictionary, &saved);
    struct dictionary loaded;
    dictionary_init(&loaded, 0);
    require(dictionary_load(&loaded, buffer_bytes(&saved), &world->failure));
    require(loaded.count == world->dictionary.count);
    dictionary_destroy(&loaded);
    buffer_free(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct world world = {0};
    store_init(&world.store, 1, 64 * MIB, &HASHER, ROW_TYPES);
    world.partition = world.store.partitions[0];
    dictionary_init(&world.dictionary, 0);
    struct native_frame frame;
    for (size_t at = 0; native_decode(bytes_of(data + at, size - at), &frame) == NATIVE_FRAME;
         at += frame.header.length)
        serve(&world, &frame);

    for (size_t i = 0; world.schema && i < world.schema->table.index_count; i++)
        if (!index_is_unique(&world.schema->indexes[i]))
            check_index(&table_fragment_index(fragment_of(&world), world.schema->indexes[i].name)->tree,
                        partition_row_count(world.partition));
    check_reload(&world);
    dictionary_destroy(&world.dictionary);
    store_destroy(&world.store);
    require(quota_used(&world.store.memory) == 0);
    return 0;
}
