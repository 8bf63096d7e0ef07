#include "disk/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/require.h"

bool disk_reject(const struct disk *disk, const char *name, const char *why, struct failure *failure)
{
    return failure_set(failure, "%s%s%s: %s", disk->path, *disk->path ? "/" : "", name, why);
}

static bool succeeded(struct disk *disk, int64_t result, const char *verb, const char *name,
                      struct failure *failure)
{
    disk->lacks_file = result == -ENOENT || result == -ESTALE;
    if (result >= 0)
        return true;
    failure_set(failure, "can't %s it: %s", verb, strerror((int)-result));
    return disk_reject(disk, name, failure->message, failure);
}

/* A sync never comes here: once one has failed, for any reason, nobody knows what the file holds. */
static int noting_lack_of_space(struct disk *disk, int result)
{
    disk->ran_out = result == -ENOSPC || result == -EDQUOT || result == -EFBIG;
    return result;
}

bool disk_allocate(struct disk *disk, const char *name, uint64_t size, struct failure *failure)
{
    int result = noting_lack_of_space(disk, disk->calls->allocate(disk, name, size));
    return succeeded(disk, result, "allocate", name, failure);
}

bool disk_open(struct disk *disk, const char *name, enum disk_access access, struct disk_file *file,
               struct failure *failure)
{
    int handle = disk->calls->open(disk, name, access);
    if (!succeeded(disk, handle, "open", name, failure))
        return false;
    *file = (struct disk_file){.disk = disk, .handle = handle};
    (void)snprintf(file->name, sizeof file->name, "%s", name);
    return true;
}

void disk_close(struct disk_file *file)
{
    if (file->disk)
        file->disk->calls->close(file->disk, file->handle);
    file->disk = NULL;
}

bool disk_read(struct disk_file *file, uint64_t offset, void *data, size_t *length, struct failure *failure)
{
    require(offset % DISK_BLOCK_BYTES == 0 && *length % DISK_BLOCK_BYTES == 0);
    int64_t result = file->disk->calls->read(file->disk, file->handle, offset, data, *length);
    *length = (size_t)MAX(result, 0);
    return succeeded(file->disk, result, "read", file->name, failure);
}

bool disk_write(struct disk_file *file, uint64_t offset, struct bytes bytes, struct failure *failure)
{
    require(offset % DISK_BLOCK_BYTES == 0 && bytes.length % DISK_BLOCK_BYTES == 0);
    int result = file->disk->calls->write(file->disk, file->handle, offset, bytes.data, bytes.length);
    return succeeded(file->disk, noting_lack_of_space(file->disk, result), "write", file->name, failure);
}

bool disk_sync(struct disk_file *file, struct failure *failure)
{
    return succeeded(file->disk, file->disk->calls->sync(file->disk, file->handle), "sync", file->name,
                     failure);
}

bool disk_rename(struct disk *disk, const char *from, const char *to, struct failure *failure)
{
    int result = noting_lack_of_space(disk, disk->calls->rename(disk, from, to));
    return succeeded(disk, result, "rename", from, failure);
}

bool disk_sync_names(struct disk *disk, struct failure *failure)
{
    return succeeded(disk, disk->calls->sync_names(disk), "sync", "", failure);
}

bool disk_list(struct disk *disk, disk_name_visitor *visit, void *context, struct failure *failure)
{
    return succeeded(disk, disk->calls->list(disk, visit, context), "list", "", failure);
}

bool disk_identify(struct disk *disk, const char *name, uint64_t *identity, struct failure *failure)
{
    return succeeded(disk, disk->calls->identify(disk, name, identity), "find", name, failure);
}

void disk_discard(struct disk *disk, const char *name)
{
    (void)disk->calls->remove(disk, name);
}

bool disk_damaged(const struct disk_file *file, uint64_t offset, const char *what, struct failure *failure)
{
    failure_set(failure, "damaged at offset %" PRIu64 ": %s", offset, what);
    return disk_reject(file->disk, file->name, failure->message, failure);
}

uint8_t *disk_need_blocks(size_t size)
{
    return memory_need_blocks(DISK_BLOCK_BYTES, size);
}
