#include "blocks/recv/multi.h"

/* A queue this small is kept for the next MULTI, and counts as part of the connection. */
#define KEPT_QUEUE_BYTES (2 * KIB)

/* In the queue, each of these is followed by its arguments, name and all. */
struct queued {
    const struct command *command;
    uint32_t count;
    uint32_t length;
    uint32_t name_length; /* with its framing */
};

static size_t watch_count(const struct session *session)
{
    return session->watches.length / sizeof(struct watch *);
}

static struct watch *watch_at(const struct session *session, size_t index)
{
    return ((struct watch **)(void *)session->watches.data)[index];
}

static void end_watches(struct session *session, struct recv *recv)
{
    for (size_t i = 0; i < watch_count(session); i++) {
        struct watch *watch = watch_at(session, i);
        if (recv)
            *(struct watch_signal *)block_post(&recv->block,
                                               pipeline_owner(recv->pipeline, watch->name.hash)) =
                (struct watch_signal){SIGNAL_UNWATCH, watch};
        else
            watch_let_go(watch);
    }
    if (session->watches.data)
        buffer_free(&session->watches);
}

static void drop_queue(struct multi_queue *queue, struct pipeline *pipeline)
{
    if (unlikely(queue->charged_bytes))
        quota_give(&pipeline->buffers.input, queue->charged_bytes);
    if (unlikely(queue->commands.capacity > KEPT_QUEUE_BYTES))
        buffer_free(&queue->commands);
    buffer_clear(&queue->commands);
    *queue = (struct multi_queue){.commands = queue->commands};
}

void multi_reset(struct session *session, struct pipeline *pipeline, struct recv *recv)
{
    drop_queue(&session->queue, pipeline);
    end_watches(session, recv);
    session->is_in_multi = session->has_refused_in_multi = false;
}

int multi_begin(struct session_call *call, struct buffer *reply)
{
    if (call->session->is_in_multi)
        return reply_error(reply, "ERR MULTI calls can not be nested");
    call->session->is_in_multi = true;
    return reply_ok(reply);
}

static bool make_space(struct multi_queue *queue, struct quota *memory, size_t bytes)
{
    size_t length = queue->commands.length + bytes;
    if (unlikely(length > KEPT_QUEUE_BYTES)) {
        if (!quota_take(memory, length - queue->charged_bytes))
            return false;
        queue->charged_bytes = length;
    }
    return buffer_reserve(&queue->commands, bytes);
}

static int append_to_queue(struct session_call *call)
{
    struct multi_queue *queue = &call->session->queue;
    struct bytes arguments = call->request.arguments, operands = resp_request_after(&call->request, 0);
    struct queued queued = {call->command, call->request.count, (uint32_t)arguments.length,
                            (uint32_t)(arguments.length - operands.length)};
    if (queue->part_count + queued.count > BATON_PARTS_MAX)
        return BATON_TOO_LARGE;
    if (!make_space(queue, &call->recv->pipeline->buffers.input, sizeof queued + arguments.length))
        return BATON_BUFFERS_FULL;

    buffer_append(&queue->commands, bytes_of(&queued, sizeof queued));
    buffer_append(&queue->commands, arguments);
    queue->part_count += queued.count;
    queue->size.commands++;
    queue->size.keys += command_key_count_max(call->command, queued.count);
    write_demand_add(&queue->demand, call->command, operands, queued.count);
    if (unlikely(call->recv->pipeline->sharding))
        slot_reach_add(&queue->reach, call->reach);
    return BATON_OK;
}

/* As in Redis, a transaction that is doomed goes on saying QUEUED, and keeps nothing. */
int multi_queue(struct session_call *call, struct buffer *reply)
{
    struct session *session = call->session;
    int status = session->has_refused_in_multi ? BATON_OK : append_to_queue(call);
    session->has_refused_in_multi |= status != BATON_OK;
    if (session->has_refused_in_multi)
        drop_queue(&session->queue, call->recv->pipeline);
    return status == BATON_OK ? reply_status(reply, "QUEUED") : status;
}

int multi_discard(struct session_call *call, struct buffer *reply)
{
    if (!call->session->is_in_multi)
        return reply_error(reply, "ERR DISCARD without MULTI");
    multi_reset(call->session, call->recv->pipeline, call->recv);
    return reply_ok(reply);
}

static int refuse_exec(struct session_call *call, struct buffer *reply)
{
    if (!call->session->is_in_multi)
        return reply_error(reply, "ERR EXEC without MULTI");
    multi_reset(call->session, call->recv->pipeline, call->recv);
    return reply_error(reply, "EXECABORT Transaction discarded because of previous errors.");
}

/* What recv answers itself is answered now. False if those answers take too much memory. */
OFF_PATH static bool add_answer(struct task *task, struct session_call *call)
{
    struct buffer *answers = &task->list.answers;
    size_t length = answers->length;
    int status = call->command->answer(call, answers);
    if (status != BATON_OK) {
        answers->length = length;
        reply_refusal(answers, status);
    }
    counter_add(&tally_of_command(call->recv->outbox.tally, call->command)->failed,
                reply_is_error(answers, length));
    command_list_add_answer(&task->list, length);
    return task_charge(task, call->recv->pipeline, answers->length - length);
}

