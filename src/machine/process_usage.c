#include "machine/process_usage.h"

#include <sys/resource.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "machine/kernel_file.h"

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

struct process_usage process_usage_read(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    struct kernel_file status = kernel_file_read("/proc/self/status");
    uint64_t resident_kib = 0;
    kernel_file_number(&status, "VmRSS:", &resident_kib);
    return (struct process_usage){resident_kib * KIB, ns_of(usage.ru_utime), ns_of(usage.ru_stime)};
}
