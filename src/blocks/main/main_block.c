#include "blocks/main/main_block.h"

#include "base/memory.h"
#include "blocks/main/durable.h"
#include "blocks/main/report.h"
#include "config/responsiveness.h"

#define RESHAPE_POLL_NS (200 * NS_PER_US)
#define LAYOUT_TEXT_BYTES_MAX (64 * KIB)

static void refuse(struct main_block *main_block, const struct request *request, int status,
                   const char *reason)
{
    outbox_reply(&main_block->outbox, request, status, bytes_of_string(reason), 0);
}

static void on_reshape_request(struct main_block *main_block, const struct request *request)
{
    struct reshape_in_progress *reshape = &main_block->reshape;
    struct bytes level = request_key(request), layout = request_value(request);
    if (level.length > 1 || (level.length == 1 && level.data[0] > RESPONSIVENESS_MAX)) {
        refuse(main_block, request, BATON_REFUSED, "SchedulerResponsiveness must be from 0 to 10");
    } else if (layout.length > LAYOUT_TEXT_BYTES_MAX || memchr(layout.data, '\0', layout.length)) {
        refuse(main_block, request, BATON_REFUSED, "a layout must be text of at most 64 KiB");
    } else if (reshape->is_active) {
        refuse(main_block, request, BATON_BUSY, "another reshape is in progress");
    } else {
        *reshape = (struct reshape_in_progress){.is_active = true, .request = *request};
        if (layout.length)
            bytes_copy((uint8_t *)(reshape->layout = memory_need(layout.length + 1)), layout);
        struct reshaper *reshaper = main_block->pipeline->outside.reshaper;
        reshaper->begin(reshaper, reshape->layout, level.length ? level.data[0] : -1);
        outbox_detach(&main_block->outbox, &reshape->request);
        block_set_timer(&main_block->block, main_block->block.worker->now_ns + RESHAPE_POLL_NS);
    }
}

void main_block_finish_reshape(struct main_block *main_block, int status, char *answer)
{
    main_block->reshape.status = status;
    main_block->reshape.answer = answer;
    atomic_store(&main_block->reshape.has_ended, true);
}

static void answer_reshape_if_ended(struct main_block *main_block)
{
    struct reshape_in_progress *reshape = &main_block->reshape;
    if (!reshape->is_active)
        return;
    /* Pairs with the store in main_block_finish_reshape(). */
    if (!atomic_load(&reshape->has_ended)) {
        block_set_timer(&main_block->block, main_block->block.worker->now_ns + RESHAPE_POLL_NS);
        return;
    }
    outbox_reply(&main_block->outbox, &reshape->request, reshape->status,
                 bytes_of_string(reshape->answer ? reshape->answer : ""), 0);
    free(reshape->answer);
    free(reshape->layout);
    *reshape = (struct reshape_in_progress){0};
}

static void on_node_request(struct main_block *main_block, const struct request *request)
{
    switch (request->opcode) {
    case BATON_WIRE_STATS:
        report_on_stats_request(&main_block->snapshot, main_block->pipeline, &main_block->outbox, request);
        break;
    case BATON_WIRE_RESHAPE:
        on_reshape_request(main_block, request);
        break;
    case BATON_WIRE_CHECKPOINT:
    case BATON_WIRE_BACKUP:
        if (main_block->durable)
            durable_on_request(main_block->durable, request);
        else
            refuse(main_block, request, BATON_REFUSED,
                   "the node runs with Durability=none, so it has no files");
        break;
    case BATON_WIRE_TABLE_CREATE:
    case BATON_WIRE_TABLE_DROP:
    case BATON_WIRE_TABLE_LIST:
    case BATON_WIRE_INDEX_CREATE:
    case BATON_WIRE_INDEX_DROP:
        definitions_on_request(&main_block->definitions, request);
        break;
    default:
        outbox_refuse(&main_block->outbox, request, BATON_BAD_REQUEST);
    }
}

static size_t main_execute(struct block *block, const struct signal *signals, size_t count)
{
    (void)count;
    struct main_block *main_block = main_block_of(block);
    const void *signal = signals;
    switch (signals->kind) {
    case SIGNAL_HTTP_REQUEST:
        report_on_http_request(&main_block->snapshot, main_block->pipeline, &main_block->outbox, signal);
        break;
    case SIGNAL_NODE_REQUEST:
        on_node_request(main_block, signal);
        break;
    case SIGNAL_SCHEMA_CHANGED:
        definitions_on_changed(&main_block->definitions, signal);
        break;
    case SIGNAL_SPACE_ALLOCATED:
        definitions_on_redo_space(&main_block->definitions);
        /* fall through */
    default:
        durable_execute(main_block->durable, signals);
    }
    return 1;
}

static size_t main_work(struct block *block, size_t limit)
{
    (void)limit;
    return listener_accept(&main_block_of(block)->listener, block);
}

static void main_on_timer(struct block *block)
{
    answer_reshape_if_ended(main_block_of(block));
    if (main_block_of(block)->durable)
        durable_on_timer(main_block_of(block)->durable);
}

static void main_before_flush(struct block *block)
{
    outbox_seal(&main_block_of(block)->outbox);
}

struct main_block *main_block_create(struct pipeline *pipeline)
{
    static const struct block_class class = {.type = BLOCK_MAIN,
                                             .execute = main_execute,
                                             .work = main_work,
                                             .on_timer = main_on_timer,
                                             .before_flush = main_before_flush};
    struct main_block *main_block = memory_need_aligned(sizeof *main_block);
    block_init(&main_block->block, &class, MAIN_BLOCK_ID, 0);
    main_block->pipeline = pipeline;
    outbox_init(&main_block->outbox, &main_block->block);
    listener_init(&main_block->listener, pipeline);
    definitions_init(&main_block->definitions, pipeline, &main_block->outbox);
    if (pipeline->settings->durability != DURABILITY_NONE)
        main_block->durable = main_block->definitions.durable =
            durable_create(pipeline, &main_block->outbox, &main_block->definitions);
    return main_block;
}

void main_block_destroy(struct main_block *main_block)
{
    if (main_block->durable)
        durable_destroy(main_block->durable);
    free(main_block->reshape.answer);
    free(main_block->reshape.layout);
    snapshot_destroy(&main_block->snapshot);
    definitions_destroy(&main_block->definitions);
    block_destroy(&main_block->block);
    free(main_block);
}
