#include "blocks/rep/shards.h"

#include "base/log.h"
#include "base/memory.h"
#include "blocks/rep/rep.h"

struct shards *shards_create(struct rep *rep, uint64_t new_map_id)
{
    struct shards *shards = memory_need(sizeof *shards);
    shard_init(&shards->shard, rep->pipeline->settings->node_group, new_map_id);
    STAILQ_INIT(&shards->taking.chunks);
    return shards;
}

void shards_destroy(struct shards *shards, struct pipeline *pipeline)
{
    if (!shards)
        return;
    mesh_destroy(&shards->mesh, pipeline);
    giving_clear(&shards->giving);
    taking_clear(&shards->taking);
    free(shards->shard.records);
    free(shards);
}

void shards_on_records(struct rep *rep, struct cluster_records *records)
{
    struct sharding *sharding = rep->pipeline->sharding;
    struct shard *shard = &rep->shards->shard;
    pthread_mutex_lock(&sharding->lock);
    shard_follow_role(shard, &rep->group);
    free(shard_on_records(shard, &rep->group, records, rep->now_ns));
    sharding->records = shard->records;
    mesh_mark_linked(rep);
    pthread_mutex_unlock(&sharding->lock);
}

void shards_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    if (message->type == LINK_NEWS || link->purpose == LINK_FOR_MESSAGES)
        mesh_on_message(rep, link, message);
    else if (link->is_dialled)
        giving_on_message(rep, link, message);
    else
        taking_on_message(rep, link, message);
}

void shards_on_closed(struct rep *rep, struct link *link)
{
    giving_on_closed(rep, link);
    taking_on_closed(rep, link);
    mesh_on_closed(rep, link);
}

static void describe_duty(const struct shards *shards, struct slot_duty *duty)
{
    shard_describe_duty(&shards->shard, duty);
    duty->serves_reads = !duty->leads && shards->slot_job_count == 0;
}

static bool duties_equal(const struct slot_duty *one, const struct slot_duty *other)
{
    return one->leads == other->leads && one->serves_reads == other->serves_reads &&
           one->drops_hidden == other->drops_hidden && one->is_frozen == other->is_frozen &&
           slot_set_equals(&one->frozen, &other->frozen) && owned_slots_equal(&one->owned, &other->owned);
}

bool shards_is_duty_done(struct shards *shards)
{
    struct slot_duty duty;
    describe_duty(shards, &duty);
    return shards->report.number == shards->duty_number && duties_equal(&duty, &shards->duty);
}

static void give_duty(struct rep *rep)
{
    struct shards *shards = rep->shards;
    struct sharding *sharding = rep->pipeline->sharding;
    struct slot_duty duty;
    describe_duty(shards, &duty);
    if (shards->duty_number && duties_equal(&duty, &shards->duty))
        return;
    pthread_mutex_lock(&sharding->lock);
    sharding->duty = shards->duty = duty;
    atomic_store(&sharding->duty_number, ++shards->duty_number);
    pthread_mutex_unlock(&sharding->lock);
    rep->pipeline->outside.stance_changer->wake(rep->pipeline->outside.stance_changer);
}

bool shards_take_report(struct rep *rep)
{
    struct shards *shards = rep->shards;
    struct sharding *sharding = rep->pipeline->sharding;
    if (!shards->duty_number)
        give_duty(rep);
    if (atomic_load(&sharding->report_number) == shards->report.number)
        return shards->report.number;
    pthread_mutex_lock(&sharding->lock);
    shards->report = sharding->report;
    pthread_mutex_unlock(&sharding->lock);
    const struct owned_slots *owned = &shards->report.data.owned;
    if (owned->group != rep->pipeline->settings->node_group) {
        failure_set(&rep->group.refusal, "it holds the keys of NodeGroup %u", owned->group);
        rep->group.role = GROUP_REFUSED;
    } else if (!shards->shard.leads) {
        shards->shard.data = shards->report.data;
    }
    if (slot_set_count(&owned->set) != counter_get(&sharding->slot_count))
        log_notice("this group has %u of the %d slots", slot_set_count(&owned->set), SLOT_COUNT);
    counter_set(&sharding->slot_count, slot_set_count(&owned->set));
    return true;
}

static void show_outcome(struct sharding *sharding, const struct move_outcome *outcome)
{
    struct move_view *view = &sharding->move;
    view->step = STEP_NONE;
    view->outcome = *outcome;
    if (outcome->kind == MOVE_IS_DONE) {
        counter_add(&sharding->moves_done, 1);
        log_notice("%u slots have moved to group %u", view->slot_count, view->to);
    } else {
        counter_add(&sharding->moves_undone, 1);
        log_warning("%u slots stay here, and don't move to group %u: %s", view->slot_count, view->to,
                    outcome->cause.message);
    }
}

void shards_show_move(struct rep *rep)
{
    struct sharding *sharding = rep->pipeline->sharding;
    const struct shard *shard = &rep->shards->shard;
    pthread_mutex_lock(&sharding->lock);
    bool was_running = sharding->move.step != STEP_NONE;
    if (shard->move.part == MOVE_AS_SOURCE) {
        if (!was_running)
            sharding->move = (struct move_view){0};
        giving_describe(rep, &sharding->move);
    } else if (was_running) {
        show_outcome(sharding, &shard->outcome);
    }
    pthread_mutex_unlock(&sharding->lock);
}

uint64_t shards_advance(struct rep *rep)
{
    struct sharding *sharding = rep->pipeline->sharding;
    pthread_mutex_lock(&sharding->lock);
    shard_follow_role(&rep->shards->shard, &rep->group);
    pthread_mutex_unlock(&sharding->lock);
    uint64_t giving_ns = giving_advance(rep), taking_ns = taking_advance(rep), mesh_ns = mesh_advance(rep);
    give_duty(rep);
    shards_show_move(rep);
    return MIN(MIN(giving_ns, taking_ns), mesh_ns);
}

void shards_propose(struct rep *rep)
{
    struct shards *shards = rep->shards;
    struct arbiter *arbiter = rep->pipeline->outside.arbiter;
    if (!group_is_arbiter_free(&rep->group) ||
        !shard_propose(&shards->shard, &rep->group, rep->now_ns, &shards->swap))
        return;
    rep->group.is_calling = true;
    arbiter->swap_map(arbiter, &shards->swap);
}
