#include "pollers.h"

#include "base/require.h"
#include "world.h"

struct simulated_poller {
    struct poller poller;
    const struct pollers *pollers;
    LIST_ENTRY(simulated_poller) link;
    bool is_woken;
    unsigned edge_count;
    struct {
        struct watcher *watcher;
        bool has_edge;
    } watches[SOCKETS_MAX];
};

static struct simulated_poller *poller_of(const struct poller *poller)
{
    return CONTAINER_OF(poller, struct simulated_poller, poller);
}

static void set_edge(struct simulated_poller *poller, int socket, bool has_edge)
{
    poller->edge_count += has_edge - poller->watches[socket].has_edge;
    poller->watches[socket].has_edge = has_edge;
}

static void rearm(struct poller *any, int socket, struct watcher *watcher)
{
    struct simulated_poller *poller = poller_of(any);
    poller->pollers->readiness_of(poller->pollers, socket);
    poller->watches[socket].watcher = watcher;
    set_edge(poller, socket, true);
}

static bool watch(struct poller *poller, int socket, struct watcher *watcher)
{
    rearm(poller, socket, watcher);
    return true;
}

static void forget(struct poller *poller, int socket)
{
    poller_of(poller)->watches[socket].watcher = NULL;
    set_edge(poller_of(poller), socket, false);
}

static unsigned poll_edges(struct poller *any, uint64_t timeout_ns)
{
    require(timeout_ns == 0);
    struct simulated_poller *poller = poller_of(any);
    unsigned called = 0;
    poller->is_woken = false;
    for (int socket = 0; poller->edge_count > 0; socket++) {
        if (!poller->watches[socket].has_edge)
            continue;
        set_edge(poller, socket, false);
        unsigned readiness = poller->pollers->readiness_of(poller->pollers, socket);
        if (readiness) {
            poller->watches[socket].watcher->on_ready(poller->watches[socket].watcher, readiness);
            called++;
        }
    }
    return called;
}

static void wake(struct poller *poller)
{
    poller_of(poller)->is_woken = true;
}

static void destroy(struct poller *poller)
{
    LIST_REMOVE(poller_of(poller), link);
}

struct poller *pollers_create(struct pollers *pollers)
{
    struct simulated_poller *poller = world_allocate(sizeof *poller);
    poller->poller = (struct poller){watch, rearm, poll_edges, wake, destroy, forget};
    poller->pollers = pollers;
    LIST_INSERT_HEAD(&pollers->all, poller, link);
    return &poller->poller;
}

void pollers_announce(struct pollers *pollers, int socket)
{
    struct simulated_poller *poller;
    LIST_FOREACH (poller, &pollers->all, link)
        if (poller->watches[socket].watcher)
            set_edge(poller, socket, true);
}

void pollers_on_closed(struct pollers *pollers, int socket)
{
    struct simulated_poller *poller;
    LIST_FOREACH (poller, &pollers->all, link)
        forget(&poller->poller, socket);
}

bool pollers_would_wake(const struct poller *poller)
{
    return poller_of(poller)->is_woken || poller_of(poller)->edge_count > 0;
}
