#include "node/assembly.h"

#include <errno.h>
#include <limits.h>

#include "base/memory.h"
#include "blocks/io/io.h"
#include "blocks/ldm/tasks.h"
#include "blocks/log/log.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "blocks/recv/recv.h"
#include "blocks/rep/rep.h"
#include "blocks/send/send.h"
#include "blocks/send/subscribers.h"
#include "blocks/tc/scans.h"
#include "config/memory_plan.h"
#include "node/shape.h"
#include "types/types.h"

/* All that can be waiting, so that io finds an epoch behind any other jobs. */
enum { SIGNALS_FOR_A_LONE_TURN = 64 };

/* NULL with Durability=none. */
static struct durable *durable_of(const struct pipeline *pipeline)
{
    return main_block_of(pipeline->lasting.main)->durable;
}

/* All that is worked out from settings that can change. */
static void follow_settings(struct pipeline *pipeline)
{
    const struct settings *settings = pipeline->settings;
    log_set_level(settings->log_level);
    slow_log_trim(&pipeline->slow_log, settings->slow_log_length);
    pipeline->admission.max_clients = MIN(settings->max_clients, pipeline->admission.client_sockets_max);
    pipeline->buffers.input.limit = pipeline->buffers.output.limit = settings->client_buffer_memory / 2;
    pipeline->buffers.reply_bytes_max = MIN(settings->client_output_limit, pipeline->buffers.output.limit);
    pipeline->background_per_mille = settings->background_cpu_share
                                         ? settings->background_cpu_share * (PER_MILLE / 100)
                                         : BACKGROUND_PER_MILLE_DEFAULT;
    pipeline->durability.backlog_bytes_max = memory_plan_backlog_bytes(settings);
    pipeline->store.eviction.overdraft_bytes =
        memory_plan_overdraft_bytes(settings, pipeline->config->machine.memory_bytes);
    store_set_limit(&pipeline->store, settings->data_memory, settings->eviction_policy);
    if (pipeline->membership)
        atomic_store(&pipeline->membership->copies_min, settings->min_in_sync);
}

static void init_shared_state(struct pipeline *pipeline)
{
    const struct settings *settings = pipeline->settings;
    struct time_source *time = pipeline->outside.time;
    pipeline->started_ns = time->monotonic_ns(time);
    pipeline->admission.client_sockets_max = UINT_MAX;
    pipeline->admission.spare_places = SPARE_PLACES;
    durability_init(&pipeline->durability, settings->redo_log_size);
    counter_set(&pipeline->durability.checkpoint_unix_ms, (uint64_t)time->unix_ms(time));
    tallies_init(&pipeline->tallies);
    pipeline->users = users_create_default(bytes_of(settings->password, settings->password_length));
    slow_log_init(&pipeline->slow_log);
    pthread_mutex_init(&pipeline->table_names.lock, NULL);
    scripts_init(&pipeline->scripts, settings);
    pthread_mutex_init(&pipeline->lasting.placement_lock, NULL);
    store_init(&pipeline->store, settings->partitions_per_node, settings->data_memory,
               &pipeline->outside.hasher, ROW_TYPES);
    follow_settings(pipeline);
}

/* For a block that has a thread of its own, and runs on while a reshape replaces the others. So its edges are
 * made now. */
static bool place_on_own_thread(struct pipeline *pipeline, struct block *block,
                                const struct thread_plan *plan, struct crew *crew, struct worker **worker,
                                struct failure *failure)
{
    struct poller *poller = pipeline->outside.network->create_poller(pipeline->outside.network);
    if (!poller)
        return failure_set(failure, "can't make a poller for the %s thread: %s", block_type_name(plan->type),
                           strerror(errno));
    *crew = (struct crew){.time = pipeline->outside.time,
                          .workers = worker,
                          .worker_count = 1,
                          .flush_signals = SIGNALS_FOR_A_LONE_TURN};
    *worker = worker_create(crew, plan, poller);
    (*worker)->placement_lock = &pipeline->lasting.placement_lock;
    worker_place(*worker, block);
    struct block *others[] = {pipeline->lasting.main, pipeline->lasting.log, pipeline->lasting.io};
    for (size_t i = 0; i < COUNT_OF(others) && others[i] != block; i++) {
        block_connect(others[i], block);
        block_connect(block, others[i]);
    }
    return true;
}

static bool add_durability(struct pipeline *pipeline, struct failure *failure)
{
    struct lasting_blocks *lasting = &pipeline->lasting;
    const struct layout *layout = &pipeline->config->layout;
    lasting->log = log_block_create(pipeline);
    lasting->io = io_create(pipeline);
    if (!place_on_own_thread(pipeline, lasting->io, &layout->io, &lasting->io_crew, &lasting->io_worker,
                             failure))
        return false;
    if (!pipeline->membership)
        return true;
    atomic_store(&pipeline->durability.epochs.is_shut, true);
    redo_space_hold_removals(&pipeline->durability.space, REMOVALS_NEED_A_PRIMARY, true);
    lasting->rep = rep_create(pipeline);
    return place_on_own_thread(pipeline, lasting->rep, &layout->rep, &lasting->rep_crew, &lasting->rep_worker,
                               failure);
}

