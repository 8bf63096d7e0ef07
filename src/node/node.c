#include "node/node.h"

#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "disk/directory.h"
#include "node/assembly.h"
#include "node/crash_handler.h"
#include "node/rcu.h"
#include "node/service_manager.h"
#include "node/threads.h"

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

static void wake_supervisor(struct platform *platform)
{
    pthread_kill(CONTAINER_OF(platform, struct node, platform)->supervisor, RESHAPE_SIGNAL);
}

struct room {
    unsigned clients, spare_places;
};

/* Raises the limit on descriptors as far as it goes, and returns how many connections fit in it. */
static struct room room_for_clients(const struct config *config)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    rlim_t reserved = MIN(RESERVED_DESCRIPTORS + config->settings.bind_addresses.count +
                              DESCRIPTORS_FOR_A_THREAD * config->layout.thread_count,
                          limit.rlim_cur / 2);
    rlim_t sockets = limit.rlim_cur - reserved;
    unsigned spare_places = (unsigned)MIN(howmany(sockets, 4), SPARE_PLACES);
    unsigned clients = (unsigned)MIN(sockets - spare_places, config->settings.max_clients);
    if (clients < config->settings.max_clients)
        log_notice("this process may open only %lu files, so it takes %u clients, not MaxClients=%u; raise "
                   "`ulimit -n`",
                   limit.rlim_cur, clients, config->settings.max_clients);
    return (struct room){clients, spare_places};
}

static bool start(struct node *node, const struct config *config, struct failure *failure)
{
    struct room room = room_for_clients(config);
    if (config->settings.durability != DURABILITY_NONE &&
        !(node->disk = directory_open(config->settings.data_dir, DIRECTORY_OWN, failure)))
        return false;
    if (!listening_open(&node->listening, &config->settings, failure))
        return false;
    struct surroundings outside = {.network = &node->network,
                                   .listeners = node->listening.sockets,
                                   .listener_count = node->listening.count,
                                   .port = node->listening.port,
                                   .time = &node->time,
                                   .grace_periods = &node->grace_periods,
                                   .reshaper = &node->reshape.reshaper,
                                   .disk = node->disk};
    require(getrandom(&outside.hasher, sizeof outside.hasher, 0) == sizeof outside.hasher);
    node->pipeline = assembly_create(config, &outside, failure);
    if (!node->pipeline)
        return false;
    node->pipeline->admission.max_clients = room.clients;
    node->pipeline->admission.spare_places = room.spare_places;
    if (lifecycle_start(&node->lifecycle, &node->platform, node->pipeline, failure))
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
    printf("batond ready on %s\n", node->listening.first.text);
    fflush(stdout);
    service_manager_notify_ready();
}

/* Returns the signal, or less than 1 if the time came first. */
static int await_signal(const sigset_t *signals, uint64_t until_ns)
{
    if (until_ns == CLOCK_NEVER)
        return sigwaitinfo(signals, NULL);
    uint64_t now_ns = clock_monotonic_ns();
    struct timespec interval = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    return sigtimedwait(signals, NULL, &interval);
}

static void supervise(struct node *node, const sigset_t *signals)
{
    for (int signal = 0; signal != SIGTERM && signal != SIGINT;
         signal = await_signal(signals, reshape_due_ns(&node->reshape)))
        reshape_step(&node->reshape);
}

static void stop(struct node *node)
{
    service_manager_notify_stopping();
    reshape_cancel(&node->reshape);
    lifecycle_stop(&node->lifecycle);
    listening_close(&node->listening);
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
                        .time = {monotonic_ns, unix_ms, unix_us},
                        .grace_periods = rcu_grace_periods(),
                        .platform = {start_threads, note_layout, wake_supervisor},
                        .supervisor = pthread_self()};
    reshape_init(&node.reshape, &node.platform, &node.lifecycle);
    crash_handler_install(config->settings.data_dir);
    crash_handler_note_layout(config->layout.name);
    if (!watchdog_thread_start(&node.guard, config, failure))
        return false;
    bool has_started = start(&node, config, failure) && serve(&node, &signals, failure);
    directory_close(node.disk);
    watchdog_thread_end(&node.guard);
    return has_started;
}
