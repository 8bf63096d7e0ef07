#include "node/slot_duty.h"

#include "blocks/ldm/ldm.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "blocks/recv/slot_gate.h"
#include "blocks/send/subscribers.h"

#define FREEZE_GRACE_NS (40 * NS_PER_MS)

static struct ldm *ldm_at(const struct pipeline *pipeline, unsigned index)
{
    return ldm_of(pipeline->shape->blocks[BLOCK_LDM][index]);
}

static struct owned_slots logged_slots(const struct pipeline *pipeline)
{
    const struct slot_ledger *ledger = pipeline->store.partitions[0]->ledger;
    return ledger ? ledger->owned : (struct owned_slots){.group = (uint16_t)pipeline->settings->node_group};
}

/* False if it can't be logged just now. */
static bool take_slots(struct pipeline *pipeline, const struct owned_slots *owned)
{
    struct owned_slots logged = logged_slots(pipeline);
    if (!owned->map_id || owned_slots_equal(owned, &logged))
        return true;
    if (atomic_load(&pipeline->membership->stance) != STANCE_LEADS ||
        !durable_log_slots(main_block_of(pipeline->lasting.main)->durable, owned))
        return false;
    for (unsigned i = 0; i < pipeline->store.partition_count; i++)
        slot_ledger_follow(pipeline->store.partitions[i], owned);
    return true;
}

/* A duty that was meant for another stance lets nothing in. */
static void set_gate(const struct duty_work *work, struct pipeline *pipeline)
{
    const struct slot_duty *duty = &work->duty;
    struct owned_slots owned = logged_slots(pipeline);
    bool suits_stance = duty->leads != membership_follows(pipeline->membership);
    bool serves = suits_stance && (duty->leads ? duty->owned.map_id : duty->serves_reads);
    struct slot_gate *gate = &pipeline->sharding->gate;
    *gate = (struct slot_gate){.frozen = duty->frozen,
                               .is_frozen =
                                   duty->is_frozen || (!serves && !membership_follows(pipeline->membership)),
                               .has_tables = owned.map_id && owned.table_group == owned.group};
    if (serves)
        gate->served = owned.set;
    slot_set_subtract(&gate->served, &duty->frozen);

    for (unsigned i = 0; i < pipeline->store.partition_count && owned.map_id; i++)
        pipeline->store.partitions[i]->ledger->drops_hidden = serves && duty->drops_hidden;
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++)
        upkeep_start(ldm_at(pipeline, i));
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_RECV]; i++)
        slot_gate_redirect_blocked_clients(pipeline->shape->blocks[BLOCK_RECV][i], &owned.set);
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_SEND]; i++)
        subscribers_keep_to_slots(pipeline->shape->blocks[BLOCK_SEND][i], &owned.set);
}

/* A reshape leaves the changes of the open epoch as leading parts. */
static uint64_t find_last_epoch(const struct pipeline *pipeline)
{
    const struct epochs *epochs = &pipeline->durability.epochs;
    bool has_changes = !STAILQ_EMPTY(&epochs->leading_parts);
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++)
        has_changes |= ldm_at(pipeline, i)->redo.is_awaited;
    return atomic_load(&epochs->open) - !has_changes;
}

static void report(struct pipeline *pipeline, uint64_t number, bool has_failed)
{
    const struct store *store = &pipeline->store;
    struct duty_report report = {number, has_failed, .data.owned = logged_slots(pipeline),
                                 .last_epoch = find_last_epoch(pipeline),
                                 .name = partition_logged_name(store->partitions[0], database_table(0))};
    report.data.has_rows = main_block_of(pipeline->lasting.main)->definitions.dictionary.count > 0 ||
                           store_count_keys(store, 0).keys > 0;
    for (unsigned database = 1; database < DATABASE_COUNT; database++)
        report.data.has_other_databases |= store_count_keys(store, database).keys > 0;
    struct sharding *sharding = pipeline->sharding;
    pthread_mutex_lock(&sharding->lock);
    sharding->report = report;
    pthread_mutex_unlock(&sharding->lock);
    atomic_store(&sharding->report_number, number);
    block_call(pipeline->lasting.rep);
}

/* A freeze must leave no change to come (rule 12 of docs/internals/shards.md). After the pause, only a
 * transaction on `kv`, or a request that waits, can still change a key. */
static bool may_freeze(const struct pipeline *pipeline)
{
    return atomic_load(&pipeline->admission.obstacles) == 0;
}

void slot_duty_carry_out(struct duty_work *work, struct pipeline *pipeline, uint64_t now_ns)
{
    struct sharding *sharding = pipeline->sharding;
    pthread_mutex_lock(&sharding->lock);
    struct slot_duty duty = sharding->duty;
    uint64_t number = atomic_load(&sharding->duty_number);
    pthread_mutex_unlock(&sharding->lock);

    bool is_open = number != atomic_load(&sharding->report_number);
    bool must_wait = is_open && duty.is_frozen && !work->duty.is_frozen && !may_freeze(pipeline);
    bool has_failed = must_wait && work->holds_transactions && now_ns >= work->gives_up_ns;
    if (admission_set_hold(&pipeline->admission.transaction_holds, &work->holds_transactions,
                           must_wait && !has_failed))
        work->gives_up_ns = now_ns + FREEZE_GRACE_NS;

    bool is_done = is_open && !must_wait && take_slots(pipeline, &duty.owned);
    if (is_done)
        work->duty = duty;
    set_gate(work, pipeline);
    if (is_done || has_failed)
        report(pipeline, number, has_failed);
}
