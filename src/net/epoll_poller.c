#include "net/epoll_poller.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"

enum { EVENTS_MAX = 256, TIMEOUT_MS_MAX = 1000000 };

struct epoll_poller {
    struct poller poller;
    int epoll;
    int doorbell;
};

static struct epoll_poller *self(struct poller *poller)
{
    return CONTAINER_OF(poller, struct epoll_poller, poller);
}

static bool control(struct poller *poller, int operation, int socket, struct watcher *watcher)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = watcher}};
    return epoll_ctl(self(poller)->epoll, operation, socket, &event) == 0;
}

static bool watch(struct poller *poller, int socket, struct watcher *watcher)
{
    return control(poller, EPOLL_CTL_ADD, socket, watcher);
}

static void rearm(struct poller *poller, int socket, struct watcher *watcher)
{
    control(poller, EPOLL_CTL_MOD, socket, watcher);
}

static void forget(struct poller *poller, int socket)
{
    control(poller, EPOLL_CTL_DEL, socket, NULL);
}

static unsigned readiness_of(uint32_t events)
{
    unsigned readiness = (events & EPOLLIN ? READY_TO_READ : 0) | (events & EPOLLOUT ? READY_TO_WRITE : 0);
    if (events & EPOLLRDHUP)
        readiness |= READY_TO_READ | READY_HUNG_UP;
    if (events & (EPOLLERR | EPOLLHUP))
        readiness |= READY_TO_READ | READY_TO_WRITE | READY_HUNG_UP;
    return readiness;
}

static unsigned poll_events(struct poller *poller, uint64_t timeout_ns)
{
    int epoll = self(poller)->epoll;
    if (timeout_ns > 0 && timeout_ns < NS_PER_MS) {
        /* epoll_wait() counts in milliseconds, which is too coarse for MaxSendDelay. */
        struct timespec timeout = clock_timespec(timeout_ns);
        ppoll(&(struct pollfd){.fd = epoll, .events = POLLIN}, 1, &timeout, NULL);
    }
    struct epoll_event events[EVENTS_MAX];
    int timeout_ms = timeout_ns == CLOCK_NEVER ? -1 : (int)MIN(timeout_ns / NS_PER_MS, TIMEOUT_MS_MAX);
    int count = epoll_wait(epoll, events, EVENTS_MAX, timeout_ms);

    unsigned called = 0;
    for (int i = 0; i < count; i++) {
        struct watcher *watcher = events[i].data.ptr;
        if (watcher) {
            watcher->on_ready(watcher, readiness_of(events[i].events));
            called++;
        }
    }
    return called;
}

/* Every write is an edge, so the eventfd is never read: that saves a system call for each wake-up. */
static void wake(struct poller *poller)
{
    eventfd_write(self(poller)->doorbell, 1);
}

static void destroy(struct poller *poller)
{
    close(self(poller)->epoll);
    close(self(poller)->doorbell);
    free(self(poller));
}

struct poller *epoll_poller_create(void)
{
    struct epoll_poller *created = memory_need(sizeof *created);
    *created = (struct epoll_poller){
        .poller = {watch, rearm, poll_events, wake, destroy, forget},
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
    };
    struct epoll_event event = {EPOLLIN | EPOLLET, {.ptr = NULL}};
    if (created->epoll >= 0 && created->doorbell >= 0 &&
        epoll_ctl(created->epoll, EPOLL_CTL_ADD, created->doorbell, &event) == 0)
        return &created->poller;
    int error = errno;
    destroy(&created->poller);
    errno = error;
    return NULL;
}
