#include "node/node.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "cluster/etcd.h"
#include "disk/directory.h"
#include "machine/machine.h"
#include "node/assembly.h"
#include "node/crash_handler.h"
#include "node/data_dir.h"
#include "node/process_memory.h"
#include "node/process_signals.h"
#include "node/rcu.h"
#include "node/service_manager.h"
#include "node/threads.h"
#include "store/heap.h"

#define POLL_NS (2 * NS_PER_MS)

/* After it has loaded, a node of a group is announced when it leads or is in sync, or else after this long.
 */
#define JOIN_WAIT_NS_MAX (5 * NS_PER_SECOND)
#define LEAVE_WAIT_NS_MAX (1500 * NS_PER_MS)

enum { LOADING_POLLS_FOR_A_PURGE = 8 };

static uint64_t monotonic_ns(struct time_source *source)
{
    (void)source;
    return clock_monotonic_ns();
}

static int64_t unix_ms(struct time_source *source)
{
    (void)source;
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_MS);
}

static int64_t unix_us(struct time_source *source)
{
    (void)source;
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_US);
}

static uint64_t boot_ns(struct time_source *source)
{
    (void)source;
    return clock_read_ns(CLOCK_BOOTTIME);
}

static struct threads *start_threads(struct platform *platform, const struct crew *crew,
                                     struct failure *failure)
{
    return threads_start(crew, &CONTAINER_OF(platform, struct node, platform)->watchdog_thread.watchdog,
                         failure);
}

static void note_layout(struct platform *platform, const char *name)
{
    (void)platform;
    crash_handler_note_layout(name);
}

static void note_settings(struct platform *platform, const struct settings *settings)
{
    listening_follow_settings(&CONTAINER_OF(platform, struct node, platform)->listening, settings);
}

static void wake_supervisor(struct platform *platform)
{
    process_signals_wake(CONTAINER_OF(platform, struct node, platform)->supervisor);
}

static bool open_files_and_sockets(struct node *node, const struct options *options, struct failure *failure)
{
    const struct config *config = &options->config;
    struct notices notices = {0};
    node->client_limits = client_limits_plan(config, &notices);
    notices_log(&notices);
    notices_free(&notices);
    uint64_t seed;
    return data_dir_open(&node->disk, &config->settings, failure) &&
           (!options->leaves_cluster || (machine_draw_random(&seed, sizeof seed, failure) &&
                                         data_dir_leave_cluster(node->disk, seed, failure))) &&
           listening_open(&node->listening, &config->settings, failure);
}

static bool surround(struct node *node, const struct options *options, struct surroundings *outside,
                     struct failure *failure)
{
    const struct settings *settings = &options->config.settings;
    *outside = (struct surroundings){.network = &node->network,
                                     .listeners = node->listening.sockets,
                                     .listener_count = node->listening.count,
                                     .port = node->listening.port,
                                     .tls = options->credentials.tls,
                                     .time = &node->time,
                                     .grace_periods = &node->grace_periods,
                                     .reshaper = &node->reshape.reshaper,
                                     .reconfigurer = &node->reconfigure.reconfigurer,
                                     .disk = node->disk,
                                     .stance_changer = &node->stance_change.changer,
                                     .ending = &node->ending,
                                     .is_held_up = &node->watchdog_thread.watchdog.finds_one_held_up};
    if (!machine_draw_random(&outside->hasher, sizeof outside->hasher, failure))
        return false;
    if (!settings->arbiter)
        return true;
    require(node_address_parse(&outside->address, settings->advertise_address ? settings->advertise_address
                                                                              : node->listening.first.text));
    return (outside->arbiter = node->arbiter = etcd_open(settings, failure));
}

/* `in_force` is NULL for the first pipeline. */
static bool start(struct node *node, struct options *options, const struct settings *in_force,
                  struct failure *failure)
{
    reshape_init(&node->reshape, &node->platform, &node->lifecycle);
    reconfigure_init(&node->reconfigure, &node->platform, &node->lifecycle);
    stance_change_init(&node->stance_change, &node->platform, &node->lifecycle);
    crash_handler_note_layout(options->config.layout.name);
    struct surroundings outside;
    if (!surround(node, options, &outside, failure) ||
        !(node->pipeline = assembly_create(&options->config, &outside, failure)))
        return false;
    if (options->credentials.users)
        assembly_take_users(node->pipeline, options->credentials.users);
    options->credentials.users = NULL;
    if (!in_force)
        process_memory_divide();
    node->pipeline->admission.max_clients = node->client_limits.clients;
    node->pipeline->admission.client_sockets_max = node->client_limits.clients_max;
    node->pipeline->admission.spare_places = node->client_limits.spare_places;
    if (in_force)
        assembly_take_settings(node->pipeline, in_force);
    if (lifecycle_start(&node->lifecycle, &node->platform, node->pipeline, failure))
        return true;
    assembly_destroy(node->pipeline);
    return false;
}

/* Settings can change while the node loads, too. */
static enum stop_order await_signals(struct node *node, uint64_t until_ns)
{
    bool wants_reload = false;
    enum stop_order order = process_signals_await(until_ns, &wants_reload);
    if (wants_reload)
        reload_run(&node->reload, &node->lifecycle);
    reconfigure_step(&node->reconfigure);
    return order;
}

