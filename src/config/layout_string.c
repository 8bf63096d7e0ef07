#include "config/layout_string.h"

#include <stdio.h>

#include "config/thread_config.h"

/* Neighbours of one type that a single entry can describe. */
struct group {
    const struct thread_plan *first;
    unsigned count;
    cpu_set_t cpus;
};

static bool is_bound(const struct thread_plan *thread)
{
    return CPU_COUNT(&thread->cpus) == 1;
}

static bool has_same_attributes(const struct thread_plan *a, const struct thread_plan *b)
{
    return a->is_pinned == b->is_pinned && a->is_realtime == b->is_realtime && a->nosend == b->nosend &&
           a->has_nice == b->has_nice && a->nice == b->nice && a->spin_us == b->spin_us;
}

static bool continues(const struct thread_plan *previous, const struct thread_plan *thread)
{
    if (thread->type != previous->type || !has_same_attributes(previous, thread))
        return false;
    if (is_bound(previous) && is_bound(thread))
        return cpu_list_next(&previous->cpus, 0) < cpu_list_next(&thread->cpus, 0);
    return CPU_EQUAL(&previous->cpus, &thread->cpus);
}

static unsigned thread_prio_of(int nice)
{
    unsigned thread_prio = 0;
    while (thread_config_nice(thread_prio) != nice)
        thread_prio++;
    return thread_prio;
}

static void write_entry(FILE *text, unsigned type, const struct group *group, const struct thread_plan *plain)
{
    const struct thread_plan *thread = group->first;
    fprintf(text, "%s%s={count=%u", ftell(text) ? "," : "", thread_config_type_name(type), group->count);
    if (thread->is_pinned)
        fprintf(text, ",%s=%s", is_bound(thread) ? "cpubind" : "cpuset", cpu_list_format(&group->cpus).text);
    if (thread->has_nice)
        fprintf(text, ",thread_prio=%u", thread_prio_of(thread->nice));
    else if (thread->is_realtime != plain->is_realtime)
        fprintf(text, ",realtime=%d", thread->is_realtime);
    if (thread->spin_us != plain->spin_us)
        fprintf(text, ",spintime=%d", thread->spin_us);
    fputs(thread->nosend && type != BLOCK_LOG ? ",nosend=1}" : "}", text);
}

static void write_type(FILE *text, enum block_type type, const struct layout *layout,
                       const struct thread_plan *plain)
{
    bool has_threads = false;
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (layout->threads[i].type != type)
            continue;
        struct group group = {&layout->threads[i], 1, layout->threads[i].cpus};
        for (; i + 1 < layout->thread_count && continues(&layout->threads[i], &layout->threads[i + 1]); i++) {
            group.count++;
            CPU_OR(&group.cpus, &group.cpus, &layout->threads[i + 1].cpus);
        }
        write_entry(text, type, &group, plain);
        has_threads = true;
    }
    if (!has_threads && thread_config_count_if_omitted(type))
        write_entry(text, type, &(struct group){.first = plain}, plain);
}

static void write_if_special(FILE *text, unsigned type, const struct thread_plan *thread,
                             const struct thread_plan *plain)
{
    if (!has_same_attributes(thread, plain))
        write_entry(text, type, &(struct group){thread, 1, thread->cpus}, plain);
}

char *layout_string_format(const struct layout *layout, const struct thread_plan *plain)
{
    char *string = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&string, &length);
    require(text);
    for (enum block_type type = 0; type < BLOCK_IO; type++)
        write_type(text, type, layout, plain);
    write_if_special(text, BLOCK_IO, &layout->io, plain);
    if (!thread_plan_is_placed_like(&layout->rep, plain)) {
        struct thread_plan rep = layout->rep;
        rep.nosend = plain->nosend;
        write_if_special(text, BLOCK_REP, &rep, plain);
    }
    write_if_special(text, THREAD_WATCHDOG, &layout->watchdog, plain);
    require(fclose(text) == 0);
    return string;
}
