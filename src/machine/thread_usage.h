/* What the kernel and the CPU have counted for one thread of this process. Any thread may ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each is 0 if /proc doesn't say. */
struct thread_usage {
    uint64_t run_delay_ns; /* spent ready to run, waiting for a CPU */
    uint64_t context_switches;
    uint64_t page_faults;
    char state; /* as in ps(1): 'R' runs or is ready to, 'D' waits for a device, 'S' sleeps */
};

struct thread_usage thread_usage_read(pid_t thread);

enum hardware_event { HARDWARE_INSTRUCTIONS, HARDWARE_CYCLES, HARDWARE_CACHE_MISSES, HARDWARE_EVENT_COUNT };

/* Counts a thread's events from now on: in the kernel too, if that is permitted. Returns a descriptor to
 * close(), or -1, as in most virtual machines and containers. */
int thread_usage_open_counter(pid_t thread, enum hardware_event event);
bool thread_usage_read_counter(int counter, uint64_t *count);
