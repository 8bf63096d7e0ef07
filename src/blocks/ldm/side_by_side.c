#include "blocks/ldm/side_by_side.h"

#include "base/progress.h"
#include "blocks/ldm/key_requests.h"
#include "blocks/ldm/news.h"
#include "blocks/ldm/tasks.h"

enum { GROUP_STEPS = 64, UNCHARGED_BYTES = 16 * KIB, USUAL_PART_BYTES = 128 };

struct part_run {
    struct participant *participant;
    const struct request *request; /* of the last part */
    size_t request_start;          /* of that request's parts in the output */
};

/* A prefetch reads the index, so it too must keep to this ldm's partitions. A whole task has no one hash. */
static inline __attribute__((always_inline)) void
prefetch_steps(const struct ldm *ldm, const struct batch_step *steps, size_t count,
               void (*prefetch)(const struct hash_index *index, uint64_t hash))
{
    for (const struct batch_step *step = steps; step < steps + count; step++) {
        if (!step->key && step->request->kind == SIGNAL_TASK_REQUEST)
            continue;
        uint64_t hash = step->key ? step->key->name.hash : step->request->hash;
        require(ldm_owner_of(ldm, hash) == ldm);
        store_prefetch(&ldm->pipeline->store, step->key ? step->key->name.table : step->request->table, hash,
                       prefetch);
    }
}

/* send can't close a connection for replies that it has not seen yet. True if this one's are too much. */
OFF_PATH static bool charge_output(struct ldm *ldm, const struct part_run *run)
{
    struct participant *participant = run->participant;
    struct client_buffers *buffers = &ldm->pipeline->buffers;
    quota_force(&buffers->output, participant->output.length - participant->charged_bytes);
    participant->charged_bytes = participant->output.length;
    size_t own_bytes = participant->output.length - run->request_start;
    return own_bytes > buffers->reply_bytes_max ||
           (own_bytes > UNCHARGED_BYTES / 2 && quota_is_far_exceeded(&buffers->output));
}

static void run_part(struct ldm *ldm, struct part_run *run, struct batch_step *step)
{
    struct buffer *output = &run->participant->output;
    struct connection *connection = step->request->connection;
    size_t start = output->length;
    if (step->request != run->request)
        *run = (struct part_run){run->participant, step->request, start};
    if (unlikely(connection_is_dropped(connection)) && !step->key->is_written) {
        step->is_lost = true;
        return;
    }
    keyspace_begin_admitted(&ldm->keyspace, 0);
    command_list_run_part(&step->request->task->list, step->key, &ldm->keyspace, output);
    step->epoch = keyspace_end_admitted(&ldm->keyspace);
    step->length = (uint32_t)(output->length - start);
    step->is_lost =
        output->failed || (unlikely(output->length > run->participant->charged_bytes + UNCHARGED_BYTES) &&
                           charge_output(ldm, run));
    output->failed = false;
    if (unlikely(step->is_lost))
        atomic_store(&connection->is_dropped, true);
}

/* Only parts use the time at which the batch was made. That may be earlier than the time of this ldm's last
 * reply to the client, so a whole request reads the clock anew. */
NOT_INLINED static void run_whole(struct ldm *ldm, struct participant *participant,
                                  const struct request *request)
{
    int64_t batch_ms = ldm->keyspace.now_ms;
    ldm->keyspace.now_ms = 0;
    if (stopwatch_is_due(&ldm->stopwatch))
        participant->parts_ns += stopwatch_read(&ldm->stopwatch);
    if (request->kind == SIGNAL_TASK_REQUEST)
        tasks_admit(ldm, request->task);
    else
        key_requests_admit(ldm, ldm, request);
    ldm->keyspace.now_ms = batch_ms;
}

