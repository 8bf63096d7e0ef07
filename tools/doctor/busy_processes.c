#include "doctor/busy_processes.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "machine/kernel_file.h"

enum { KERNEL_THREAD_FLAG = 0x00200000 };

/* As numbered in proc(5). */
enum { FIELD_STATE = 3, FIELD_FLAGS = 9, FIELD_UTIME = 14, FIELD_STIME = 15, FIELD_PROCESSOR = 39 };

struct thread_time {
    pid_t tid;
    uint64_t ticks;
    UT_hash_handle hh;
};

struct process_watch {
    struct thread_time *threads;
    struct busy_processes busy; /* with ticks in place of shares */
    uint64_t first_sample_ns, last_sample_ns;
};

/* The thread's name stands in parentheses, and may hold blanks and parentheses itself. */
static bool parse_stat(const char *text, uint64_t fields[FIELD_PROCESSOR + 1])
{
    const char *next = strrchr(text, ')');
    for (int field = FIELD_STATE; next && field <= FIELD_PROCESSOR; field++) {
        next = strchr(next + 1, ' ');
        fields[field] = next ? strtoull(next, NULL, 10) : 0;
    }
    return next;
}

static uint64_t ticks_since_last_sample(struct process_watch *watch, pid_t tid, uint64_t ticks)
{
    struct thread_time *thread = NULL;
    HASH_FIND_INT(watch->threads, &tid, thread);
    if (!thread) {
        thread = memory_need(sizeof *thread);
        thread->tid = tid;
        HASH_ADD_INT(watch->threads, tid, thread);
    }
    uint64_t earlier = MIN(thread->ticks, ticks);
    thread->ticks = ticks;
    return watch->first_sample_ns ? ticks - earlier : 0;
}

static struct busy_process *row_for(struct busy_processes *busy, pid_t pid, int cpu)
{
    for (size_t i = 0; i < busy->count; i++) {
        if (busy->items[i].pid == pid && busy->items[i].cpu == cpu)
            return &busy->items[i];
    }
    busy->items = memory_need_resize(busy->items, (busy->count + 1) * sizeof *busy->items);
    struct busy_process *row = &busy->items[busy->count++];
    *row = (struct busy_process){.pid = pid, .cpu = cpu};
    snprintf(row->name, sizeof row->name, "%.15s", kernel_file_read("/proc/%d/comm", pid).text);
    return row;
}

static void sample_thread(struct process_watch *watch, const char *directory)
{
    pid_t pid = (pid_t)strtol(directory + strlen("/proc/"), NULL, 10);
    struct kernel_file stat = kernel_file_read("%s/stat", directory);
    uint64_t fields[FIELD_PROCESSOR + 1] = {0};
    if (pid == getpid() || !parse_stat(stat.text, fields))
        return;
    pid_t tid = (pid_t)strtol(stat.text, NULL, 10);
    uint64_t ticks = ticks_since_last_sample(watch, tid, fields[FIELD_UTIME] + fields[FIELD_STIME]);
    if (ticks) {
        struct busy_process *row = row_for(&watch->busy, pid, (int)fields[FIELD_PROCESSOR]);
        row->is_kernel = fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG;
        row->share += (double)ticks;
    }
}

void busy_processes_sample(struct process_watch *watch)
{
    watch->last_sample_ns = clock_monotonic_ns();
    glob_t threads;
    if (glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &threads) == 0) {
        for (size_t i = 0; i < threads.gl_pathc; i++)
            sample_thread(watch, threads.gl_pathv[i]);
    }
    globfree(&threads);
}

struct process_watch *busy_processes_start(void)
{
    struct process_watch *watch = memory_need(sizeof *watch);
    busy_processes_sample(watch);
    watch->first_sample_ns = watch->last_sample_ns;
    return watch;
}

static void forget_threads(struct process_watch *watch)
{
    struct thread_time *thread = watch->threads;
    HASH_CLEAR(hh, watch->threads);
    while (thread) {
        struct thread_time *next = thread->hh.next;
        free(thread);
        thread = next;
    }
}

static int busiest_first(const void *left, const void *right)
{
    const struct busy_process *a = left, *b = right;
    return (a->share < b->share) - (a->share > b->share);
}

struct busy_processes busy_processes_finish(struct process_watch *watch)
{
    struct busy_processes busy = watch->busy;
    double seconds = (double)(watch->last_sample_ns - watch->first_sample_ns) / NS_PER_SECOND;
    forget_threads(watch);
    free(watch);

    for (size_t i = 0; i < busy.count; i++)
        busy.items[i].share = MIN(busy.items[i].share / (double)sysconf(_SC_CLK_TCK) / seconds, 1);
    if (busy.count)
        qsort(busy.items, busy.count, sizeof *busy.items, busiest_first);
    return busy;
}
