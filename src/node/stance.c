#include "node/stance.h"

#include "blocks/ldm/logging.h"
#include "blocks/log/log.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "blocks/recv/group_gate.h"
#include "node/assembly.h"
#include "tables/table_fragment.h"

#define GRACE_NS (20 * NS_PER_MS)
#define TRY_AGAIN_NS (500 * NS_PER_US)
#define TRY_DUTY_AGAIN_NS (2 * NS_PER_MS)
/* A former primary closes its clients after this long. Until then their requests are refused, which tells
 * them that those did not run. Some clients look for the new primary only after a close. */
#define DISMISS_AFTER_NS (250 * NS_PER_MS)

static void wake(struct stance_changer *changer)
{
    struct platform *platform = CONTAINER_OF(changer, struct stance_change, changer)->platform;
    platform->wake_supervisor(platform);
}

void stance_change_init(struct stance_change *change, struct platform *platform, struct lifecycle *lifecycle)
{
    *change = (struct stance_change){.changer = {wake}, .platform = platform, .lifecycle = lifecycle};
}

static bool settle(struct pipeline *pipeline)
{
    enum admission_level level = atomic_load(&pipeline->admission.level);
    bool is_at_rest = assembly_settle(pipeline);
    assembly_set_admission(pipeline, level);
    return is_at_rest;
}

static void hold_transactions(struct stance_change *change, bool holds)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    admission_set_hold(&pipeline->admission.transaction_holds, &change->holds_transactions, holds);
}

static void take_stance(struct pipeline *pipeline, enum stance stance)
{
    redo_space_hold_removals(&pipeline->durability.space, REMOVALS_NEED_A_PRIMARY, stance != STANCE_LEADS);
    atomic_store(&pipeline->membership->stance, stance);
    block_call(pipeline->lasting.rep);
}

/* A temporary table has no redo, so this node's rows of it would be stale if it led again. */
static void define_tables_anew(struct pipeline *pipeline, bool empties_temporary)
{
    const struct dictionary *dictionary = &main_block_of(pipeline->lasting.main)->definitions.dictionary;
    for (size_t i = 0; i < dictionary->count; i++) {
        const struct schema *schema = dictionary->schemas[i];
        table_names_set(&pipeline->table_names, schema);
        for (unsigned j = 0; j < pipeline->shape->counts[BLOCK_LDM]; j++) {
            struct partition *first = ldm_of(pipeline->shape->blocks[BLOCK_LDM][j])->partitions[0];
            if (empties_temporary && (schema->table.flags & BATON_TABLE_TEMPORARY))
                table_fragment_drop(first, schema_stored_id(schema));
            table_fragment_define(first, schema);
            table_fragment_define_entries(first, schema);
        }
    }
}

/* The builds that were under way have failed with the last primary. */
static void take_over(struct pipeline *pipeline)
{
    dictionary_drop_unbuilt_indexes(&main_block_of(pipeline->lasting.main)->definitions.dictionary);
    define_tables_anew(pipeline, false);
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++)
        logging_take_over(ldm_of(pipeline->shape->blocks[BLOCK_LDM][i]));
    eviction_raise_ceiling(&pipeline->store);
}

static void lead(struct stance_change *change, enum stance stance)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    if (stance == STANCE_FOLLOWS)
        take_over(pipeline);
    hold_transactions(change, false);
    change->last_epoch = change->dismiss_at_ns = 0;
    log_block_reopen(pipeline->lasting.log);
    take_stance(pipeline, STANCE_LEADS);
}

static void follow(struct stance_change *change, uint64_t now_ns)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    define_tables_anew(pipeline, true);
    main_block_of(pipeline->lasting.main)->durable->applied_position =
        counter_get(&pipeline->durability.space.head);
    hold_transactions(change, false);
    change->last_epoch = 0;
    change->dismiss_at_ns = now_ns + DISMISS_AFTER_NS;
    take_stance(pipeline, STANCE_FOLLOWS);
}

static void for_each_recv(const struct pipeline *pipeline, void (*act)(struct block *recv))
{
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_RECV]; i++)
        act(pipeline->shape->blocks[BLOCK_RECV][i]);
}

static void drain(struct stance_change *change)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    take_stance(pipeline, STANCE_DRAINS);
    for_each_recv(pipeline, group_gate_end_open_work);
    if (settle(pipeline) && !atomic_load(&pipeline->admission.blocked_clients) &&
        main_block_of(pipeline->lasting.main)->definitions.queue_length == 0)
        change->last_epoch = log_block_shut(pipeline->lasting.log);
}

