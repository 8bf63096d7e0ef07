#include "blocks/main/errands.h"

#include "config/responsiveness.h"
#include "protocol/resp_reply.h"

#define POLL_NS (200 * NS_PER_US)
#define LAYOUT_TEXT_BYTES_MAX (64 * KIB)

struct errand {
    STAILQ_ENTRY(errand) link;
    struct request request;
    uint8_t sections[]; /* a zero follows them */
};

void errands_init(struct errands *errands, struct pipeline *pipeline, struct outbox *outbox)
{
    *errands = (struct errands){.pipeline = pipeline, .outbox = outbox};
    STAILQ_INIT(&errands->queue);
}

static void drop_first(struct errands *errands)
{
    struct errand *first = STAILQ_FIRST(&errands->queue);
    STAILQ_REMOVE_HEAD(&errands->queue, link);
    free(first);
    free(errands->answer);
    errands->answer = NULL;
    atomic_store(&errands->has_ended, false);
}

void errands_destroy(struct errands *errands)
{
    while (!STAILQ_EMPTY(&errands->queue))
        drop_first(errands);
}

static void poll_soon(const struct errands *errands)
{
    struct block *main = errands->outbox->block;
    block_set_timer(main, main->worker->now_ns + POLL_NS);
}

static void begin_first(const struct errands *errands)
{
    const struct request *request = &STAILQ_FIRST(&errands->queue)->request;
    const struct surroundings *outside = &errands->pipeline->outside;
    struct bytes key = request_key(request), value = request_value(request);
    if (request->opcode == NODE_CONFIG_SET)
        outside->reconfigurer->begin(outside->reconfigurer, key);
    else
        outside->reshaper->begin(outside->reshaper, value.length ? (const char *)value.data : NULL,
                                 key.length ? key.data[0] : -1);
    poll_soon(errands);
}

static bool refuse(const struct errands *errands, const struct request *request, int status,
                   const char *reason)
{
    outbox_refuse_for(errands->outbox, request, status, reason);
    return false;
}

static bool admit_reshape(struct errands *errands, const struct request *request)
{
    struct bytes level = request_key(request), layout = request_value(request);
    if (level.length > 1 || (level.length == 1 && level.data[0] > RESPONSIVENESS_MAX))
        return refuse(errands, request, BATON_REFUSED, "SchedulerResponsiveness must be from 0 to 10");
    if (layout.length > LAYOUT_TEXT_BYTES_MAX || memchr(layout.data, '\0', layout.length))
        return refuse(errands, request, BATON_REFUSED, "a layout must be text of at most 64 KiB");
    if (errands->has_reshape)
        return refuse(errands, request, BATON_BUSY, "another reshape is in progress");
    return errands->has_reshape = true;
}

/* A connection has one short CONFIG SET in flight at most, which bounds the queue. */
void errands_on_request(struct errands *errands, const struct request *request)
{
    if (request->opcode == BATON_WIRE_RESHAPE && !admit_reshape(errands, request))
        return;
    struct errand *errand = memory_need(sizeof *errand + request_sections_length(request) + 1);
    errand->request = *request;
    request_copy_sections(&errand->request, errand->sections);
    outbox_detach(errands->outbox, &errand->request);
    STAILQ_INSERT_TAIL(&errands->queue, errand, link);
    if (errand == STAILQ_FIRST(&errands->queue))
        begin_first(errands);
}

static void answer(struct errands *errands, const struct request *request)
{
    const char *text = errands->answer ? errands->answer : "";
    if (request->opcode == BATON_WIRE_RESHAPE) {
        errands->has_reshape = false;
        outbox_reply(errands->outbox, request, errands->status, bytes_of_string(text), 0);
        return;
    }
    struct buffer *reply = outbox_begin(errands->outbox, request);
    outbox_end(errands->outbox, request,
               errands->status == BATON_OK ? reply_ok(reply) : reply_error(reply, "ERR %s", text), 0);
}

void errands_finish(struct errands *errands, int status, char *answer)
{
    errands->status = status;
    errands->answer = answer;
    atomic_store(&errands->has_ended, true);
}

void errands_on_timer(struct errands *errands)
{
    if (STAILQ_EMPTY(&errands->queue))
        return;
    /* Pairs with the store in errands_finish(). */
    if (!atomic_load(&errands->has_ended)) {
        poll_soon(errands);
        return;
    }
    answer(errands, &STAILQ_FIRST(&errands->queue)->request);
    drop_first(errands);
    if (!STAILQ_EMPTY(&errands->queue))
        begin_first(errands);
}
