#include "audit.h"

#include <sys/param.h>

#include "admin.h"
#include "collections.h"
#include "commands.h"
#include "events.h"
#include "messages.h"
#include "native.h"
#include "registry.h"
#include "resp.h"
#include "scans.h"
#include "world/scenario.h"

enum { KEYS_FOR_A_REQUEST = 3 };

/* With small buffers, the node may close a client that asks for everything at once. */
static void pace(void)
{
    if (scenario_is_short_of_memory())
        clients_await(clients_are_answered);
}

static void add_reads(struct entry *audit, unsigned key)
{
    history_add_step(audit, dataset_read_step(VERB_READ, key));
    history_add_step(audit, dataset_read_step(VERB_HMGET, key));
    collections_add_reads(audit, key);
    history_add_step(audit, dataset_read_step(VERB_EXPIRETIME, key));
}

/* A key's reads share an EXEC, so that its deadline can't pass between them. */
static void read_kv(struct client *client, struct entry *audit, const struct key_range *range)
{
    for (unsigned i = 0; i < range->count; i += KEYS_FOR_A_REQUEST, pace()) {
        unsigned first_step = audit->step_count;
        for (unsigned j = i; j < MIN(i + KEYS_FOR_A_REQUEST, range->count); j++)
            add_reads(audit, range->first + j);
        commands_read_together(client, audit->steps + first_step, audit->step_count - first_step);
    }
}

static void read_table(struct client *client, struct entry *audit, const struct table *table)
{
    for (unsigned i = 0; i < table->rows.count; i++) {
        struct step *step = dataset_read_step(VERB_READ, table->rows.first + i);
        history_add_step(audit, step);
        native_call_step(client, (struct baton_wire_request){0}, step, native_end_step);
        if ((i + 1) % KEYS_FOR_A_REQUEST == 0)
            pace();
    }
}

/* Nothing else changes the node meanwhile, so all of its reads are one entry. */
static void read_all(struct client *resp_client, struct client *native_client)
{
    struct entry *audit = history_add(0, ENTRY_IS_AUDIT);
    audit->called = dataset.synced_moment;
    for (unsigned i = 0; i < scenario.databases; i++)
        read_kv(resp_client, audit, &dataset.databases[i]);
    for (const struct table *table = dataset.tables; table < dataset.tables + TABLES_MAX; table++)
        if (table->id)
            read_table(native_client, audit, table);
    clients_await(clients_are_answered);
    for (unsigned i = 0; i < audit->step_count; i++)
        if (audit->steps[i]->fate != STEP_ANSWERED)
            world_fail("the node did not let k%u be read", audit->steps[i]->keys[0]);
    history_end(audit, ENTRY_DONE);
}

static void on_key_count(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    const struct key_range *range = call->context;
    int64_t count = resp_take_header(&reply, ':'), least = 0, most = 0;
    for (unsigned key = range->first; key < range->first + range->count; key++) {
        least += history_start_of(key)->kind && !dataset.keys[key].may_expire;
        most += history_start_of(key)->kind || dataset.keys[key].may_expire;
    }
    if (count < least || count > most)
        world_fail("DBSIZE says %d, where the audit found %d to %d keys", (int)count, (int)least, (int)most);
}

static void count_keys(struct client *client)
{
    for (unsigned i = 0; i < scenario.databases; i++) {
        commands_select(client, dataset.keys[dataset.databases[i].first].database);
        resp_call(client, "DBSIZE", NULL, on_key_count)->context = &dataset.databases[i];
    }
    clients_await(clients_are_answered);
}

/* The scans make a short history of their own, which holds them to the rows that were just read. */
static void scan_tables(void)
{
    for (struct table *table = dataset.tables; table < dataset.tables + TABLES_MAX; table++) {
        struct client *client = table->id ? client_connect(false) : NULL;
        for (int index = 0; client && !client->has_left && index < INDEX_KIND_COUNT; index++) {
            scans_begin_whole(client, table, index);
            clients_await(clients_are_answered);
        }
    }
    history_check();
}

void audit_run(bool may_have_lost_writes)
{
    messages_check();
    events_check();
    world_narrate("the audit begins");
    if (!may_have_lost_writes)
        dataset.synced_moment = world_moment();
    struct client *native_client = client_connect(false), *resp_client = client_connect(true);
    admin_audit_schema(native_client);
    clients_await(clients_are_answered);
    read_all(resp_client, native_client);
    history_check();
    count_keys(resp_client);
    scan_tables();
    if (scenario.has_registry)
        registry_audit();
    dataset.synced_moment = world_moment();
    clients_leave();
}
