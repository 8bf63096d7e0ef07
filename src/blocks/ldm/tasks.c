#include "blocks/ldm/tasks.h"

#include "base/memory.h"
#include "blocks/ldm/blocked_tasks.h"
#include "blocks/ldm/news.h"
#include "protocol/resp_reply.h"
#include "signals/batch.h"

/* In place of an enum baton_status. */
enum { TASK_WAITS = -3 };

struct task_waiting {
    atomic_uint awaited_count; /* of the waiters */
    bool has_claims;
    bool holds_transactions;
    uint64_t due_ns; /* 0 until it first waits for a lock */
    unsigned count;
    struct place {
        struct ldm *ldm;
        struct waiter *waiter;
    } places[];
};

/* The ldms that own a task's keys. */
struct owners {
    struct ldm *runner;
    unsigned count;
    uint16_t indexes[LAYOUT_THREADS_OF_A_TYPE_MAX];
};

static void find_owners(struct owners *owners, struct ldm *runner, const struct task *task)
{
    owners->runner = runner;
    owners->count = task_find_owners(task, runner->pipeline, owners->indexes);
}

static struct ldm *owner_at(const struct owners *owners, unsigned place)
{
    return ldm_of(owners->runner->pipeline->shape->blocks[BLOCK_LDM][owners->indexes[place]]);
}

/* Any recv block may have held transactions back, and must hear of the end. */
static void hold_transactions(struct ldm *runner, struct task_waiting *waiting, bool holds)
{
    const struct shape *shape = runner->pipeline->shape;
    if (!admission_set_hold(&runner->pipeline->admission.transaction_holds, &waiting->holds_transactions,
                            holds))
        return;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV] && !holds; i++)
        block_wake(&runner->block, shape->blocks[BLOCK_RECV][i]);
}

/* False if there is no room. */
static bool add_waiters(const struct owners *owners, struct task *task)
{
    if (task->waiting)
        return true;
    struct task_waiting *waiting = task->waiting =
        memory_need(sizeof *waiting + owners->count * sizeof *waiting->places);
    /* One that may block has a copy of its arguments. */
    (task->may_block ? outbox_detach : outbox_return_credit)(&owners->runner->outbox, &task->request);
    for (; waiting->count < owners->count; waiting->count++) {
        struct ldm *owner = owner_at(owners, waiting->count);
        size_t uncharged_bytes = waiting->count == 0 ? task->size - task->charged_bytes : 0;
        struct waiter *waiter = wait_queue_add(&owner->waits, &task->request, NULL, uncharged_bytes);
        if (!waiter)
            return false;
        waiting->places[waiting->count] = (struct place){owner, waiter};
    }
    return true;
}

static void remove_waiters(struct ldm *runner, struct task *task)
{
    struct task_waiting *waiting = task->waiting;
    task->waiting = NULL;
    hold_transactions(runner, waiting, false);
    for (unsigned i = 0; i < waiting->count; i++)
        wait_queue_remove(&waiting->places[i].ldm->waits, waiting->places[i].waiter);
    free(waiting);
}

static bool is_held_up(const struct place *place, enum wait_reason reason)
{
    return reason == WAIT_FOR_LOCKS ? place->waiter->missing_claims > 0
                                    : place->ldm->kv_transaction_count > 0;
}

/* All of a task's waits for locks and transactions together have one deadline. */
static int wait_where_held_up(struct ldm *runner, struct task_waiting *waiting, enum wait_reason reason)
{
    unsigned count = 0;
    bool has_timed_out = false;
    for (const struct place *place = waiting->places; place < waiting->places + waiting->count; place++) {
        count += is_held_up(place, reason);
        has_timed_out |= place->waiter->has_timed_out;
    }
    if (count == 0 || has_timed_out)
        return count == 0 ? BATON_OK : BATON_LOCK_TIMEOUT;
    if (!waiting->due_ns) {
        waiting->due_ns = wait_queue_due_ns(&runner->waits, runner->block.worker->now_ns);
        counter_add(&runner->keyspace.tally->lock_waits, 1);
    }
    for (const struct place *place = waiting->places; place < waiting->places + waiting->count; place++)
        if (is_held_up(place, reason))
            wait_queue_wait(&place->ldm->waits, place->waiter, reason, waiting->due_ns);
    atomic_store(&waiting->awaited_count, count);
    return TASK_WAITS;
}

