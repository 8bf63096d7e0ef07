#include "node/node.h"

#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "blocks/main/main_block.h"
#include "disk/directory.h"
#include "node/assembly.h"
#include "node/crash_handler.h"
#include "node/rcu.h"
#include "node/reshape.h"
#include "node/service_manager.h"

#define LOADING_POLL_NS (2 * NS_PER_MS)
#define RESHAPE_SIGNAL SIGUSR1

/* Kept from clients: files, and a poller for each thread of two layouts, as during a reshape. */
enum { RESERVED_DESCRIPTORS = 32, DESCRIPTORS_FOR_A_THREAD = 4 };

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

static void begin_reshape(struct reshaper *reshaper, const char *layout, int responsiveness)
{
    struct node *node = CONTAINER_OF(reshaper, struct node, reshaper);
    node->wanted_layout = layout;
    node->wanted_responsiveness = responsiveness;
    atomic_store(&node->is_reshape_wanted, true);
    pthread_kill(node->supervisor, RESHAPE_SIGNAL);
}

/* Raises the limit on descriptors as far as it goes, and returns how many clients fit in it. */
static unsigned room_for_clients(const struct config *config)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    rlim_t reserved = MIN(RESERVED_DESCRIPTORS + DESCRIPTORS_FOR_A_THREAD * config->layout.thread_count,
                          limit.rlim_cur / 2);
    unsigned clients = (unsigned)MIN(limit.rlim_cur - reserved, config->settings.max_clients);
    if (clients < config->settings.max_clients)
        log_notice("this process may open only %lu files, so it takes %u clients, not MaxClients=%u; raise "
                   "`ulimit -n`",
                   limit.rlim_cur, clients, config->settings.max_clients);
    return clients;
}

static bool start_threads(struct node *node, struct failure *failure)
{
    struct pipeline *pipeline = node->pipeline;
    const struct crew *crew = &pipeline->shape->crew;
    node->threads = threads_start(crew->workers, crew->worker_count, &node->guard.watchdog, failure);
    if (!node->threads)
        return false;
    if (pipeline->lasting.io_worker) {
        node->io_thread = threads_start(&pipeline->lasting.io_worker, 1, &node->guard.watchdog, failure);
        if (!node->io_thread) {
            threads_end(node->threads);
            return false;
        }
        threads_resume(node->io_thread);
    }
    threads_resume(node->threads);
    return true;
}

static bool start(struct node *node, const struct config *config, struct failure *failure)
{
    unsigned max_clients = room_for_clients(config);
    if (config->settings.durability != DURABILITY_NONE &&
        !(node->disk = directory_open(config->settings.data_dir, DIRECTORY_OWN, failure)))
        return false;
    if (!sockets_listen(&node->listener, config->settings.bind_address, config->settings.port, failure))
        return false;
    struct surroundings outside = {.network = &node->network,
                                   .listener = node->listener.socket,
                                   .port = node->listener.port,
                                   .time = &node->time,
                                   .grace_periods = &node->grace_periods,
                                   .reshaper = &node->reshaper,
                                   .disk = node->disk};
    require(getrandom(&outside.hasher, sizeof outside.hasher, 0) == sizeof outside.hasher);
    node->pipeline = assembly_create(config, &outside, failure);
    if (!node->pipeline)
        return false;
    node->pipeline->admission.max_clients = max_clients;
    if (start_threads(node, failure))
        return true;
    assembly_destroy(node->pipeline);
    return false;
}

/* False if it failed, or a signal to stop came first. */
static bool await_loading(struct node *node, const sigset_t *signals)
{
    struct timespec interval = clock_timespec(LOADING_POLL_NS);
    while (pipeline_is_loading(node->pipeline)) {
        int signal = sigtimedwait(signals, NULL, &interval);
        if (signal == SIGTERM || signal == SIGINT || assembly_start_failure(node->pipeline))
            return false;
    }
    return true;
}

static void announce_ready(const struct node *node)
{
    printf("batond ready on %s\n", node->listener.address);
    fflush(stdout);
    service_manager_notify_ready();
}

static void supervise(struct node *node, const sigset_t *signals)
{
    for (int signal = 0; signal != SIGTERM && signal != SIGINT; signal = sigwaitinfo(signals, NULL))
        if (atomic_exchange(&node->is_reshape_wanted, false))
            reshape_node(node, node->wanted_layout, node->wanted_responsiveness);
}

static void stop(struct node *node)
{
    service_manager_notify_stopping();
    threads_pause(node->threads);
    if (node->io_thread) {
        threads_pause(node->io_thread);
        threads_end(node->io_thread);
    }
    assembly_settle(node->pipeline);
    assembly_close_connections(node->pipeline);
    assembly_finish_files(node->pipeline);
    threads_end(node->threads);
    close(node->listener.socket);
#ifdef BATON_SANITIZED
    /* Only a leak checker gains from freeing every row just before the exit. */
    assembly_destroy(node->pipeline);
#endif
}

static bool serve(struct node *node, const sigset_t *signals, struct failure *failure)
{
    if (await_loading(node, signals)) {
        announce_ready(node);
        supervise(node, signals);
    }
    const struct failure *unloadable = assembly_start_failure(node->pipeline);
    if (unloadable)
        *failure = *unloadable;
    stop(node);
    return !unloadable;
}

bool node_run(const struct config *config, struct failure *failure)
{
    /* Blocked before any thread starts, so that they come to the supervisor alone. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, RESHAPE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct node node = {.network = sockets_network(),
                        .time = {monotonic_ns, unix_ms},
                        .grace_periods = rcu_grace_periods(),
                        .reshaper = {begin_reshape},
                        .supervisor = pthread_self()};
    crash_handler_install(config->settings.data_dir);
    crash_handler_note_layout(config->layout.name);
    if (!watchdog_thread_start(&node.guard, config, failure))
        return false;
    bool has_started = start(&node, config, failure) && serve(&node, &signals, failure);
    directory_close(node.disk);
    watchdog_thread_end(&node.guard);
    return has_started;
}