HOT_LOOP static void run_steps(struct ldm *ldm, struct participant *participant)
{
    struct part_run run = {.participant = participant};
    size_t part_count = 0;
    for (size_t first = 0; first < participant->step_count; first += GROUP_STEPS, progress_show()) {
        struct batch_step *steps = participant->steps + first;
        size_t count = MIN(participant->step_count - first, GROUP_STEPS);
        prefetch_steps(ldm, steps, count, hash_index_prefetch_bucket);
        prefetch_steps(ldm, steps, count, hash_index_prefetch_row);
        for (struct batch_step *step = steps; step < steps + count; step++) {
            part_count += step->key != NULL;
            if (likely(step->key))
                run_part(ldm, &run, step);
            else
                run_whole(ldm, participant, step->request);
        }
    }
    counter_add(&ldm->keyspace.tally->operations, part_count);
    participant->parts_ns += stopwatch_read(&ldm->stopwatch);
}

static const struct batch_step *next_part(struct participant *participant)
{
    while (unlikely(!participant->steps[participant->next_step].key))
        participant->next_step++;
    return &participant->steps[participant->next_step++];
}

static void answer(struct ldm *ldm, struct participant *const *by_ldm, struct task *task, uint64_t step_ns)
{
    const struct command_list *list = &task->list;
    struct buffer *reply = outbox_begin(&ldm->outbox, &task->request);
    struct combiner combiner = combiner_begin(list->commands, reply);
    uint64_t epoch = 0;
    for (const struct listed_key *key = list->keys; key < list->keys + list->key_count; key++) {
        struct participant *participant = by_ldm[pipeline_owner(ldm->pipeline, key->name.hash)->index];
        const struct batch_step *step = next_part(participant);
        reply->failed |= step->is_lost;
        if (likely(!keyspace_reply_is_lost(&ldm->keyspace, reply)))
            combiner_add(&combiner, bytes_of(participant->output.data + participant->next_byte, step->length),
                         reply);
        participant->next_byte += step->length;
        epoch = MAX(epoch, step->epoch);
    }
    combiner_end(&combiner, reply);
    outbox_end(&ldm->outbox, &task->request, BATON_OK, epoch);
    struct slow_command command = stopwatch_describe_task(task);
    stopwatch_count(&ldm->stopwatch, &command, step_ns * list->key_count);
    task_destroy(task, ldm->pipeline, &ldm->keyspace);
}

/* A task that ran whole has been freed by now, so it is the request that says whether a task has parts. */
HOT_LOOP static void answer_all(struct ldm *ldm, struct batch *batch)
{
    struct participant *by_ldm[LAYOUT_THREADS_OF_A_TYPE_MAX];
    uint64_t parts_ns = 0, step_count = 0;
    for (struct participant *each = batch->participants;
         each < batch->participants + batch->participant_count; each++) {
        by_ldm[each->ldm->index] = each;
        parts_ns += each->parts_ns;
        step_count += each->step_count;
        /* The replies are charged in their place. */
        if (unlikely(each->charged_bytes))
            quota_give(&ldm->pipeline->buffers.output, each->charged_bytes);
    }
    uint64_t step_ns = parts_ns / MAX(step_count, 1);
    for (const struct request *request = batch->requests; request < batch->requests + batch->request_count;
         request++)
        if (request->has_parts)
            answer(ldm, by_ldm, request->task, step_ns);
    batch_destroy(batch);
}

/* The last one releases the tasks' claims on redo, so each counts its records first. */
void side_by_side_run(struct ldm *ldm, struct batch *batch, struct participant *participant)
{
    if (participant->memory_bytes)
        quota_give(&ldm->pipeline->store.memory, participant->memory_bytes);
    buffer_reserve(&participant->output,
                   MIN(participant->step_count * USUAL_PART_BYTES, UNCHARGED_BYTES - 1));
    participant->output.failed = false;
    ldm->keyspace.now_ms = batch->now_ms;
    run_steps(ldm, participant);
    ldm->keyspace.now_ms = 0;
    if (batch->raises_fences)
        write_fence_lower(ldm->keyspace.fence);
    if (ldm->keyspace.redo)
        redo_settle(&ldm->redo);
    news_end_batch(ldm);
    if (atomic_fetch_sub(&batch->awaited_count, 1) == 1)
        answer_all(ldm, batch);
}