static void destroy_lasting_parts(struct pipeline *pipeline)
{
    main_block_destroy(main_block_of(pipeline->lasting.main));
    if (pipeline_is_durable(pipeline)) {
        log_block_destroy(pipeline->lasting.log);
        io_destroy(pipeline->lasting.io);
    }
    if (pipeline->lasting.rep)
        rep_destroy(pipeline->lasting.rep);
    if (pipeline->lasting.io_worker)
        worker_destroy(pipeline->lasting.io_worker);
    if (pipeline->lasting.rep_worker)
        worker_destroy(pipeline->lasting.rep_worker);
    durability_destroy(&pipeline->durability);
    store_destroy(&pipeline->store);
    tallies_destroy(&pipeline->tallies);
    slow_log_destroy(&pipeline->slow_log);
    pthread_mutex_destroy(&pipeline->table_names.lock);
    users_destroy(pipeline->users);
    scripts_destroy(&pipeline->scripts);
    pthread_mutex_destroy(&pipeline->lasting.placement_lock);
    sharding_destroy(pipeline->sharding);
    membership_destroy(pipeline->membership);
    settings_free(pipeline->settings);
    free(pipeline->settings);
    free(pipeline);
}

struct pipeline *assembly_create(const struct config *config, const struct surroundings *outside,
                                 struct failure *failure)
{
    struct pipeline *pipeline = memory_need_aligned(sizeof *pipeline);
    pipeline->config = config;
    settings_copy(pipeline->settings = memory_need(sizeof *pipeline->settings), &config->settings);
    pipeline->outside = *outside;
    if (outside->arbiter) {
        pipeline->membership = membership_create(&outside->address, outside->time);
        pipeline->outside.time = &pipeline->membership->time;
    }
    init_shared_state(pipeline);
    if ((pipeline->store.is_sharded = outside->arbiter && config->settings.sharded))
        pipeline->sharding = sharding_create(&outside->address);

    pipeline->lasting.main = &main_block_create(pipeline)->block;
    if (config->settings.durability == DURABILITY_NONE || add_durability(pipeline, failure))
        pipeline->shape = shape_create(pipeline, NULL, config->settings.responsiveness, failure);
    if (!pipeline->shape) {
        destroy_lasting_parts(pipeline);
        return NULL;
    }
    shape_build_blocks(pipeline);
    if (durable_of(pipeline))
        durable_start(durable_of(pipeline));
    return pipeline;
}

const struct failure *assembly_start_failure(const struct pipeline *pipeline)
{
    return durable_of(pipeline) ? durable_start_failure(durable_of(pipeline)) : NULL;
}

bool assembly_has_open_work(const struct pipeline *pipeline)
{
    return atomic_load(&pipeline->admission.open_transactions) > 0 ||
           atomic_load(&pipeline->admission.unfinished_tasks) > 0;
}

void assembly_set_admission(struct pipeline *pipeline, enum admission_level admission)
{
    atomic_store(&pipeline->admission.level, admission);
    for (size_t i = 0; i < pipeline->shape->crew.worker_count; i++)
        worker_call(pipeline->shape->crew.workers[i]);
}

/* io and rep go on running, and read settings that never change, so those must not be written. */
void assembly_take_settings(struct pipeline *pipeline, const struct settings *settings)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        if (setting->change != CHANGES_NEVER)
            settings_take(pipeline->settings, settings, setting);
    follow_settings(pipeline);

    if (pipeline->lasting.rep)
        block_call(pipeline->lasting.rep);
    const struct shape *shape = pipeline->shape;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++)
        recv_follow_settings(shape->blocks[BLOCK_RECV][i]);
    for (unsigned i = 0; i < shape->counts[BLOCK_TC]; i++)
        block_set_timer(shape->blocks[BLOCK_TC][i], 0);
}

void assembly_take_users(struct pipeline *pipeline, struct users *users)
{
    struct users *old_users = pipeline->users;
    pipeline->users = users;
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_RECV]; i++)
        recv_follow_users(pipeline->shape->blocks[BLOCK_RECV][i]);
    users_destroy(old_users);
}

/* A round can post signals without counting as work, as a timer does, so rest means that no input is left
 * either. */
static void run_until_rest(struct crew *crew)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = false;
        for (size_t i = 0; i < crew->worker_count; i++)
            is_busy |= worker_run_round(crew->workers[i]);
        for (size_t i = 0; i < crew->worker_count; i++)
            is_busy |= worker_has_input(crew->workers[i]);
    }
}

static bool ldms_are_at_rest(const struct shape *shape)
{
    for (unsigned i = 0; i < shape->counts[BLOCK_LDM]; i++)
        if (!ldm_is_at_rest(shape->blocks[BLOCK_LDM][i]))
            return false;
    return true;
}