/* Each of these three returns BATON_OK, TASK_WAITS, or the task's error. */

static int await_turn(const struct owners *owners, struct task *task)
{
    unsigned count = 0;
    for (unsigned i = 0; i < owners->count && !task->waiting; i++)
        count += wait_queue_holds(&owner_at(owners, i)->waits, task->request.connection);
    if (count == 0)
        return BATON_OK;
    if (!add_waiters(owners, task))
        return BATON_TOO_MANY_OPERATIONS;
    atomic_store(&task->waiting->awaited_count, count);
    return TASK_WAITS;
}

/* New transactions are held back meanwhile, or the last might never end. */
static int await_transactions(const struct owners *owners, struct task *task)
{
    bool is_in_use = false;
    for (unsigned i = 0; i < owners->count && task->list.empties_kv; i++)
        is_in_use |= owner_at(owners, i)->kv_transaction_count > 0;
    if (!is_in_use)
        return BATON_OK;
    if (!add_waiters(owners, task))
        return BATON_TOO_MANY_OPERATIONS;
    hold_transactions(owners->runner, task->waiting, true);
    return wait_where_held_up(owners->runner, task->waiting, WAIT_FOR_TRANSACTIONS);
}

/* Transactions lock keys only in database 0. */
static struct lock_wish wish_for(const struct task *task, const struct listed_key *key)
{
    struct lock_wish wish = {.name = key->name, .mode = LOCK_EXCLUSIVE, .socket = task->request.connection};
    if (key->is_in_any_database)
        wish.name.table = database_table(0);
    return wish;
}

static bool meets_a_lock(const struct ldm *runner, const struct task *task)
{
    for (const struct listed_key *key = task->list.keys; key < task->list.keys + task->list.key_count;
         key++) {
        struct lock_wish wish = wish_for(task, key);
        if (key->is_written && !locks_allow(&ldm_owner_of(runner, key->name.hash)->locks, &wish))
            return true;
    }
    return false;
}

/* It joins the queues of all its keys at one moment, so tasks never deadlock with each other. */
static bool claim_keys(const struct owners *owners, const struct task *task)
{
    struct waiter *waiters[LAYOUT_THREADS_OF_A_TYPE_MAX];
    for (unsigned i = 0; i < owners->count; i++)
        waiters[owners->indexes[i]] = task->waiting->places[i].waiter;
    for (const struct listed_key *key = task->list.keys; key < task->list.keys + task->list.key_count;
         key++) {
        if (!key->is_written)
            continue;
        struct ldm *owner = ldm_owner_of(owners->runner, key->name.hash);
        struct waiter *waiter = waiters[owner->block.index];
        struct lock_wish wish = wish_for(task, key);
        wish.owner = &waiter->locks;
        struct claim *claim = locks_claim(&owner->locks, &wish);
        if (!claim)
            return false;
        claim->waiter = waiter;
        waiter->missing_claims += !claim->is_granted;
    }
    return task->waiting->has_claims = true;
}

static int await_locks(const struct owners *owners, struct task *task)
{
    if (!task->waiting || !task->waiting->has_claims) {
        if (!(task->list.traits & COMMAND_WRITES) || !meets_a_lock(owners->runner, task))
            return BATON_OK;
        if (!add_waiters(owners, task) || !claim_keys(owners, task))
            return BATON_TOO_MANY_OPERATIONS;
    }
    return wait_where_held_up(owners->runner, task->waiting, WAIT_FOR_LOCKS);
}

