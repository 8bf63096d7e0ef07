#include "disk/pipe_disk.h"

#include "base/require.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int open_file(struct disk *disk, const char *name, enum disk_access access)
{
    (void)disk, (void)name, (void)access;
    return 0;
}

static void close_file(struct disk *disk, int handle)
{
    (void)disk, (void)handle;
}

/* Returns how much came, or -errno. */
static ssize_t take_more(struct pipe_disk *source, size_t length)
{
    struct pollfd sources[] = {{source->interruption, POLLIN, 0}, {source->descriptor, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) < 0)
        return -errno;
    if (sources[0].revents)
        return -ECANCELED;
    buffer_need(&source->kept, length);
    ssize_t count = read(source->descriptor, source->kept.data + source->kept.length, length);
    source->kept.length += (size_t)MAX(count, 0);
    return count < 0 ? -errno : count;
}

static int64_t read_file(struct disk *disk, int handle, uint64_t offset, void *data, size_t length)
{
    (void)handle;
    struct pipe_disk *source = CONTAINER_OF(disk, struct pipe_disk, disk);
    struct buffer *kept = &source->kept;
    require(offset >= source->offset && offset - source->offset <= kept->length);
    kept->length -= offset - source->offset;
    memmove(kept->data, kept->data + (offset - source->offset), kept->length);
    source->offset = offset;
    for (ssize_t count = 1; count && kept->length < length;)
        if ((count = take_more(source, length - kept->length)) < 0)
            return count;
    length = MIN(length, kept->length);
    memcpy(data, kept->data, length);
    return (int64_t)length;
}

void pipe_disk_init(struct pipe_disk *source, int descriptor, int interruption)
{
    static const struct disk_calls calls = {.open = open_file, .close = close_file, .read = read_file};
    *source = (struct pipe_disk){
        .disk = {.calls = &calls, .path = ""}, .descriptor = descriptor, .interruption = interruption};
    buffer_need(&source->kept, DISK_BLOCK_BYTES);
}

void pipe_disk_destroy(struct pipe_disk *source)
{
    buffer_free(&source->kept);
}
