#include "blocks/ldm/blocked_tasks.h"

#include "base/memory.h"
#include "base/progress.h"
#include "blocks/ldm/tasks.h"
#include "commands/access.h"
#include "commands/blocking.h"
#include "signals/batch.h"

static const struct blocking *blocking_of(const struct task *task)
{
    return task->list.commands->command->blocking;
}

static uint32_t awaited_key_count(const struct task *task)
{
    return blocking_of(task)->is_on_first_key ? 1 : task->list.key_count;
}

static struct key_table *table_for(const struct ldm *runner, const struct key_name *name)
{
    return &store_partition(&runner->pipeline->store, name->hash)->blocked_keys;
}

static bool join_queues(struct ldm *runner, struct task *task)
{
    size_t count = awaited_key_count(task), places_size = count * sizeof *task->places;
    size_t keys_size = count * sizeof(struct blocked_key) + task->list.commands->arguments.length;
    if (!task_charge(task, runner->pipeline, places_size + keys_size) ||
        !(task->places = memory_try(places_size)))
        return false;
    for (size_t i = 0; i < count; i++, progress_show()) {
        const struct key_name *name = &task->list.keys[i].name;
        struct blocked_place *place = &task->places[task->place_count];
        *place = (struct blocked_place){.task = task, .fails_with_key = blocking_of(task)->fails_with_key};
        task->place_count += blocked_keys_join(table_for(runner, name), name, place);
    }
    atomic_fetch_add(&runner->pipeline->admission.blocked_clients, 1);
    runner->keyspace.heard_events |= EVENTS_OF_CHANGES;
    return true;
}

/* Once the task is in its connection, recv may take it, but its batch can't run before this one ends. */
static void leave_in_connection(struct ldm *runner, struct task *task)
{
    outbox_detach(&runner->outbox, &task->request);
    task_give_up_claim(task, &runner->keyspace);

    struct connection *connection = task->request.connection;
    atomic_store(&connection->blocked.task, task);
    if (atomic_load(&connection->blocked.end) != BLOCKING_GOES_ON && connection_take_blocked_task(connection))
        batch_post_retry(&runner->block, runner->pipeline, task);
}

static bool meets_held_up_key(const struct ldm *runner, const struct task *task)
{
    for (uint32_t i = 0; i < awaited_key_count(task); i++) {
        const struct key_name *name = &task->list.keys[i].name;
        const struct blocked_key *key = blocked_keys_find(table_for(runner, name), name);
        if (key && key->is_held_up)
            return true;
    }
    return false;
}

/* One that only reads takes nothing from anyone. */
bool blocked_tasks_give_way(struct ldm *runner, struct task *task)
{
    if (task->places || task->waiting || !(task->list.traits & COMMAND_WRITES) ||
        !meets_held_up_key(runner, task) || !join_queues(runner, task))
        return false;
    task->gives_way = true;
    for (struct blocked_place *place = task->places; place < task->places + task->place_count; place++)
        blocked_keys_set_new(place, place->key->is_held_up);
    leave_in_connection(runner, task);
    return true;
}

int blocked_tasks_keep(struct ldm *runner, struct task *task)
{
    if (!task->places && !join_queues(runner, task))
        return BATON_BUFFERS_FULL;
    task->gives_way = false;
    for (struct blocked_place *place = task->places; place < task->places + task->place_count; place++) {
        blocked_keys_set_new(place, false);
        place->seen_changes = place->key->changes;
        if (place->key->is_held_up)
            ready_keys_add(&runner->keyspace.ready_keys, place->key);
    }
    runner->keyspace.has_news |= runner->keyspace.ready_keys.first != NULL;
    leave_in_connection(runner, task);
    return BATON_OK;
}

void blocked_tasks_remove(struct ldm *runner, struct task *task)
{
    for (struct blocked_place *place = task->places; place < task->places + task->place_count; place++)
        blocked_keys_leave(place, &runner->keyspace.ready_keys);
    runner->keyspace.has_news = true;
    atomic_fetch_sub(&runner->pipeline->admission.blocked_clients, 1);
    free(task->places);
}

static bool has_partitions_of(const struct ldm *runner, const struct task *task)
{
    for (uint32_t i = 0; i < task->list.key_count; i++) {
        const struct block *owner = pipeline_owner(runner->pipeline, task->list.keys[i].name.hash);
        if (owner != &runner->block && !(runner->loan && batch_has_participant(runner->loan, owner)))
            return false;
    }
    return true;
}

/* NULL if it is absent. */
static const struct row *row_of(struct ldm *runner, const struct blocked_key *key)
{
    struct access access;
    require(access_locate(&access, &runner->keyspace, &key->entry.name));
    return access_finds_expired(&access) ? NULL : access.row;
}

/* False if it is still on its way. The key is then made ready again when it has run. */
static bool run_again(struct ldm *runner, struct task *task)
{
    if (!connection_take_blocked_task(task->request.connection))
        return false;
    if (has_partitions_of(runner, task))
        return tasks_admit(runner, task);
    batch_post_retry(&runner->block, runner->pipeline, task);
    return false;
}

static void serve_queue(struct ldm *runner, struct blocked_key *key)
{
    key->is_held_up = false;
    for (struct blocked_place *place = TAILQ_FIRST(&key->places), *next; place && !key->is_held_up;
         place = next, progress_show()) {
        next = TAILQ_NEXT(place, in_key);
        if (place->seen_changes == key->changes && !place->is_new)
            continue;
        const struct row *row = row_of(runner, key);
        if (place->is_new || place->fails_with_key || (row && row->kind == blocking_of(place->task)->kind))
            key->is_held_up = !run_again(runner, place->task);
        else if (!row && key->failing_count == 0)
            next = blocked_keys_first_new(key);
    }
}

/* A task that it runs calls this too, and its keys join the same list. */
void blocked_tasks_serve(struct ldm *runner)
{
    if (runner->is_serving_blocked)
        return;
    runner->is_serving_blocked = true;
    for (struct ready_keys *ready = &runner->keyspace.ready_keys; ready->first; ready_keys_drop_first(ready))
        serve_queue(runner, ready->first);
    runner->is_serving_blocked = false;
}
