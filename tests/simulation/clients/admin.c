#include "admin.h"

#include <baton/wire_table.h>
#include <stdio.h>

#include "dataset.h"
#include "native.h"
#include "world/host.h"
#include "world/scenario.h"
#include "world/supervisor.h"

enum { DROP_TABLE_ODDS = 4 };

struct alteration {
    struct table *table;
    struct fact *fact;
    bool creates;
};

static void on_changed(struct client_call *call, int status, struct bytes body)
{
    const struct alteration *change = call->context;
    bool is_table = change->fact == &change->table->exists;
    if (status == BATON_TABLE_CHANGED)
        fact_expect(&change->table->exists, false, call->moment, change->table->name);
    else if (status != BATON_OK && !client_is_refusal(call, status))
        world_fail("a schema change got %d: %.*s", status, (int)body.length, (const char *)body.data);
    if (status == BATON_OK && is_table && change->creates)
        memcpy(&change->table->id, body.data + offsetof(struct baton_wire_table, id),
               sizeof change->table->id);
    fact_set(change->fact, (status == BATON_OK) == change->creates ? FACT_TRUE : FACT_FALSE);
    world_count(TALLY_SCHEMA_CHANGES, status == BATON_OK);
}

/* A create has a definition, and a drop a name. */
static void send_change(struct client *client, struct table *table, struct fact *fact, uint8_t opcode,
                        struct bytes subject)
{
    struct alteration *change = world_allocate(sizeof *change);
    *change = (struct alteration){table, fact, .creates = fact->state == FACT_FALSE};
    fact_set(fact, FACT_IN_DOUBT);
    struct baton_wire_request header = {.opcode = opcode, .table = fact == &table->exists ? 0 : table->id};
    struct bytes nothing = {0};
    native_call(client, header, change->creates ? nothing : subject, change->creates ? subject : nothing,
                on_changed)
        ->context = change;
}

static struct baton_wire_index define_index(enum table_index_kind kind)
{
    struct baton_wire_index index = {.column_count = 1, .columns = {COLUMN_COUNTER}};
    if (kind == INDEX_BY_KEY)
        index = (struct baton_wire_index){.column_count = 2, .columns = {COLUMN_GROUP, COLUMN_KEY}};
    snprintf(index.name, sizeof index.name, "%s", INDEX_NAMES[kind]);
    return index;
}

static void create(struct client *client, struct table *table)
{
    static struct tape schema;
    struct baton_wire_table header = {.column_count = COLUMN_COUNT,
                                      .index_count = (uint8_t)world_between(0, INDEX_KIND_COUNT)};
    snprintf(header.name, sizeof header.name, "%s", table->name);
    const struct baton_wire_column columns[COLUMN_COUNT] = {
        {"grp", .type = BATON_TYPE_UINT32,
         .flags = BATON_COLUMN_KEY | (table->is_partitioned_by_group ? BATON_COLUMN_PARTITION : 0)},
        {"key", .type = BATON_TYPE_UINT32, .flags = BATON_COLUMN_KEY},
        {"counter", .type = BATON_TYPE_INT64},
        {"text", .type = BATON_TYPE_BYTES}};
    TAPE_APPEND_OBJECT(&schema, header);
    TAPE_APPEND_OBJECT(&schema, columns);
    for (unsigned kind = 0; kind < header.index_count; kind++) {
        struct baton_wire_index index = define_index(kind);
        TAPE_APPEND_OBJECT(&schema, index);
        fact_set(&table->has_index[kind], FACT_TRUE);
    }
    table->was_created = true;
    send_change(client, table, &table->exists, BATON_WIRE_TABLE_CREATE, tape_take_all(&schema));
}

void admin_create_table(struct client *client)
{
    for (struct table *table = dataset.tables; table < dataset.tables + TABLES_MAX; table++) {
        if (!table->was_created) {
            create(client, table);
            return;
        }
    }
}

