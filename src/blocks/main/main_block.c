#include "blocks/main/main_block.h"

#include "base/memory.h"
#include "blocks/main/durable.h"
#include "blocks/main/report.h"
#include "blocks/main/shard_relay.h"

#define HAS_NO_FILES "the node runs with Durability=none, so it has no files"

static void on_node_request(struct main_block *main_block, const struct request *request)
{
    switch (request->opcode) {
    case BATON_WIRE_STATS:
        report_on_stats_request(&main_block->snapshot, main_block->pipeline, &main_block->outbox, request);
        break;
    case BATON_WIRE_CLUSTER:
        group_relay_on_request(&main_block->group_relay, request);
        break;
    case BATON_WIRE_RESHAPE:
    case NODE_CONFIG_SET:
        errands_on_request(&main_block->errands, request);
        break;
    case BATON_WIRE_CHECKPOINT:
    case BATON_WIRE_BACKUP:
    case BATON_WIRE_WATCH:
    case NODE_SAVE:
    case NODE_BGSAVE:
        if (main_block->durable)
            durable_on_request(main_block->durable, request);
        else
            outbox_refuse_for(&main_block->outbox, request, BATON_REFUSED,
                              request->opcode == BATON_WIRE_WATCH ? HAS_NO_FILES ", and no change events"
                                                                  : HAS_NO_FILES);
        break;
    case BATON_WIRE_TABLE_CREATE:
    case BATON_WIRE_TABLE_DROP:
    case BATON_WIRE_TABLE_LIST:
    case BATON_WIRE_INDEX_CREATE:
    case BATON_WIRE_INDEX_DROP:
    case BATON_WIRE_COLUMN_ADD:
    case BATON_WIRE_COLUMN_DROP:
    case BATON_WIRE_TABLE_RENAME:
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
    case SIGNAL_LINK_ARRIVED:
    case SIGNAL_GROUP_ORDER_DONE:
    case SIGNAL_PRIMARY_CHANGED:
        group_relay_on_signal(&main_block->group_relay, signal);
        break;
    case SIGNAL_COPY_SLOTS:
    case SIGNAL_SLOTS_COPIED:
    case SIGNAL_TAKE_KEYS:
    case SIGNAL_KEYS_TAKEN:
    case SIGNAL_PASS_ON:
    case SIGNAL_PASSED_ON:
        shard_relay_on_signal(block, main_block->pipeline, signals);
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
    errands_on_timer(&main_block_of(block)->errands);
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
    outbox_init(&main_block->outbox, &main_block->block, &pipeline->tallies);
    listener_init(&main_block->listener, pipeline);
    errands_init(&main_block->errands, pipeline, &main_block->outbox);
    main_block->group_relay = (struct group_relay){.pipeline = pipeline, .outbox = &main_block->outbox};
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
    errands_destroy(&main_block->errands);
    snapshot_destroy(&main_block->snapshot);
    definitions_destroy(&main_block->definitions);
    block_destroy(&main_block->block);
    free(main_block);
}