OFF_PATH static int await_obstacles(struct ldm *runner, struct task *task)
{
    struct owners owners;
    find_owners(&owners, runner, task);
    int status = await_turn(&owners, task);
    if (status == BATON_OK)
        status = await_transactions(&owners, task);
    return status == BATON_OK ? await_locks(&owners, task) : status;
}

static bool runs_several_commands(const struct command_list *list)
{
    return list->is_exec || (list->traits & COMMAND_IS_SCRIPT);
}

static void end_redo_reserve(struct keyspace *keyspace)
{
    if (unlikely(keyspace->has_redo_reserve)) {
        keyspace->has_redo_reserve = false;
        redo_space_end_script(keyspace->redo->space);
    }
}

/* A task that has blocked has given up its claim on redo, and claims it again here. An EXEC or a script can't
 * wait once it runs. So it claims ahead for the rows that it may copy, and has a reserve set aside for the
 * rest. If the disk has less than that, it runs anyway, and each of its commands may be refused. Returns an
 * enum baton_status, or REDO_PENDING. */
OFF_PATH static int claim_ahead(struct ldm *runner, const struct task *task)
{
    const struct command_list *list = &task->list;
    struct redo *redo = &runner->redo;
    if (task->places && list->demand.writes)
        return redo_claim(redo, list->demand.redo_bytes,
                          list->demand.grows ? REDO_FOR_DATA : REDO_FOR_FREEING);
    if (!runs_several_commands(list))
        return BATON_OK;
    size_t copy_bytes_max =
        redo->space->transaction_bytes_max + list->copy_count * (size_t)REDO_CHANGE_OVERHEAD_BYTES;
    size_t copy_bytes =
        list->copy_count ? MIN(command_list_measure_copies(list, &runner->keyspace), copy_bytes_max) : 0;
    int status = redo_space_begin_script(redo->space, copy_bytes);
    if (status == REDO_PENDING)
        return REDO_PENDING;
    runner->keyspace.has_redo_reserve = status == BATON_OK;
    if (copy_bytes && redo_claim_for_copies(redo, copy_bytes) == REDO_PENDING) {
        end_redo_reserve(&runner->keyspace);
        return REDO_PENDING;
    }
    return BATON_OK;
}

/* False if there is no room to wait. */
OFF_PATH static bool wait_for_redo(struct ldm *runner, struct task *task)
{
    struct owners owners;
    find_owners(&owners, runner, task);
    durability_ask_for_space(&runner->pipeline->durability, &runner->block, runner->pipeline->lasting.log);
    if (!add_waiters(&owners, task))
        return false;
    const struct place *place = task->waiting->places;
    wait_queue_wait(&place->ldm->waits, place->waiter, WAIT_FOR_REDO, 0);
    atomic_store(&task->waiting->awaited_count, 1);
    return true;
}

/* Any of its partitions may have garbage that makes the room. */
static bool has_memory(const struct ldm *runner, const struct command_list *list)
{
    for (uint32_t i = list->watch_count; i < list->key_count; i++)
        if (partition_make_room(store_partition(&runner->pipeline->store, list->keys[i].name.hash),
                                list->demand.memory_bytes))
            return true;
    return list->key_count == list->watch_count;
}

