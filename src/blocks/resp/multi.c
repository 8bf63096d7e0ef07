#include "blocks/resp/multi.h"

#include "blocks/resp/planner.h"
#include "blocks/resp/reply.h"

/* In the queue, each of these is followed by its arguments. */
struct queued {
    const struct command *command;
    uint32_t count;
    uint32_t length;
};

static size_t watch_count(const struct session *session)
{
    return session->watches.length / sizeof(struct watch *);
}

static struct watch *watch_at(const struct session *session, size_t index)
{
    return ((struct watch **)(void *)session->watches.data)[index];
}

static void end_watches(struct session *session)
{
    for (size_t i = 0; i < watch_count(session); i++)
        watch_let_go(watch_at(session, i));
    buffer_free(&session->watches);
}

static void drop_queue(struct session *session, struct pipeline *pipeline)
{
    quota_give(&pipeline->buffers.input, session->queue.length);
    buffer_free(&session->queue);
    session->queued_parts = 0;
    session->has_queued_write = false;
}

void multi_reset(struct session *session, struct pipeline *pipeline)
{
    drop_queue(session, pipeline);
    end_watches(session);
    session->is_in_multi = session->has_refused_in_multi = false;
}

int multi_begin(struct call *call, struct buffer *reply)
{
    if (call->session->is_in_multi)
        return reply_error(reply, "ERR MULTI calls can not be nested");
    call->session->is_in_multi = true;
    return reply_ok(reply);
}

static int append_to_queue(struct call *call)
{
    struct session *session = call->session;
    struct bytes arguments = call->request.arguments;
    struct queued queued = {call->command, call->request.count, (uint32_t)arguments.length};
    size_t size = sizeof queued + arguments.length;
    if (session->queued_parts + queued.count > BATON_PARTS_MAX)
        return BATON_TOO_LARGE;
    if (!buffer_reserve(&session->queue, size) || !quota_take(&call->recv->pipeline->buffers.input, size))
        return BATON_BUFFERS_FULL;

    buffer_append(&session->queue, bytes_of(&queued, sizeof queued));
    buffer_append(&session->queue, arguments);
    session->queued_parts += queued.count;
    session->has_queued_write |= command_writes(call->command);
    return BATON_OK;
}

/* As in Redis, a transaction that is doomed goes on saying QUEUED, and keeps nothing. */
int multi_queue(struct call *call, struct buffer *reply)
{
    struct session *session = call->session;
    int status = session->has_refused_in_multi ? BATON_OK : append_to_queue(call);
    session->has_refused_in_multi |= status != BATON_OK;
    if (session->has_refused_in_multi)
        drop_queue(session, call->recv->pipeline);
    return status == BATON_OK ? reply_status(reply, "QUEUED") : status;
}

int multi_discard(struct call *call, struct buffer *reply)
{
    if (!call->session->is_in_multi)
        return reply_error(reply, "ERR DISCARD without MULTI");
    multi_reset(call->session, call->recv->pipeline);
    return reply_ok(reply);
}

int multi_refuse_exec(struct call *call, struct buffer *reply)
{
    if (!call->session->is_in_multi)
        return reply_error(reply, "ERR EXEC without MULTI");
    multi_reset(call->session, call->recv->pipeline);
    return reply_error(reply, "EXECABORT Transaction discarded because of previous errors.");
}

static void plan_watch_checks(const struct session *session, struct plan *plan)
{
    struct plan_command *planned = plan_add_command(plan, NULL);
    if (!planned)
        return;
    planned->is_silent = true;
    for (size_t i = 0; i < watch_count(session); i++)
        plan_add_watch_step(plan, OP_CHECK_WATCH, watch_at(session, i));
}

static void plan_queue(struct call call, struct bytes queue, struct plan *plan)
{
    for (size_t at = 0; at < queue.length && !plan->is_out_of_memory;) {
        struct queued queued;
        memcpy(&queued, queue.data + at, sizeof queued);
        call.command = queued.command;
        resp_request_init(&call.request, bytes_of(queue.data + at + sizeof queued, queued.length),
                          queued.count);
        planner_add(&call, plan);
        at += sizeof queued + queued.length;
    }
}

bool multi_exec(struct call *call)
{
    struct session *session = call->session;
    struct pipeline *pipeline = call->recv->pipeline;
    if (!intake_admits_plan(call->recv, call->connection, session->has_queued_write))
        return false;

    size_t length = session->queue.length;
    const uint8_t *queue = intake_stage(call->recv, call->connection, buffer_bytes(&session->queue));
    if (!queue) {
        multi_reset(session, pipeline);
        intake_reply(call->recv, call->connection, 0, BATON_BUFFERS_FULL, bytes_of(NULL, 0));
        return true;
    }
    struct plan *plan = plan_create(pipeline, watch_count(session) + session->queued_parts / 2);
    plan->is_array = true;
    plan_watch_checks(session, plan);
    multi_reset(session, pipeline);

    uint32_t check_count = plan->step_count;
    plan_queue(*call, bytes_of(queue, length), plan);
    if (check_count > 0 && plan->step_count > check_count)
        plan->steps[check_count].request.flags |= REQUEST_AFTER_EARLIER_STEPS;
    intake_issue_plan(call->recv, call->connection, plan);
    return true;
}

static struct watch *add_watch(struct session *session, struct key_name key, struct quota *memory)
{
    if (watch_count(session) == BATON_PARTS_MAX || !buffer_reserve(&session->watches, sizeof(struct watch *)))
        return NULL;
    struct watch *watch = watch_create(&key, memory);
    if (watch)
        buffer_append(&session->watches, bytes_of(&watch, sizeof(struct watch *)));
    return watch;
}

void multi_plan_watch(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    if (call->session->is_in_multi) {
        reply_error(&planned->carried, "ERR WATCH inside MULTI is not allowed");
        return;
    }
    planned->opening = planner_open_with_ok;
    struct bytes keys = resp_request_after(&call->request, 0), key;
    while (!plan->is_out_of_memory && resp_arguments_next(&keys, &key)) {
        struct watch *watch = add_watch(call->session, store_name_in_database(&plan->pipeline->store, 0, key),
                                        &plan->pipeline->buffers.input);
        if (watch)
            plan_add_watch_step(plan, OP_WATCH, watch);
        else
            plan->is_out_of_memory = true;
    }
}

int multi_unwatch(struct call *call, struct buffer *reply)
{
    end_watches(call->session);
    return reply_ok(reply);
}