bool assembly_settle(struct pipeline *pipeline)
{
    struct crew *crew = &pipeline->shape->crew;
    atomic_store(&pipeline->admission.level, ADMIT_NOTHING);
    crew->is_settling = true;
    run_until_rest(crew);
    bool is_clear = !assembly_has_open_work(pipeline) && ldms_are_at_rest(pipeline->shape);
    crew->is_settling = false;
    return is_clear;
}

static void take_connections(struct pipeline *pipeline, struct connection_queue *connections)
{
    const struct shape *shape = pipeline->shape;
    TAILQ_INIT(connections);
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++) {
        for (struct connection *connection;
             (connection = recv_take_connection(shape->blocks[BLOCK_RECV][i]));) {
            send_give_up_connection(connection->send, connection);
            TAILQ_INSERT_TAIL(connections, connection, reading.in_all);
        }
    }
}

struct shape *assembly_replace_shape(struct pipeline *pipeline, struct shape *shape)
{
    struct shape *old_shape = pipeline->shape;
    struct connection_queue connections;
    take_connections(pipeline, &connections);
    shape_destroy_blocks(pipeline);

    pipeline->shape = shape;
    pipeline->past.reshapes++;
    shape_build_blocks(pipeline);
    if (durable_of(pipeline))
        durable_resume(durable_of(pipeline));
    for (struct connection *connection; (connection = TAILQ_FIRST(&connections));) {
        TAILQ_REMOVE(&connections, connection, reading.in_all);
        listener_assign(pipeline, connection);
        scans_adopt(connection);
        send_adopt(connection->send, connection);
        recv_adopt(connection->recv, connection);
    }
    return old_shape;
}

/* A transaction whose commit was asked for outlives its client. It may be in a deadlock, or lack redo. */
static void end_waits(const struct pipeline *pipeline)
{
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++) {
        struct ldm *ldm = ldm_of(pipeline->shape->blocks[BLOCK_LDM][i]);
        wait_queue_make_all_due(&ldm->waits);
        tasks_give_up_unfinished(ldm);
    }
    if (pipeline_is_durable(pipeline))
        worker_run_round(pipeline->lasting.io_worker);
}

void assembly_close_connections(struct pipeline *pipeline)
{
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_RECV]; i++)
        recv_stop_reading_all(pipeline->shape->blocks[BLOCK_RECV][i]);
    while (!assembly_settle(pipeline))
        end_waits(pipeline);
}

/* The rows in memory may be the last copy. It allows two failures, since a try that is under way already may
 * be bound to fail. */
static void rewrite_lost_files(struct pipeline *pipeline)
{
    const struct crew *crew = &pipeline->shape->crew;
    uint64_t failures_max = durable_of(pipeline)->checkpointer.failed_rewrites + 2;
    io_inspect(pipeline->lasting.io);
    while (durable_hurry_rewrite(durable_of(pipeline), failures_max)) {
        for (size_t i = 0; i < crew->worker_count; i++)
            worker_run_round(crew->workers[i]);
        worker_run_round(pipeline->lasting.io_worker);
    }
}

/* True if either had work. */
static bool run_rep_and_io(const struct lasting_blocks *lasting)
{
    bool is_rep_busy = lasting->rep && worker_run_round(lasting->rep_worker);
    return worker_run_round(lasting->io_worker) || is_rep_busy;
}

/* A node of a group ends no epoch here, since only a drain can do that with its backups. An epoch that is
 * still on its way may never get its copies, and its replies then never leave. */
void assembly_finish_files(struct pipeline *pipeline)
{
    if (!pipeline_is_durable(pipeline))
        return;
    const struct membership *membership = pipeline->membership;
    struct epochs *epochs = &pipeline->durability.epochs;
    if (membership)
        rep_stop(pipeline->lasting.rep);
    if (membership ? atomic_load(&membership->stance) == STANCE_DRAINED : !pipeline_is_loading(pipeline))
        rewrite_lost_files(pipeline);
    durable_stop(durable_of(pipeline));
    if (!pipeline_is_loading(pipeline))
        log_block_begin_stop(pipeline->lasting.log);
    if (membership)
        atomic_store(&epochs->is_shut, true);
    do
        assembly_settle(pipeline);
    while (run_rep_and_io(&pipeline->lasting));
    if (pipeline_is_loading(pipeline))
        return;
    require(membership || atomic_load(&epochs->on_disk) + 1 == atomic_load(&epochs->open));
    io_finish(pipeline->lasting.io);
}

void assembly_destroy(struct pipeline *pipeline)
{
    struct connection_queue connections;
    take_connections(pipeline, &connections);
    shape_destroy_blocks(pipeline);
    for (struct connection *connection = TAILQ_FIRST(&connections), *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, reading.in_all);
        send_free_output(connection);
        subscribers_free(pipeline, connection);
        recv_destroy_connection(pipeline, NULL, connection);
    }
    shape_destroy(pipeline->shape);
    destroy_lasting_parts(pipeline);
}
