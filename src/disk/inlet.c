#include "disk/inlet.h"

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
static ssize_t take_more(struct inlet *inlet, size_t length)
{
    struct pollfd sources[] = {{inlet->interruption, POLLIN, 0}, {inlet->descriptor, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) < 0)
        return -errno;
    if (sources[0].revents)
        return -ECANCELED;
    buffer_need(&inlet->kept, length);
    ssize_t count = read(inlet->descriptor, inlet->kept.data + inlet->kept.length, length);
    inlet->kept.length += (size_t)MAX(count, 0);
    return count < 0 ? -errno : count;
}

static int64_t read_file(struct disk *disk, int handle, uint64_t offset, void *data, size_t length)
{
    (void)handle;
    struct inlet *inlet = CONTAINER_OF(disk, struct inlet, disk);
    struct buffer *kept = &inlet->kept;
    require(offset >= inlet->offset && offset - inlet->offset <= kept->length);
    kept->length -= offset - inlet->offset;
    memmove(kept->data, kept->data + (offset - inlet->offset), kept->length);
    inlet->offset = offset;
    for (ssize_t count = 1; count && kept->length < length;)
        if ((count = take_more(inlet, length - kept->length)) < 0)
            return count;
    length = MIN(length, kept->length);
    memcpy(data, kept->data, length);
    return (int64_t)length;
}

void inlet_init(struct inlet *inlet, int descriptor, int interruption)
{
    static const struct disk_calls calls = {.open = open_file, .close = close_file, .read = read_file};
    *inlet = (struct inlet){
        .disk = {.calls = &calls, .path = ""}, .descriptor = descriptor, .interruption = interruption};
    buffer_need(&inlet->kept, DISK_BLOCK_BYTES);
}

void inlet_destroy(struct inlet *inlet)
{
    buffer_free(&inlet->kept);
}