/* False if the threads need not stand still for it. */
static bool needs_a_pause(struct stance_change *change, enum stance stance, uint64_t now_ns)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    if (change->last_epoch) {
        if (atomic_load(&pipeline->durability.epochs.on_disk) >= change->last_epoch)
            take_stance(pipeline, STANCE_DRAINED);
        return false;
    }
    if (!change->holds_transactions)
        change->grace_end_ns = now_ns + GRACE_NS;
    hold_transactions(change, true);
    return stance == STANCE_DRAINS || now_ns >= change->grace_end_ns || !assembly_has_open_work(pipeline);
}

static bool is_as_wanted(const struct stance_change *change, enum stance stance, enum stance wanted)
{
    if (wanted == STANCE_DRAINS || wanted == STANCE_ENDS)
        return stance == STANCE_DRAINED || wanted == STANCE_ENDS;
    return stance == wanted && !change->holds_transactions;
}

uint64_t stance_change_due_ns(const struct stance_change *change)
{
    const struct membership *membership = change->lifecycle->pipeline->membership;
    if (membership &&
        (!is_as_wanted(change, atomic_load(&membership->stance), atomic_load(&membership->wanted_stance)) ||
         slot_duty_is_open(change->lifecycle->pipeline)))
        return change->next_try_ns;
    return change->dismiss_at_ns ? change->dismiss_at_ns : CLOCK_NEVER;
}

static void act(struct stance_change *change, bool is_done, enum stance wanted, uint64_t now_ns)
{
    struct pipeline *pipeline = change->lifecycle->pipeline;
    enum stance stance = atomic_load(&pipeline->membership->stance);
    if (is_done) {
        for_each_recv(pipeline, group_gate_dismiss_clients);
        change->dismiss_at_ns = 0;
    } else if (wanted == STANCE_DRAINS) {
        drain(change);
    } else if (wanted == STANCE_LEADS) {
        lead(change, stance);
    } else {
        require(stance == STANCE_DRAINED);
        follow(change, now_ns);
    }
}

void stance_change_step(struct stance_change *change)
{
    struct lifecycle *lifecycle = change->lifecycle;
    struct pipeline *pipeline = lifecycle->pipeline;
    if (!pipeline->membership)
        return;
    uint64_t now_ns = pipeline->outside.time->monotonic_ns(pipeline->outside.time);
    enum stance stance = atomic_load(&pipeline->membership->stance),
                wanted = atomic_load(&pipeline->membership->wanted_stance);
    bool is_done = is_as_wanted(change, stance, wanted);
    if (wanted == STANCE_DRAINS && stance == STANCE_FOLLOWS)
        wanted = STANCE_LEADS;
    change->next_try_ns = wanted == STANCE_DRAINS && !is_done ? now_ns + TRY_AGAIN_NS : 0;
    bool must_act = is_done ? change->dismiss_at_ns && now_ns >= change->dismiss_at_ns
                            : wanted != STANCE_DRAINS || needs_a_pause(change, stance, now_ns);
    if (!must_act && !slot_duty_is_open(pipeline))
        return;

    lifecycle->threads->pause(lifecycle->threads);
    settle(pipeline);
    if (must_act)
        act(change, is_done, wanted, now_ns);
    if (pipeline->sharding) {
        uint64_t duty_number = atomic_load(&pipeline->sharding->duty_number);
        slot_duty_carry_out(&change->duty_work, pipeline, now_ns);
        if (atomic_load(&pipeline->sharding->report_number) < duty_number)
            change->next_try_ns = now_ns + TRY_DUTY_AGAIN_NS;
    }
    settle(pipeline);
    lifecycle->threads->resume(lifecycle->threads);
}

bool stance_prepare_files(struct ending *ending, struct disk *disk, struct failure *failure)
{
    bool goes_on = true;
    if (ending->kind == ENDING_REFUSED)
        goes_on = failure_set(
            failure,
            "DataDir %s can't join the group: %s. Nothing in it was changed. If the group has the right "
            "data, start this node on an empty DataDir, and it gets a copy; if this node has, see "
            "docs/guides/node-groups.md",
            disk->path, ending->refusal.message);
    else if (ending->kind == ENDING_CUT)
        goes_on = rejoin_cut(disk, ending->common.term, ending->common.epoch, failure);
    else if (ending->kind == ENDING_COPY)
        goes_on = rejoin_install(disk, &ending->copy, ending->cluster, ending->history.terms,
                                 ending->history.term_count, failure);
    rejoin_copy_close(&ending->copy, disk);
    *ending = (struct ending){0};
    return goes_on;
}
