#include "signals/batch.h"

#include "base/memory.h"

/* What a batch asks of each ldm. */
struct demand {
    uint32_t step_counts[LAYOUT_THREADS_OF_A_TYPE_MAX];
    uint16_t places[LAYOUT_THREADS_OF_A_TYPE_MAX]; /* among the participants */
    size_t step_count;
    size_t memory_bytes;
    bool writes;
    bool needs_loan;
    bool may_wait; /* a part would, if there were an obstacle */
};

static unsigned owner_index(const struct pipeline *pipeline, uint64_t hash)
{
    return pipeline_owner(pipeline, hash)->index;
}

static void add_demand(struct demand *demand, const struct pipeline *pipeline, const struct task *task)
{
    const struct command_list *list = &task->list;
    demand->writes |= (list->traits & COMMAND_WRITES) != 0;
    if (command_list_has_parts(list)) {
        demand->may_wait |= (list->traits & COMMAND_WRITES) || !task->follows_no_write;
        demand->needs_loan |= task->follows_a_claim;
        /* A command's events keep their order only if one ldm runs all of it. */
        unsigned events = pipeline_published_events(pipeline);
        demand->needs_loan |= list->traits & COMMAND_WRITES ? events != 0 : (events & EVENT_MISSED_KEY) != 0;
        demand->memory_bytes += list->demand.memory_bytes;
        for (uint32_t i = 0; i < list->key_count; i++)
            demand->step_counts[owner_index(pipeline, list->keys[i].name.hash)]++;
        return;
    }
    uint16_t owners[LAYOUT_THREADS_OF_A_TYPE_MAX];
    unsigned owner_count = task_find_owners(task, pipeline, owners);
    demand->needs_loan |= owner_count > 1;
    for (unsigned i = 0; i < owner_count; i++)
        demand->step_counts[owners[i]]++;
}

static struct batch *create(struct demand *demand, const struct pipeline *pipeline,
                            const struct request *requests, size_t count)
{
    const struct shape *shape = pipeline->shape;
    unsigned ldm_count = shape->counts[BLOCK_LDM], participant_count = 0;
    memset(demand->step_counts, 0, ldm_count * sizeof *demand->step_counts);
    demand->step_count = demand->memory_bytes = 0;
    demand->writes = demand->needs_loan = demand->may_wait = false;
    for (const struct request *request = requests; request < requests + count; request++) {
        if (request->kind == SIGNAL_TASK_REQUEST) {
            add_demand(demand, pipeline, request->task);
        } else {
            demand->writes |= request_has(request, COMMAND_WRITES);
            demand->step_counts[owner_index(pipeline, request->hash)]++;
        }
    }
    for (unsigned i = 0; i < ldm_count; i++) {
        demand->places[i] = (uint16_t)participant_count;
        participant_count += demand->step_counts[i] > 0;
        demand->step_count += demand->step_counts[i];
    }

    struct batch *batch = memory_need_aligned(sizeof *batch + participant_count * sizeof(struct participant) +
                                              count * sizeof *requests);
    batch->requests = memcpy(batch->participants + participant_count, requests, count * sizeof *requests);
    batch->request_count = count;
    batch->awaited_count = batch->participant_count = participant_count;
    batch->raises_fences = demand->writes && shape->fences;
    for (unsigned i = 0; i < ldm_count; i++)
        if (demand->step_counts[i])
            batch->participants[demand->places[i]].ldm = shape->blocks[BLOCK_LDM][i];
    return batch;
}

static struct participant *add_step(struct batch *batch, const struct demand *demand, unsigned ldm,
                                    struct batch_step step)
{
    struct participant *participant = &batch->participants[demand->places[ldm]];
    participant->steps[participant->step_count++] = step;
    return participant;
}