static bool add_queued(struct task *task, struct session_call call, struct bytes queue)
{
    uint8_t first_database = call.database;
    for (const uint8_t *at = queue.data; at < queue.data + queue.length;) {
        struct queued queued;
        memcpy(&queued, at, sizeof queued);
        const uint8_t *arguments = at + sizeof queued;
        at = arguments + queued.length;
        session_count(&call, queued.command, bytes_of(arguments, queued.length));
        if (likely(queued.command->run)) {
            command_list_add(&task->list, &call.recv->pipeline->store, queued.command,
                             bytes_of(arguments + queued.name_length, queued.length - queued.name_length),
                             queued.count, call.database);
            continue;
        }
        call.command = queued.command;
        resp_request_init(&call.request, bytes_of(arguments, queued.length), queued.count);
        if (!add_answer(task, &call))
            return false;
    }
    if (unlikely(call.database != first_database))
        task->selected_database = call.database;
    return true;
}

/* It takes over the session's watches. */
static struct task *build_exec(struct session_call *call)
{
    struct session *session = call->session;
    struct task_size size = session->queue.size;
    size.watches = watch_count(session);
    size.keys += size.watches;
    size.argument_bytes = session->queue.commands.length;
    uint8_t *copy;
    struct task *task = task_create(call->recv->pipeline, size, &copy);
    if (!task)
        return NULL;
    task->command = call->command;
    task->list.is_exec = true;
    for (size_t i = 0; i < size.watches; i++)
        command_list_add_watch(&task->list, watch_at(session, i));
    session->watches.length = 0;
    bytes_copy(copy, buffer_bytes(&session->queue.commands));
    if (!add_queued(task, *call, bytes_of(copy, size.argument_bytes)))
        task->refusal = BATON_BUFFERS_FULL;
    return task;
}

bool multi_exec(struct session_call *call)
{
    struct session *session = call->session;
    if (unlikely(!session->is_in_multi || session->has_refused_in_multi))
        return session_answer(call, refuse_exec);
    int status = intake_admit_task(call->recv, call->connection, &session->queue.demand);
    if (status == INTAKE_PAUSES)
        return false;
    struct task *task = status == BATON_OK ? build_exec(call) : NULL;
    if (likely(task))
        intake_issue_task(call->recv, call->connection, task, &session->queue.demand);
    else
        session_refuse(call, status == BATON_OK ? BATON_BUFFERS_FULL : status);
    multi_reset(session, call->recv->pipeline, call->recv);
    return true;
}

static bool has_long_key(const struct session_call *call)
{
    for (struct bytes keys = resp_request_after(&call->request, 0), key; resp_arguments_next(&keys, &key);)
        if (key.length > BATON_KEY_BYTES_MAX)
            return true;
    return false;
}

static int refuse_watch(struct session_call *call, struct buffer *reply)
{
    return call->session->is_in_multi ? reply_error(reply, "ERR WATCH inside MULTI is not allowed")
                                      : command_refuse_long_key(reply);
}

/* The session and the list each hold it. */
static bool add_watch(struct session_call *call, struct command_list *list, struct bytes key)
{
    struct pipeline *pipeline = call->recv->pipeline;
    struct buffer *watches = &call->session->watches;
    struct key_name name = store_name_in_database(&pipeline->store, call->database, key);
    bool has_place =
        watch_count(call->session) < BATON_PARTS_MAX && buffer_reserve(watches, sizeof(struct watch *));
    struct watch *watch = has_place ? watch_create(&name, &pipeline->buffers.input) : NULL;
    watches->failed = false;
    if (!watch)
        return false;
    buffer_append(watches, bytes_of(&watch, sizeof(struct watch *)));
    watch_hold(watch);
    command_list_add_watch(list, watch);
    return true;
}

bool multi_watch(struct session_call *call)
{
    static const struct write_demand none;
    struct session *session = call->session;
    if (session->is_in_multi || has_long_key(call))
        return session_answer(call, refuse_watch);
    if (intake_admit_task(call->recv, call->connection, &none) == INTAKE_PAUSES)
        return false;
    size_t count = call->request.count - 1, earlier_count = watch_count(session);
    uint8_t *unused;
    struct task *task = task_create(
        call->recv->pipeline, (struct task_size){.commands = 1, .keys = count, .watches = count}, &unused);
    if (!task)
        return session_refuse(call, BATON_BUFFERS_FULL);
    for (struct bytes keys = resp_request_after(&call->request, 0), key;
         !task->refusal && resp_arguments_next(&keys, &key);)
        task->refusal = add_watch(call, &task->list, key) ? BATON_OK : BATON_BUFFERS_FULL;
    for (; task->refusal && watch_count(session) > earlier_count;
         session->watches.length -= sizeof(struct watch *))
        watch_let_go(watch_at(session, watch_count(session) - 1));
    task->command = call->command;
    reply_ok(&task->list.answers);
    command_list_add_answer(&task->list, 0);
    intake_issue_task(call->recv, call->connection, task, &none);
    return true;
}

int multi_unwatch(struct session_call *call, struct buffer *reply)
{
    end_watches(call->session, call->recv);
    return reply_ok(reply);
}