/* Returns when the node has loaded, has failed to, or is to stop. */
static enum stop_order await_loading(struct node *node)
{
    enum stop_order order = STOP_NOT_ORDERED;
    for (unsigned polls = 1;
         !order && pipeline_is_loading(node->pipeline) && !assembly_start_failure(node->pipeline); polls++) {
        /* Replay frees memory far faster than it would go back by itself. */
        if (polls % LOADING_POLLS_FOR_A_PURGE == 0)
            heap_purge_all();
        order = await_signals(node, clock_monotonic_ns() + POLL_NS);
    }
    return order;
}

static void announce_ready(struct node *node)
{
    printf("batond ready on %s\n", node->listening.first.text);
    fflush(stdout);
    service_manager_notify_ready();
    node->is_announced = true;
}

/* Does what is due, and waits for more, until that time at most. */
static enum stop_order take_a_step(struct node *node, uint64_t until_ns)
{
    reshape_step(&node->reshape);
    stance_change_step(&node->stance_change);
    uint64_t purge_at_ns = process_memory_purge_if_due(), reshape_ns = reshape_due_ns(&node->reshape),
             stance_ns = stance_change_due_ns(&node->stance_change);
    return await_signals(node, MIN(MIN(until_ns, purge_at_ns), MIN(reshape_ns, stance_ns)));
}

static enum stop_order supervise(struct node *node)
{
    const struct membership *membership = node->pipeline->membership;
    uint64_t announce_at_ns = clock_monotonic_ns() + JOIN_WAIT_NS_MAX;
    enum stop_order order = STOP_NOT_ORDERED;
    while (!order && !stance_is_ending(node->pipeline)) {
        if (!node->is_announced &&
            (!membership || atomic_load(&membership->is_settled) || clock_monotonic_ns() >= announce_at_ns))
            announce_ready(node);
        order = take_a_step(node, node->is_announced ? CLOCK_NEVER : clock_monotonic_ns() + POLL_NS);
    }
    return order;
}

static void leave_group(struct node *node)
{
    struct pipeline *pipeline = node->pipeline;
    if (!pipeline->membership || pipeline_is_loading(pipeline))
        return;
    atomic_store(&pipeline->membership->is_leaving, true);
    block_call(pipeline->lasting.rep);
    uint64_t end_ns = clock_monotonic_ns() + LEAVE_WAIT_NS_MAX;
    while (!atomic_load(&pipeline->membership->has_left) && !stance_is_ending(pipeline) &&
           clock_monotonic_ns() < end_ns)
        take_a_step(node, clock_monotonic_ns() + POLL_NS);
}

static void stop_pipeline(struct node *node)
{
    reshape_cancel(&node->reshape);
    lifecycle_stop(&node->lifecycle);
    etcd_close(node->arbiter);
    node->arbiter = NULL;
}

/* The settings and users that are in force pass to the next pipeline. */
static bool start_again(struct node *node, struct options *options, struct failure *failure)
{
    stop_pipeline(node);
    struct pipeline *pipeline = node->pipeline;
    struct settings in_force;
    settings_copy(&in_force, pipeline->settings);
    SWAP(options->credentials.users, pipeline->users);
    heap_pool_hand_on(&pipeline->store.heaps);
    assembly_destroy(pipeline);
    heap_purge_all();
    bool has_started =
        stance_prepare_files(&node->ending, node->disk, failure) && start(node, options, &in_force, failure);
    settings_free(&in_force);
    return has_started;
}

static bool has_ended_well(const struct pipeline *pipeline, enum stop_order order, struct failure *failure)
{
    const struct failure *unloadable = assembly_start_failure(pipeline);
    if (unloadable)
        return failure_set(failure, "%s", unloadable->message);
    if (!data_dir_check_kept(pipeline->settings, &pipeline->durability.space, failure))
        return false;
    return order != STOP_FOR_CPU_LIMIT ||
           failure_set(failure, "stopped cleanly on SIGXCPU: the process has reached its limit on CPU time; "
                                "raise `ulimit -t`");
}

static bool serve(struct node *node, struct options *options, struct failure *failure)
{
    enum stop_order order;
    while (!(order = await_loading(node)) && !assembly_start_failure(node->pipeline) &&
           !(order = supervise(node)))
        if (!start_again(node, options, failure))
            return false;
    service_manager_notify_stopping();
    leave_group(node);
    stop_pipeline(node);
    listening_close(&node->listening);
    bool is_well = has_ended_well(node->pipeline, order, failure);
#ifdef BATON_SANITIZED
    /* Only a leak checker gains from freeing every row just before the exit. */
    assembly_destroy(node->pipeline);
#endif
    return is_well;
}

bool node_run(struct options *options, struct failure *failure)
{
    const struct config *config = &options->config;
    process_signals_begin();
    struct node node = {.network = sockets_network(),
                        .time = {monotonic_ns, unix_ms, unix_us, boot_ns},
                        .grace_periods = rcu_grace_periods(),
                        .platform = {start_threads, note_layout, note_settings, wake_supervisor},
                        .supervisor = pthread_self()};
    crash_handler_install(config->settings.data_dir);
    if (!watchdog_thread_start(&node.watchdog_thread, config, failure))
        return false;
    reload_init(&node.reload, options);
    bool is_well = open_files_and_sockets(&node, options, failure) && start(&node, options, NULL, failure) &&
                   serve(&node, options, failure);
    etcd_close(node.arbiter);
    rejoin_copy_close(&node.ending.copy, NULL);
    listening_close(&node.listening);
    reload_destroy(&node.reload);
    directory_close(node.disk);
    watchdog_thread_end(&node.watchdog_thread);
    return is_well;
}
