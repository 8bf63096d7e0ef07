#include "blocks/plan.h"

#include "base/memory.h"
#include "protocol/resp_encode.h"
#include "signals/outbox.h"

bool plan_charge(struct plan *plan, size_t bytes)
{
    if (!plan->is_out_of_memory && quota_take(&plan->pipeline->buffers.input, bytes))
        plan->charged_bytes += bytes;
    else
        plan->is_out_of_memory = true;
    return !plan->is_out_of_memory;
}

/* NULL, with the plan marked, if there is no memory. */
static void *grow(struct plan *plan, void *items, uint32_t *capacity, size_t wanted, size_t item_size)
{
    void *grown = NULL;
    if (plan_charge(plan, (wanted - *capacity) * item_size))
        grown = memory_try_resize(items, wanted * item_size);
    if (grown)
        *capacity = (uint32_t)wanted;
    plan->is_out_of_memory = !grown;
    return grown;
}

static bool reserve_steps(struct plan *plan, size_t wanted)
{
    struct plan_step *steps = grow(plan, plan->steps, &plan->step_capacity, wanted, sizeof *steps);
    if (steps)
        plan->steps = steps;
    return steps;
}

struct plan *plan_create(struct pipeline *pipeline, size_t expected_steps)
{
    struct plan *plan = memory_need(sizeof *plan);
    plan->pipeline = pipeline;
    reserve_steps(plan, MAX(expected_steps, 1));
    return plan;
}

static void destroy(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].holds_watch)
            watch_let_go(plan->steps[i].request.watch);
    for (uint32_t i = 0; i < plan->command_count; i++)
        buffer_free(&plan->commands[i].carried);
    quota_give(&plan->pipeline->buffers.input, plan->charged_bytes);
    free(plan->notes);
    free(plan->commands);
    free(plan->steps);
    free(plan);
}

struct plan_command *plan_add_command(struct plan *plan, plan_opening *opening)
{
    if (plan->command_count == plan->command_capacity) {
        struct plan_command *commands = grow(plan, plan->commands, &plan->command_capacity,
                                             2 * (size_t)plan->command_count + 1, sizeof *commands);
        if (!commands)
            return NULL;
        plan->commands = commands;
    }
    struct plan_command *command = &plan->commands[plan->command_count++];
    *command = (struct plan_command){.opening = opening, .first_step = plan->step_count};
    return command;
}

static void count_write(struct plan *plan, const struct request *request, unsigned traits)
{
    size_t changes = traits & OPERATION_CHANGES_FIELDS ? 1 + (size_t)request->argument : 1;
    plan->grows |= !(traits & OPERATION_FREES);
    plan->writing_steps++;
    plan->moving_steps += (traits & OPERATION_MOVES_A_ROW) != 0;
    plan->written_bytes += (size_t)request->key_length + request->value_length;
    plan->change_count += changes;
    plan->logged_bytes += changes * request->key_length + request->value_length;
    plan->key_bytes_max = MAX(plan->key_bytes_max, request->key_length);
}

static struct plan_step *append_step(struct plan *plan, const struct request *request)
{
    if (unlikely(plan->is_out_of_memory) ||
        (plan->step_count == plan->step_capacity && !reserve_steps(plan, 2 * (size_t)plan->step_count)))
        return NULL;
    struct plan_step *step = &plan->steps[plan->step_count++];
    *step = (struct plan_step){.request = *request, .command = plan->command_count - 1};
    plan->commands[step->command].step_count++;

    unsigned traits = OPERATION_TABLE[request->opcode].traits;
    plan->traits |= traits;
    if (traits & OPERATION_WRITES)
        count_write(plan, request, traits);
    return step;
}

static struct plan_step *append_key_step(struct plan *plan, const struct request *request)
{
    struct plan_step *step = append_step(plan, request);
    if (step)
        step->request.hash = key_hash_tagged(&plan->pipeline->store.hasher, request_key(request));
    return step;
}

void plan_add_step(struct plan *plan, const struct request *step)
{
    append_key_step(plan, step);
}

void plan_add_partition_steps(struct plan *plan, const struct request *step)
{
    struct request each = *step;
    for (each.id = 0; each.id < plan->pipeline->store.partition_count; each.id++)
        append_step(plan, &each);
}

void plan_add_listing_steps(struct plan *plan, const struct request *step)
{
    plan_add_partition_steps(plan, step);
    if (plan->is_array)
        return;
    plan->notes = memory_need(plan->pipeline->store.partition_count * sizeof *plan->notes);
    for (unsigned i = 0; i < plan->pipeline->store.partition_count; i++)
        plan->notes[i] = (struct key_snapshot){.memory = &plan->pipeline->buffers.input,
                                               .position = step->hash,
                                               .until = (uint64_t)step->argument};
}

void plan_add_watch_step(struct plan *plan, enum operation opcode, struct watch *watch)
{
    struct request request = {.opcode = (uint8_t)opcode,
                              .key = watch->key,
                              .key_length = (uint32_t)watch->name.key.length,
                              .watch = watch};
    struct plan_step *step = append_key_step(plan, &request);
    if (step) {
        step->holds_watch = true;
        watch_hold(watch);
    }
}

enum keyspace_use plan_keyspace_use(const struct plan *plan)
{
    if (plan->traits & OPERATION_ON_PARTITION)
        return plan_writes(plan) ? KEYSPACE_EXCLUSIVE : KEYSPACE_SURVEY;
    return plan_writes(plan) ? KEYSPACE_WRITE : KEYSPACE_SHARE;
}

static void write_command(const struct plan *plan, const struct plan_command *command, struct buffer *reply)
{
    if (command->opening)
        command->opening(command, plan->request.dialect, reply);
    reply->failed |= command->carried.failed;

    /* Neighbours on one ldm wrote side by side, so they are copied as one. */
    const struct plan_step *step = &plan->steps[command->first_step], *end = step + command->step_count;
    while (step < end) {
        const struct plan_step *first = step;
        size_t length = 0;
        for (; step < end && step->output == first->output && step->output_at == first->output_at + length;
             step++)
            length += step->output_length;
        reply->failed |= first->output->failed;
        if (length)
            buffer_append(reply, bytes_of(first->output->data + first->output_at, length));
    }
}

static void write_reply(const struct plan *plan, struct buffer *reply)
{
    if (atomic_load(&plan->is_abandoned)) {
        uint8_t null[RESP_FRAMING_BYTES_MAX];
        uint8_t *end = resp_encode_null_array(null, plan->request.dialect == DIALECT_RESP3 ? RESP3 : RESP2);
        buffer_append(reply, bytes_of(null, (size_t)(end - null)));
        return;
    }
    if (plan->is_array) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < plan->command_count; i++)
            count += !plan->commands[i].is_silent;
        buffer_printf(reply, "*%u\r\n", count);
    }
    for (uint32_t i = 0; i < plan->command_count; i++)
        write_command(plan, &plan->commands[i], reply);
}

void plan_finish(struct plan *plan, struct outbox *outbox, int status, uint64_t epoch)
{
    struct buffer *reply = outbox_begin(outbox, &plan->request);
    if (status == BATON_OK)
        write_reply(plan, reply);
    outbox_end(outbox, &plan->request, status, epoch);
    destroy(plan);
}
