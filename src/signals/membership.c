#include "signals/membership.h"

#include <stdlib.h>

#include "base/memory.h"

#define NO_FLOOR (INT64_MIN / 2)

static struct time_source *system_time_of(struct time_source *time)
{
    return CONTAINER_OF(time, struct membership, time)->system_time;
}

static uint64_t read_monotonic_ns(struct time_source *time)
{
    return system_time_of(time)->monotonic_ns(system_time_of(time));
}

static uint64_t read_boot_ns(struct time_source *time)
{
    return system_time_of(time)->boot_ns(system_time_of(time));
}

/* The floor rises a sixteenth more slowly than time passes. So keys go on expiring, and the system's date
 * catches up. */
static int64_t floor_rise_ms(struct time_source *time)
{
    return (int64_t)(read_monotonic_ns(time) / 16 * 15 / NS_PER_MS);
}

static int64_t floor_ms(struct time_source *time)
{
    return atomic_load_explicit(&CONTAINER_OF(time, struct membership, time)->date_floor_ms,
                                memory_order_relaxed) +
           floor_rise_ms(time);
}

static int64_t read_unix_ms(struct time_source *time)
{
    int64_t least_ms = floor_ms(time), system_ms = system_time_of(time)->unix_ms(system_time_of(time));
    return MAX(system_ms, least_ms);
}

static int64_t read_unix_us(struct time_source *time)
{
    int64_t least_ms = floor_ms(time), system_us = system_time_of(time)->unix_us(system_time_of(time));
    return system_us / 1000 >= least_ms ? system_us : least_ms * 1000;
}

struct membership *membership_create(const struct node_address *address, struct time_source *time)
{
    struct membership *membership = memory_need_aligned(sizeof *membership);
    membership->address = *address;
    membership->time = (struct time_source){read_monotonic_ns, read_unix_ms, read_unix_us, read_boot_ns};
    membership->system_time = time;
    membership->date_floor_ms = NO_FLOOR;
    membership->lease_end_ns = CLOCK_NEVER;
    pthread_mutex_init(&membership->lock, NULL);
    return membership;
}

void membership_destroy(struct membership *membership)
{
    if (membership)
        pthread_mutex_destroy(&membership->lock);
    free(membership);
}

void membership_raise_date(struct membership *membership, int64_t unix_ms)
{
    int64_t base_ms = unix_ms - floor_rise_ms(&membership->time);
    atomic_store(&membership->date_floor_ms, MAX(base_ms, atomic_load(&membership->date_floor_ms)));
}

void membership_show(struct membership *membership, const struct group_view *view)
{
    pthread_mutex_lock(&membership->lock);
    membership->view = *view;
    pthread_mutex_unlock(&membership->lock);
}

void membership_look(struct membership *membership, struct group_view *view)
{
    pthread_mutex_lock(&membership->lock);
    *view = membership->view;
    pthread_mutex_unlock(&membership->lock);
}

const struct member_view *group_view_primary(const struct group_view *view)
{
    for (unsigned i = 0; i < view->member_count; i++)
        if (view->members[i].is_primary)
            return &view->members[i];
    return NULL;
}

unsigned group_view_count_in_sync(const struct group_view *view)
{
    unsigned count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += view->members[i].is_in_sync;
    return count;
}
