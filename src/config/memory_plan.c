#include "config/memory_plan.h"

#include "base/units.h"
#include "machine/mapping_limit.h"

/* Room for the largest value on its way in, and on its way out, wherever that leaves DataMemory its half. */
#define BUFFERS_FOR_THE_LARGEST_VALUE (160 * MIB)
#define USABLE_FOR_THE_LARGEST_VALUE (512 * MIB)

#define PROGRAM_BYTES (16 * MIB)
#define PARTITION_BYTES (192 * KIB)

#define SCRIPT_BYTES_MOST (256 * MIB)
enum { SCRIPT_SHARE = 16 };

#define BACKLOG_BYTES_MAX (32 * MIB)
enum { BACKLOG_SHARE_OF_DATA = 16, BACKLOG_SHARE_OF_BUFFERS = 4 };
/* Under a mapping limit, only the spare is sure to be left for redo. Two epochs' buffers may be there, and
 * each doubles as it grows. */
enum { BACKLOG_SHARE_OF_SPARE = 8 };

/* Rows may take this many tenths of DataMemory, counting the holes between them. */
enum { ALLOWED_TENTHS = 13 };

static size_t whole_mebibytes(size_t bytes)
{
    return MAX(bytes / MIB, 1) * MIB;
}

static size_t default_buffer_bytes(size_t usable_bytes)
{
    size_t least = usable_bytes >= USABLE_FOR_THE_LARGEST_VALUE ? BUFFERS_FOR_THE_LARGEST_VALUE : 0;
    return MAX(MIN(whole_mebibytes(usable_bytes / 4), GIB), least);
}

static size_t own_bytes(const struct settings *settings)
{
    return PROGRAM_BYTES + settings->partitions_per_node * PARTITION_BYTES;
}

static size_t allowed_bytes(const struct settings *settings)
{
    return settings->data_memory / 10 * ALLOWED_TENTHS + settings->client_buffer_memory + own_bytes(settings);
}

void memory_plan_fill_in(struct settings *settings, size_t usable_bytes, struct notices *notices)
{
    size_t buffer_bytes = default_buffer_bytes(usable_bytes);
    size_t left_bytes = usable_bytes - MIN(usable_bytes, own_bytes(settings) + buffer_bytes);
    if (!settings->data_memory)
        settings->data_memory = whole_mebibytes(MIN(usable_bytes / 2, left_bytes / ALLOWED_TENTHS * 10));
    if (!settings->client_buffer_memory)
        settings->client_buffer_memory = buffer_bytes;
    if (!settings->script_memory_limit)
        settings->script_memory_limit = MIN(whole_mebibytes(usable_bytes / SCRIPT_SHARE), SCRIPT_BYTES_MOST);

    size_t allowance = allowed_bytes(settings);
    if (allowance > usable_bytes)
        notices_add(
            notices,
            "DataMemory is %s and ClientBufferMemory %s, so the node may take %s, but this process may use "
            "only %s; the system may stop the node before it is full",
            units_describe_bytes(settings->data_memory).text,
            units_describe_bytes(settings->client_buffer_memory).text, units_describe_bytes(allowance).text,
            units_describe_bytes(usable_bytes).text);
}

size_t memory_plan_overdraft_bytes(const struct settings *settings, size_t usable_bytes)
{
    size_t spare_bytes = usable_bytes - MIN(usable_bytes, allowed_bytes(settings));
    return MIN(settings->data_memory, spare_bytes / ALLOWED_TENTHS * 10);
}

size_t memory_plan_backlog_bytes(const struct settings *settings)
{
    size_t bytes = MIN(settings->data_memory / BACKLOG_SHARE_OF_DATA,
                       settings->client_buffer_memory / BACKLOG_SHARE_OF_BUFFERS);
    bytes = MIN(bytes, mapping_limit_spare_bytes() / BACKLOG_SHARE_OF_SPARE);
    return MIN(MAX(bytes, MIB), BACKLOG_BYTES_MAX);
}
