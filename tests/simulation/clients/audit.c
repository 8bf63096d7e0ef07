#include "audit.h"

#include "admin.h"
#include "commands.h"
#include "native.h"
#include "resp.h"
#include "scans.h"
#include "world/scenario.h"

static struct entry *add_audit_entry(struct group *group)
{
    struct entry *entry = history_add(group, 0, ENTRY_IS_AUDIT);
    entry->called = dataset.synced_moment;
    return entry;
}

/* With small buffers, the node may close a client that asks for everything at once. */
static void pace(void)
{
    if (scenario_is_short_of_memory())
        clients_await(clients_are_answered);
}

static void expect_done(const struct group *group)
{
    const struct entry *entry;
    STAILQ_FOREACH (entry, &group->entries, link)
        if (entry->traits & ENTRY_IS_AUDIT && entry->fate != ENTRY_DONE)
            world_fail("the node did not let group %u be read", group->number);
}

static void read_kv_group(struct client *client, struct group *group)
{
    struct entry *entry = add_audit_entry(group);
    for (unsigned key = 0; key < GROUP_KEYS; key++) {
        history_add_step(entry, dataset_read_step(VERB_READ, key));
        history_add_step(entry, dataset_read_step(VERB_HMGET, key));
        history_add_step(entry, dataset_read_step(VERB_EXPIRETIME, key));
    }
    commands_send_entry(client, entry, 0);
}

static void on_row(struct call *call, int status, struct bytes body)
{
    native_end_step(call, status, body);
    if (call->step->fate != STEP_ANSWERED)
        world_fail("the audit's read got %d", status);
}

static void read_table(struct client *client, struct table *table)
{
    struct entry **entries = world_allocate(table->group_count * sizeof *entries);
    for (unsigned i = 0; i < table->group_count; i++) {
        entries[i] = add_audit_entry(&table->groups[i]);
        for (unsigned key = 0; key < GROUP_KEYS; key++) {
            history_add_step(entries[i], dataset_read_step(VERB_READ, key));
            native_call_step(client, (struct baton_wire_request){0}, &table->groups[i],
                             entries[i]->steps[key], on_row);
        }
        pace();
    }
    clients_await(clients_are_answered);
    for (unsigned i = 0; i < table->group_count; i++)
        history_end(entries[i], ENTRY_DONE);
}

static void check_groups(struct group *groups, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        expect_done(&groups[i]);
        history_check(&groups[i]);
    }
}

static void on_key_count(struct call *call, int status, struct bytes reply)
{
    (void)call, (void)status;
    int64_t count = resp_take_header(&reply, ':'), least = 0, most = 0;
    for (const struct group *group = dataset.groups; group < dataset.groups + dataset.group_count; group++) {
        for (unsigned key = 0; key < GROUP_KEYS; key++) {
            least += group->start.cells[key].kind && !group->has_near_deadlines;
            most += group->start.cells[key].kind || group->has_near_deadlines;
        }
    }
    if (count < least || count > most)
        world_fail("DBSIZE says %d, where the audit found %d to %d keys", (int)count, (int)least, (int)most);
}

static void audit_kv(void)
{
    struct client *client = client_connect(true);
    for (unsigned i = 0; i < dataset.group_count; i++, pace())
        read_kv_group(client, &dataset.groups[i]);
    clients_await(clients_are_answered);
    check_groups(dataset.groups, dataset.group_count);
    resp_call(client, "DBSIZE", dataset.groups, NULL, on_key_count);
    clients_await(clients_are_answered);
}

/* The scans make a short history of their own, which holds them to the rows that were just read. */
static void audit_table(struct table *table)
{
    struct client *client = table->id ? client_connect(false) : NULL;
    if (client)
        read_table(client, table);
    check_groups(table->groups, table->group_count);
    for (int index = 0; client && !client->has_left && index < INDEX_KIND_COUNT; index++) {
        scans_begin_whole(client, table, index);
        clients_await(clients_are_answered);
    }
    for (unsigned i = 0; i < table->group_count; i++)
        history_check(&table->groups[i]);
}

void audit_run(bool may_have_lost_writes)
{
    world_narrate("the audit begins");
    if (!may_have_lost_writes)
        dataset.synced_moment = world_moment();
    admin_audit_schema(client_connect(false));
    audit_kv();
    for (unsigned i = 0; i < TABLES_MAX; i++)
        audit_table(&dataset.tables[i]);
    dataset.synced_moment = world_moment();
    clients_leave();
}
