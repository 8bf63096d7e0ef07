#include "net/name_cache.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/detached.h"
#include "base/memory.h"

#define RENEW_AFTER_NS NS_PER_SECOND

struct name {
    SLIST_ENTRY(name) in_all;
    struct node_address address;
    bool is_being_looked_up;
    uint64_t renew_at_ns;
    int error;                            /* of the last lookup */
    struct addrinfo *found, *next_to_try; /* of the last that succeeded */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, name) names;

static int look_up(const struct node_address *address, int flags, struct addrinfo **found)
{
    return getaddrinfo(node_address_split(address).host, strrchr(address->text, ':') + 1,
                       &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags},
                       found);
}

static void *renew(void *argument)
{
    struct name *name = argument;
    struct addrinfo *found = NULL;
    int error = look_up(&name->address, 0, &found);
    pthread_mutex_lock(&lock);
    if (!error && name->found)
        freeaddrinfo(name->found);
    if (!error)
        name->found = name->next_to_try = found;
    name->error = error;
    name->is_being_looked_up = false;
    name->renew_at_ns = clock_monotonic_ns() + RENEW_AFTER_NS;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static struct name *find_or_add(const struct node_address *address)
{
    struct name *name;
    SLIST_FOREACH (name, &names, in_all)
        if (node_address_equals(&name->address, address))
            return name;
    name = memory_need(sizeof *name);
    name->address = *address;
    SLIST_INSERT_HEAD(&names, name, in_all);
    return name;
}

static int take(const struct addrinfo *chosen, struct endpoint *endpoint)
{
    endpoint->length = chosen->ai_addrlen;
    memcpy(&endpoint->address, chosen->ai_addr, chosen->ai_addrlen);
    return 0;
}

static int find_by_name(struct name *name, struct endpoint *endpoint, struct failure *failure)
{
    if (!name->is_being_looked_up && clock_monotonic_ns() >= name->renew_at_ns)
        name->is_being_looked_up = detached_start("lookup", renew, name) == 0;
    if (!name->found) {
        failure_set(failure, "%s: %s", name->address.text,
                    name->error ? gai_strerror(name->error) : "the name is being looked up");
        return name->error ? -ENOENT : -EAGAIN;
    }
    const struct addrinfo *chosen = name->next_to_try;
    name->next_to_try = chosen->ai_next ? chosen->ai_next : name->found;
    return take(chosen, endpoint);
}

int name_cache_find(const struct node_address *address, struct endpoint *endpoint, struct failure *failure)
{
    struct addrinfo *found;
    if (look_up(address, AI_NUMERICHOST, &found) == 0) {
        take(found, endpoint);
        freeaddrinfo(found);
        return 0;
    }
    pthread_mutex_lock(&lock);
    int outcome = find_by_name(find_or_add(address), endpoint, failure);
    pthread_mutex_unlock(&lock);
    return outcome;
}
