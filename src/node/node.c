#include "node/node.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/log.h"
#include "disk/directory.h"
#include "node/allocator.h"
#include "node/assembly.h"
#include "node/crash_handler.h"
#include "node/data_dir.h"
#include "node/orders.h"
#include "node/rcu.h"
#include "node/room.h"
#include "node/service_manager.h"
#include "node/threads.h"
#include "store/heap.h"

#define LOADING_POLL_NS (2 * NS_PER_MS)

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

static struct threads *start_threads(struct platform *platform, const struct crew *crew,
                                     struct failure *failure)
{
    return threads_start(crew, &CONTAINER_OF(platform, struct node, platform)->guard.watchdog, failure);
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
    orders_wake(CONTAINER_OF(platform, struct node, platform)->supervisor);
}

static bool start(struct node *node, struct options *options, struct failure *failure)
{
    const struct config *config = &options->config;
    struct notices notices = {0};
    struct room room = room_for_clients(config, &notices);
    notices_log(&notices);
    notices_free(&notices);
    if (!data_dir_open(&node->disk, &config->settings, failure))
        return false;
    if (!listening_open(&node->listening, &config->settings, failure))
        return false;
    struct surroundings outside = {.network = &node->network,
                                   .listeners = node->listening.sockets,
                                   .listener_count = node->listening.count,
                                   .port = node->listening.port,
                                   .tls = options->entrances.tls,
                                   .time = &node->time,
                                   .grace_periods = &node->grace_periods,
                                   .reshaper = &node->reshape.reshaper,
                                   .reconfigurer = &node->reconfigure.reconfigurer,
                                   .disk = node->disk};
    if (getrandom(&outside.hasher, sizeof outside.hasher, 0) != sizeof outside.hasher)
        return failure_set(failure, "can't get random bytes from the system: %s", strerror(errno));
    node->pipeline = assembly_create(config, &outside, failure);
    if (!node->pipeline)
        return false;
    if (options->entrances.users)
        assembly_take_users(node->pipeline, options->entrances.users);
    options->entrances.users = NULL;
    allocator_divide_room();
    node->pipeline->admission.max_clients = room.clients;
    node->pipeline->admission.client_sockets_max = room.clients_max;
    node->pipeline->admission.spare_places = room.spare_places;
    if (lifecycle_start(&node->lifecycle, &node->platform, node->pipeline, failure))
        return true;
    assembly_destroy(node->pipeline);
    return false;
}

/* Settings can change while the node loads, too. */
static enum stop_order await_orders(struct node *node, uint64_t until_ns)
{
    bool wants_reload = false;
    enum stop_order order = orders_await(until_ns, &wants_reload);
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
        order = await_orders(node, clock_monotonic_ns() + LOADING_POLL_NS);
    }
    return order;
}

static void announce_ready(const struct node *node)
{
    printf("batond ready on %s\n", node->listening.first.text);
    fflush(stdout);
    service_manager_notify_ready();
}

static enum stop_order supervise(struct node *node)
{
    enum stop_order order = STOP_NOT_ORDERED;
    while (!order) {
        reshape_step(&node->reshape);
        uint64_t tend_at_ns = allocator_tend();
        order = await_orders(node, MIN(reshape_due_ns(&node->reshape), tend_at_ns));
    }
    return order;
}

static void stop(struct node *node)
{
    service_manager_notify_stopping();
    reshape_cancel(&node->reshape);
    lifecycle_stop(&node->lifecycle);
    listening_close(&node->listening);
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

static bool serve(struct node *node, struct failure *failure)
{
    enum stop_order order = await_loading(node);
    if (!order && !assembly_start_failure(node->pipeline)) {
        announce_ready(node);
        order = supervise(node);
    }
    stop(node);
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
    orders_begin();
    struct node node = {.network = sockets_network(),
                        .time = {monotonic_ns, unix_ms, unix_us},
                        .grace_periods = rcu_grace_periods(),
                        .platform = {start_threads, note_layout, note_settings, wake_supervisor},
                        .supervisor = pthread_self()};
    reshape_init(&node.reshape, &node.platform, &node.lifecycle);
    reconfigure_init(&node.reconfigure, &node.platform, &node.lifecycle);
    crash_handler_install(config->settings.data_dir);
    crash_handler_note_layout(config->layout.name);
    if (!watchdog_thread_start(&node.guard, config, failure))
        return false;
    reload_init(&node.reload, options);
    bool has_started = start(&node, options, failure) && serve(&node, failure);
    listening_close(&node.listening);
    reload_destroy(&node.reload);
    directory_close(node.disk);
    watchdog_thread_end(&node.guard);
    return has_started;
}
