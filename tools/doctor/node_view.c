#include "doctor/node_view.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/report.h"
#include "machine/kernel_file.h"
#include "machine/machine.h"

/* NULL if a reshape has started the thread since, and then its counters began at 0. */
static const json_t *same_thread(const json_t *stats, const json_t *thread)
{
    const json_t *threads = json_object_get(stats, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        if (report_number(json_array_get(threads, i), "tid") == report_number(thread, "tid"))
            return json_array_get(threads, i);
    }
    return NULL;
}

static double share_of_time(struct report_span thread, const char *counter, double elapsed_ns)
{
    return MIN(report_growth(thread, counter) / MAX(elapsed_ns, 1), 1);
}

/* A node on another machine, or in another container, has thread ids that mean something else here. */
static bool find_locally(struct node_thread *thread, pid_t pid, pid_t tid)
{
    struct kernel_file name = kernel_file_read("/proc/%d/task/%d/comm", pid, tid);
    return *name.text && strcmp(name.text, thread->name) == 0 && machine_affinity(tid, &thread->cpus);
}

void node_view_from_stats(struct node_view *node, const json_t *before, const json_t *after)
{
    const json_t *threads = json_object_get(after, "threads");
    *node = (struct node_view){.pid = (pid_t)report_number(after, "pid"),
                               .thread_count = json_array_size(threads)};
    node->threads = memory_need(node->thread_count * sizeof *node->threads);
    double elapsed_ns = report_number(after, "uptime_ns") - report_number(before, "uptime_ns");

    for (size_t i = 0; i < node->thread_count; i++) {
        const json_t *now = json_array_get(threads, i);
        struct report_span span = {same_thread(before, now), now};
        struct node_thread *thread = &node->threads[i];
        snprintf(thread->name, sizeof thread->name, "%.15s", report_string(now, "name").text);
        thread->busy_share = share_of_time(span, "busy_ns", elapsed_ns);
        thread->run_delay_share = share_of_time(span, "run_delay_ns", elapsed_ns);
        node->is_local |= find_locally(thread, node->pid, (pid_t)report_number(now, "tid"));
        thread->is_pinned =
            json_array_size(json_object_get(now, "cpus")) > 0 || CPU_COUNT(&thread->cpus) == 1;
    }
}

void node_view_free(struct node_view *node)
{
    free(node->threads);
    *node = (struct node_view){0};
}

char *node_view_threads_on(const struct node_view *node, int cpu)
{
    struct buffer names = {0};
    for (size_t i = 0; i < node->thread_count; i++) {
        if (node->threads[i].is_pinned && CPU_ISSET(cpu, &node->threads[i].cpus))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", node->threads[i].name);
    }
    char *text = text_format("%.*s", (int)names.length, names.length ? (const char *)names.data : "");
    buffer_free(&names);
    return text;
}

cpu_set_t node_view_pinned_cpus(const struct node_view *node)
{
    cpu_set_t cpus = {0};
    for (size_t i = 0; i < node->thread_count; i++) {
        if (node->threads[i].is_pinned)
            CPU_OR(&cpus, &cpus, &node->threads[i].cpus);
    }
    return cpus;
}