static int run(struct ldm *runner, struct task *task, struct buffer *reply)
{
    struct keyspace *keyspace = &runner->keyspace;
    struct command_list *list = &task->list;
    if (list->demand.grows && unlikely(!has_memory(runner, list)))
        return BATON_DATA_MEMORY_FULL;
    if (unlikely((list->traits & COMMAND_CLAIMS) || task->places) && keyspace->redo) {
        int status = claim_ahead(runner, task);
        if (status != BATON_OK)
            return status;
    }
    struct write_fence *fence = list->traits & COMMAND_WRITES ? keyspace->fence : NULL;
    write_fence_raise(fence);
    keyspace_begin_admitted(keyspace, list->demand.bytes);
    keyspace->has_begun = runs_several_commands(list);
    keyspace->user = task->request.connection->user;
    bool had_written = keyspace->has_written;
    keyspace->has_written = false;
    int status = command_list_run(list, keyspace, reply);
    uint64_t epoch = keyspace_end_admitted(keyspace);
    end_redo_reserve(keyspace);
    if (keyspace->has_written && keyspace->redo)
        epoch = redo_await(keyspace->redo);
    keyspace->has_written |= had_written;
    task->awaited_epoch = MAX(task->awaited_epoch, epoch);
    write_fence_lower(fence);
    return status;
}

/* All commands of a task see one time. After a heavy task, those behind it read the clock anew. */
NOT_INLINED static void time_task(struct ldm *runner, const struct task *task, bool is_heavy)
{
    if (runner->keyspace.was_heavy)
        runner->keyspace.now_ms = 0;
    runner->keyspace.was_heavy = false;
    evictor_answer_alarm(runner);
    stopwatch_count_task(&runner->stopwatch, task, is_heavy);
}

static void finish(struct ldm *runner, struct task *task, int status)
{
    if (unlikely(task->selected_database >= 0) && task->list.has_run)
        atomic_store(&task->request.connection->database, (uint8_t)task->selected_database);
    outbox_end(&runner->outbox, &task->request, status, task->awaited_epoch);
    counter_add(&runner->keyspace.tally->operations, task->list.has_run ? MAX(task->list.key_count, 1) : 0);
    if (task->list.is_exec)
        counter_add(task->list.has_run ? &runner->keyspace.tally->commits : &runner->keyspace.tally->aborts,
                    1);
    if (unlikely(task->waiting))
        remove_waiters(runner, task);
    if (unlikely(task->places))
        blocked_tasks_remove(runner, task);
    if (unlikely(task->is_unfinished))
        atomic_fetch_sub(&runner->pipeline->admission.unfinished_tasks, 1);
    bool is_heavy =
        runner->keyspace.was_heavy || (task->list.demand.bytes | runner->outbox.last_length) >= HEAVY_BYTES;
    if (unlikely(is_heavy || task->ran_ns || stopwatch_is_due(&runner->stopwatch)))
        time_task(runner, task, is_heavy);
    task_destroy(task, runner->pipeline, &runner->keyspace);
    news_spread(runner);
}

static bool has_stopped_blocking(const struct task *task)
{
    const struct connection *connection = task->request.connection;
    return atomic_load(&connection->blocked.end) != BLOCKING_GOES_ON || connection_is_dropped(connection);
}

static void answer_timeout(struct ldm *runner, struct task *task)
{
    struct connection_blocked *blocked = &task->request.connection->blocked;
    struct buffer *reply = outbox_begin(&runner->outbox, &task->request);
    enum blocking_end end = atomic_load(&blocked->end);
    if (end == BLOCKING_FAILS)
        reply_error(reply, "UNBLOCKED client unblocked via CLIENT UNBLOCK");
    else if (end == BLOCKING_HAS_MOVED)
        sharding_write_redirection(runner->pipeline->sharding, slot_of_key(task->list.keys->name.key), reply);
    else if (end != BLOCKING_ENDS_SILENTLY)
        reply_null_array(reply, task->list.version);
    atomic_store(&blocked->was_ended_early, true);
    finish(runner, task, BATON_OK);
}

static void refuse(struct ldm *runner, struct task *task, int status)
{
    outbox_begin(&runner->outbox, &task->request);
    finish(runner, task, status);
}

static void block(struct ldm *runner, struct task *task)
{
    if (has_stopped_blocking(task)) {
        answer_timeout(runner, task);
        return;
    }
    if (task->waiting)
        remove_waiters(runner, task);
    int status = blocked_tasks_keep(runner, task);
    if (status != BATON_OK)
        refuse(runner, task, status);
}

