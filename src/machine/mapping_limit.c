#include "machine/mapping_limit.h"

#include <sys/resource.h>

#include "base/bytes.h"
#include "machine/kernel_file.h"

enum { SPARE_SHARE = 16 };
#define SPARE_BYTES_MAX (256 * MIB)

static size_t limit_on(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

size_t mapping_limit_bytes(void)
{
    return MIN(limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA));
}

size_t mapping_limit_spare_bytes(void)
{
    return mapping_limit_bytes() == SIZE_MAX ? SIZE_MAX
                                             : MIN(mapping_limit_bytes() / SPARE_SHARE, SPARE_BYTES_MAX);
}

static size_t room_under(int resource, const struct kernel_file *status, const char *key)
{
    uint64_t kibibytes = 0;
    kernel_file_number(status, key, &kibibytes);
    return limit_on(resource) - MIN(limit_on(resource), kibibytes * KIB);
}

size_t mapping_limit_room(void)
{
    struct kernel_file status = kernel_file_read("/proc/self/status");
    return MIN(room_under(RLIMIT_AS, &status, "VmSize:"), room_under(RLIMIT_DATA, &status, "VmData:"));
}
