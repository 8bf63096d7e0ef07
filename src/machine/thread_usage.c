#include "machine/thread_usage.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine/kernel_file.h"

/* Fields of `stat`, counted from the first after the thread's name, and of `schedstat`. */
enum { STAT_STATE = 0, STAT_MINOR_FAULTS = 7, STAT_MAJOR_FAULTS = 9, SCHEDSTAT_RUN_DELAY = 1 };

static const char *field(const char *text, unsigned index)
{
    for (text += strspn(text, " "); index > 0; index--) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

static uint64_t number_in_field(const char *text, unsigned index)
{
    return strtoull(field(text, index), NULL, 10);
}

struct thread_usage thread_usage_read(pid_t thread)
{
    struct thread_usage usage = {0};

    struct kernel_file file = kernel_file_read("/proc/self/task/%d/stat", thread);
    const char *end_of_name = strrchr(file.text, ')');
    const char *fields = end_of_name ? end_of_name + 1 : "";
    usage.state = *field(fields, STAT_STATE);
    usage.page_faults =
        number_in_field(fields, STAT_MINOR_FAULTS) + number_in_field(fields, STAT_MAJOR_FAULTS);

    file = kernel_file_read("/proc/self/task/%d/schedstat", thread);
    usage.run_delay_ns = number_in_field(file.text, SCHEDSTAT_RUN_DELAY);

    uint64_t voluntary, forced;
    file = kernel_file_read("/proc/self/task/%d/status", thread);
    if (kernel_file_number(&file, "voluntary_ctxt_switches:", &voluntary) &&
        kernel_file_number(&file, "nonvoluntary_ctxt_switches:", &forced))
        usage.context_switches = voluntary + forced;
    return usage;
}

static int open_event(pid_t thread, uint64_t event, bool excludes_kernel)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attributes,
        .config = event,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = excludes_kernel,
        .exclude_hv = true,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int thread_usage_open_counter(pid_t thread, enum hardware_event event)
{
    static const uint64_t events[HARDWARE_EVENT_COUNT] = {
        [HARDWARE_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
        [HARDWARE_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
        [HARDWARE_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
    };
    int counter = open_event(thread, events[event], false);
    return counter >= 0 ? counter : open_event(thread, events[event], true);
}

bool thread_usage_read_counter(int counter, uint64_t *count)
{
    struct {
        uint64_t count, enabled_ns, running_ns;
    } reading;
    if (counter < 0 || read(counter, &reading, sizeof reading) != sizeof reading)
        return false;
    /* When more events are asked for than the CPU can count, the kernel lets them take turns. */
    *count = reading.running_ns
                 ? (uint64_t)((unsigned __int128)reading.count * reading.enabled_ns / reading.running_ns)
                 : 0;
    return true;
}