static void leave_unfinished(struct ldm *runner, struct task *task)
{
    outbox_return_credit(&runner->outbox, &task->request);
    if (!task->is_unfinished)
        atomic_fetch_add(&runner->pipeline->admission.unfinished_tasks, 1);
    task->is_unfinished = true;
    STAILQ_INSERT_TAIL(&runner->unfinished_tasks, task, in_unfinished);
    runner->block.worker->has_long_work = true;
}

/* For a run that has left no reply. Returns what tasks_admit() does. */
OFF_PATH static bool put_off(struct ldm *runner, struct task *task, int outcome)
{
    outbox_cancel(&runner->outbox);
    task->ran_ns += stopwatch_read(&runner->stopwatch);
    bool is_settled = outcome == COMMAND_BLOCKS;
    if (outcome == COMMAND_BLOCKS)
        block(runner, task);
    else if (outcome == COMMAND_UNFINISHED)
        leave_unfinished(runner, task);
    else if ((is_settled = !wait_for_redo(runner, task)))
        refuse(runner, task, BATON_TOO_MANY_OPERATIONS);
    news_spread(runner);
    return is_settled;
}

HOT_LOOP bool tasks_admit(struct ldm *runner, struct task *task)
{
    int status = task->refusal;
    /* A timeout says that there was nothing to take, which one that gives way doesn't know yet. */
    if (unlikely(task->places) && !task->gives_way && has_stopped_blocking(task)) {
        answer_timeout(runner, task);
        return true;
    }
    /* Replies that nobody will get are not worth the work. */
    if (!(task->list.traits & (COMMAND_WRITES | COMMAND_PUBLISHES)) &&
        unlikely(connection_is_dropped(task->request.connection)))
        status = BATON_BUFFERS_FULL;
    else if (unlikely(atomic_load_explicit(&runner->pipeline->admission.obstacles, memory_order_relaxed)) &&
             status == BATON_OK)
        status = await_obstacles(runner, task);
    if (unlikely(status == TASK_WAITS) || (unlikely(task->may_block) && blocked_tasks_give_way(runner, task)))
        return false;

    struct buffer *reply = outbox_begin(&runner->outbox, &task->request);
    if (likely(status == BATON_OK))
        status = run(runner, task, reply);
    if (unlikely(status == COMMAND_BLOCKS) && !task->may_block)
        status = BATON_OK;
    if (unlikely(status < BATON_OK))
        return put_off(runner, task, status);
    finish(runner, task, status);
    return true;
}

void tasks_resume(struct ldm *ldm, const struct waiter *waiter)
{
    struct task *task = waiter->request.task;
    if (atomic_fetch_sub(&task->waiting->awaited_count, 1) == 1)
        batch_post_retry(&ldm->block, ldm->pipeline, task);
}

/* Each round takes a ticket, which all later requests wait for, so only one is under way at a time. None
 * starts while the node settles, since that would lengthen the pause. */
bool tasks_continue_one(struct ldm *ldm)
{
    struct task *task = STAILQ_FIRST(&ldm->unfinished_tasks);
    if (!task || ldm->served_ticket < ldm->continued_ticket ||
        (ldm->block.worker->crew->is_settling && !task->refusal))
        return false;
    STAILQ_REMOVE_HEAD(&ldm->unfinished_tasks, in_unfinished);
    batch_post_retry(&ldm->block, ldm->pipeline, task);
    ldm->continued_ticket = atomic_load(&ldm->pipeline->shape->tickets.last_numbers[ldm->block.index]);
    return true;
}

void tasks_give_up_unfinished(struct ldm *ldm)
{
    struct task *task;
    STAILQ_FOREACH (task, &ldm->unfinished_tasks, in_unfinished)
        task->refusal = BATON_BUSY;
}