static void add_steps(struct batch *batch, const struct demand *demand, const struct pipeline *pipeline,
                      struct request *request)
{
    const struct command_list *list = request->kind == SIGNAL_TASK_REQUEST ? &request->task->list : NULL;
    request->has_parts = list && command_list_has_parts(list);
    if (!request->has_parts) {
        unsigned ldm =
            list ? task_sole_owner(request->task, pipeline)->index : owner_index(pipeline, request->hash);
        add_step(batch, demand, ldm, (struct batch_step){.request = request});
        return;
    }
    size_t bytes_left = list->demand.memory_bytes, bytes_each = bytes_left / list->key_count;
    for (const struct listed_key *key = list->keys, *last = key + list->key_count - 1; key <= last; key++) {
        size_t bytes = key == last ? bytes_left : bytes_each;
        add_step(batch, demand, owner_index(pipeline, key->name.hash),
                 (struct batch_step){.request = request, .key = key})
            ->memory_bytes += bytes;
        bytes_left -= bytes;
    }
}

/* No part may fail, so their memory is set aside first. False if there is too little: a borrower then finds
 * out which commands fit. */
static bool split_into_steps(struct batch *batch, const struct demand *demand, struct pipeline *pipeline)
{
    batch->steps = memory_try(demand->step_count * sizeof *batch->steps);
    if (!batch->steps || (demand->memory_bytes && !store_set_aside(&pipeline->store, demand->memory_bytes)))
        return false;
    struct batch_step *steps = batch->steps;
    for (unsigned i = 0; i < batch->participant_count; i++) {
        batch->participants[i].steps = steps;
        steps += demand->step_counts[batch->participants[i].ldm->index];
    }
    for (size_t i = 0; i < batch->request_count; i++)
        add_steps(batch, demand, pipeline, &batch->requests[i]);
    return true;
}

static void post(struct block *from, struct ticket_follower *follower, struct shape *shape,
                 struct batch *batch)
{
    struct ticket_request tickets[LAYOUT_THREADS_OF_A_TYPE_MAX];
    for (unsigned i = 0; i < batch->participant_count; i++) {
        struct participant *participant = &batch->participants[i];
        if (batch->raises_fences)
            write_fence_raise(shape_fence(shape, participant->ldm));
        struct batch_signal *signal = block_post(from, participant->ldm);
        *signal = (struct batch_signal){.kind = SIGNAL_BATCH, .batch = batch, .participant = participant};
        tickets[i] = (struct ticket_request){participant->ldm->index, (struct ticket_signal *)signal};
    }
    tickets_take(&shape->tickets, follower, tickets, batch->participant_count);
}

static bool may_meet_obstacle(const struct demand *demand, const struct pipeline *pipeline)
{
    return demand->may_wait && atomic_load(&pipeline->admission.obstacles) > 0;
}

/* The obstacles are looked at twice. The first look only saves splitting a batch in vain. The second decides,
 * since it comes after the ticket: an obstacle that is counted later stands behind the batch on every ldm.
 * The signals are not published yet, so the batch can still be changed to run on loan. */
void batch_post(struct block *from, struct ticket_follower *follower, struct pipeline *pipeline,
                const struct request *requests, size_t count)
{
    struct demand demand;
    struct batch *batch = create(&demand, pipeline, requests, count);
    bool is_split = !demand.needs_loan && !may_meet_obstacle(&demand, pipeline) &&
                    split_into_steps(batch, &demand, pipeline);
    if (is_split)
        batch->now_ms = pipeline->outside.time->unix_ms(pipeline->outside.time);
    post(from, follower, pipeline->shape, batch);
    batch->is_on_loan = !is_split || may_meet_obstacle(&demand, pipeline);
    if (is_split && batch->is_on_loan)
        quota_give(&pipeline->store.memory, demand.memory_bytes);
}

void batch_post_retry(struct block *from, struct pipeline *pipeline, struct task *task)
{
    struct demand demand;
    struct batch *batch = create(&demand, pipeline, &task->request, 1);
    batch->is_on_loan = true;
    post(from, NULL, pipeline->shape, batch);
}

bool batch_has_participant(const struct batch *batch, const struct block *ldm)
{
    for (unsigned i = 0; i < batch->participant_count; i++)
        if (batch->participants[i].ldm == ldm)
            return true;
    return false;
}

void batch_destroy(struct batch *batch)
{
    for (unsigned i = 0; i < batch->participant_count; i++)
        buffer_free(&batch->participants[i].output);
    free(batch->steps);
    free(batch);
}