static void toggle_index(struct client *client, struct table *table, enum table_index_kind kind)
{
    struct fact *fact = &table->has_index[kind];
    struct baton_wire_index index = define_index(kind);
    if (fact->state == FACT_FALSE)
        send_change(client, table, fact, BATON_WIRE_INDEX_CREATE, bytes_of(&index, sizeof index));
    else if (fact->state == FACT_TRUE)
        send_change(client, table, fact, BATON_WIRE_INDEX_DROP, bytes_of_string(index.name));
}

void admin_drop_table(struct client *client, struct table *table)
{
    send_change(client, table, &table->exists, BATON_WIRE_TABLE_DROP, bytes_of_string(table->name));
}

void admin_change_schema(struct client *client)
{
    struct table *table = dataset_pick_table();
    if (!table || table->exists.state != FACT_TRUE || world_one_in(2 * DROP_TABLE_ODDS))
        admin_create_table(client);
    else if (world_one_in(DROP_TABLE_ODDS))
        admin_drop_table(client, table);
    else
        toggle_index(client, table, (enum table_index_kind)world_below(INDEX_KIND_COUNT));
}

static void settle(struct fact *fact, bool is_true, uint64_t since, const char *name)
{
    fact_expect(fact, is_true, since, name);
    fact_set(fact, is_true ? FACT_TRUE : FACT_FALSE);
}

static void on_listed(struct client_call *call, int status, struct bytes body)
{
    struct table *table = call->context;
    if (status != BATON_OK && status != BATON_NO_SUCH_TABLE)
        world_fail("listing a table got %d", status);
    settle(&table->exists, status == BATON_OK, dataset.synced_moment, table->name);
    table->id = 0;
    if (status != BATON_OK)
        return;
    if (table->seen_dropped_moment && table->seen_dropped_moment < dataset.synced_moment)
        world_fail("%s is back, though a reply showed that it was dropped", table->name);
    table->seen_dropped_moment = 0;
    memcpy(&table->id, body.data + offsetof(struct baton_wire_table, id), sizeof table->id);
    for (int kind = 0; kind < INDEX_KIND_COUNT; kind++)
        settle(&table->has_index[kind],
               memmem(body.data, body.length, INDEX_NAMES[kind], strlen(INDEX_NAMES[kind])),
               dataset.synced_moment, INDEX_NAMES[kind]);
}

void admin_audit_schema(struct client *client)
{
    for (struct table *table = dataset.tables; table < dataset.tables + TABLES_MAX && table->was_created;
         table++)
        native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_TABLE_LIST},
                    bytes_of_string(table->name), (struct bytes){0}, on_listed)
            ->context = table;
}

static void on_reshaped(struct client_call *call, int status, struct bytes body)
{
    bool had_no_threads =
        status == BATON_REFUSED && bytes_equal(body, bytes_of_string(SUPERVISOR_NO_THREADS));
    if (status != BATON_OK && status != BATON_BUSY && !had_no_threads && !client_is_refusal(call, status))
        world_fail("a reshape got %d: %.*s", status, (int)body.length, (const char *)body.data);
}

struct client_call *admin_reshape(struct client *client)
{
    uint8_t responsiveness = (uint8_t)world_between(0, 10);
    return native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_RESHAPE},
                       bytes_of(&responsiveness, 1),
                       bytes_of_string(scenario_layout(host_pipeline()->store.partition_count)), on_reshaped);
}

static void on_checkpoint(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status == BATON_OK)
        dataset.synced_moment = MAX(dataset.synced_moment, call->moment);
    else if (!host_is_ending() && !client_is_refusal(call, status))
        world_fail("a checkpoint got %d", status);
}

enum { PACED_CHECKPOINT_MS_MAX = 100 };

void admin_checkpoint(struct client *client)
{
    uint32_t within_ms = (uint32_t)world_below(PACED_CHECKPOINT_MS_MAX);
    native_call(client, (struct baton_wire_request){.opcode = BATON_WIRE_CHECKPOINT}, (struct bytes){0},
                bytes_of(&within_ms, world_below(2) * sizeof within_ms), on_checkpoint);
}
