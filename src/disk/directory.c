#include "disk/directory.h"

#include "base/log.h"
#include "base/memory.h"
#include "disk/manifest.h"
#include "disk/shrinker.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

/* A file that can't be opened for writing stops the node. So descriptors are kept back for that, out of the
 * reach of clients and backups. */
enum { SPARE_DESCRIPTORS = 4 };

struct directory {
    struct disk disk;
    struct folder folder;
    int spares[SPARE_DESCRIPTORS];
    size_t spare_count;
    char path[PATH_MAX];
};

static struct folder *folder_of(struct disk *disk)
{
    return &CONTAINER_OF(disk, struct directory, disk)->folder;
}

static int descriptor_of(struct disk *disk)
{
    return folder_of(disk)->descriptor;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static void take_spares(struct disk *disk)
{
    struct directory *directory = CONTAINER_OF(disk, struct directory, disk);
    for (int spare; directory->spare_count < SPARE_DESCRIPTORS &&
                    (spare = fcntl(descriptor_of(disk), F_DUPFD_CLOEXEC, 0)) >= 0;)
        directory->spares[directory->spare_count++] = spare;
}

static bool give_up_spare(struct disk *disk)
{
    struct directory *directory = CONTAINER_OF(disk, struct directory, disk);
    return directory->spare_count && close(directory->spares[--directory->spare_count]) == 0;
}

static int open_name(struct disk *disk, const char *name, int flags)
{
    int file;
    do
        file = or_errno(flags & O_CREAT ? folder_make_file(folder_of(disk), name)
                                        : openat(descriptor_of(disk), name, flags | O_CLOEXEC));
    while (file == -EMFILE && flags != O_RDONLY && give_up_spare(disk));
    return file;
}

/* A backup's files are closed by another thread, so closing one that is only read touches nothing else. */
static void close_file(struct disk *disk, int file)
{
    bool is_written = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    close(file);
    if (is_written)
        take_spares(disk);
}

static int allocate_file(struct disk *disk, const char *name, uint64_t size)
{
    int file = open_name(disk, name, O_RDWR | O_CREAT);
    if (file < 0)
        return file;
    int result = size ? -posix_fallocate(file, 0, (off_t)size) : 0;
    if (result == 0 && size)
        result = or_errno(fsync(file));
    close_file(disk, file);
    return result;
}

static int open_file(struct disk *disk, const char *name, enum disk_access access)
{
    int file = open_name(disk, name, access == DISK_WRITE ? O_WRONLY : O_RDONLY);
    if (file < 0)
        return file;
    /* Pages that recovery left in the cache would have to be evicted by each direct write. */
    (void)posix_fadvise(file, 0, 0, access == DISK_WRITE ? POSIX_FADV_DONTNEED : POSIX_FADV_SEQUENTIAL);
    /* A file system without O_DIRECT refuses this, and syncs make its cached writes just as durable. */
    if (access != DISK_READ)
        (void)fcntl(file, F_SETFL, O_DIRECT);
    return file;
}

/* Direct I/O must be aligned to the disk's sectors, which may be larger than our blocks. The page cache takes
 * any size. */
static bool gives_up_direct_io(int file)
{
    return errno == EINVAL && fcntl(file, F_GETFL) & O_DIRECT && fcntl(file, F_SETFL, 0) == 0;
}

static int64_t read_file(struct disk *disk, int file, uint64_t offset, void *data, size_t length)
{
    (void)disk;
    size_t done = 0;
    while (done < length && done % DISK_BLOCK_BYTES == 0) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(file, (char *)data + done, length - done, (off_t)(offset + done)));
        if (count < 0 && gives_up_direct_io(file))
            continue;
        if (count < 0)
            return -errno;
        if (count == 0)
            break;
        done += (size_t)count;
    }
    return (int64_t)done;
}

static int write_file(struct disk *disk, int file, uint64_t offset, const void *data, size_t length)
{
    (void)disk;
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(file, (const char *)data + done, length - done, (off_t)(offset + done)));
        if (count < 0 && gives_up_direct_io(file))
            continue;
        if (count < 0)
            return -errno;
        if (count == 0)
            return -ENOSPC;
        done += (size_t)count;
    }
    return 0;
}

static int sync_file(struct disk *disk, int file)
{
    (void)disk;
    return or_errno(fdatasync(file));
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    return or_errno(renameat(descriptor_of(disk), from, descriptor_of(disk), to));
}

/* A segment is small, and is removed when its space is needed at once. */
static int remove_file(struct disk *disk, const char *name)
{
    int directory = descriptor_of(disk);
    return or_errno(manifest_is_checkpoint_name(name) ? shrinker_unlink(directory, name)
                                                      : unlinkat(directory, name, 0));
}

static int sync_names(struct disk *disk)
{
    return or_errno(fsync(descriptor_of(disk)));
}

static int list_names(struct disk *disk, disk_name_visitor *visit, void *context)
{
    struct dirent **entries = NULL;
    int count;
    do
        count = or_errno(scandirat(descriptor_of(disk), ".", &entries, NULL, NULL));
    while (count == -EMFILE && give_up_spare(disk));
    take_spares(disk);
    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return count;
}

static uint64_t free_bytes(struct disk *disk)
{
    struct statvfs status;
    bool known = fstatvfs(descriptor_of(disk), &status) == 0 && status.f_blocks > 0;
    return known ? (uint64_t)status.f_bavail * status.f_frsize : (uint64_t)INT64_MAX / 2;
}

/* Not every file system keeps it, and some sandboxes refuse statx(). */
static struct statx_timestamp birth_of(struct disk *disk, const char *name)
{
    struct statx status;
    bool is_known =
        statx(descriptor_of(disk), name, 0, STATX_BTIME, &status) == 0 && status.stx_mask & STATX_BTIME;
    return is_known ? status.stx_btime : (struct statx_timestamp){0};
}

/* A new file often gets the inode of one that was just removed, but not its time of birth. */
static int identify_file(struct disk *disk, const char *name, uint64_t *identity)
{
    struct statx_timestamp birth = birth_of(disk, name);
    struct stat status;
    if (fstatat(descriptor_of(disk), name, &status, 0) != 0)
        return -errno;
    uint64_t marks[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)birth.tv_sec, birth.tv_nsec};
    *identity = XXH3_64bits(marks, sizeof marks);
    return 0;
}

static bool say_where_it_went(struct disk *disk, struct failure *failure)
{
    char link[32], place[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor_of(disk));
    if (readlink(link, place, sizeof place - 1) > 1)
        return failure_set(failure, "DataDir %s no longer leads to the node's files, which are in %s",
                           disk->path, place);
    return failure_set(failure, "DataDir %s no longer leads to the node's files", disk->path);
}

/* A path that can't be followed for another reason would stop a start, and say why. */
static bool is_at_path(struct disk *disk, struct failure *failure)
{
    struct stat held, named;
    if (fstat(descriptor_of(disk), &held) != 0 || !held.st_nlink)
        return failure_set(failure, "DataDir %s was removed", disk->path);
    if (stat(disk->path, &named) == 0 ? named.st_dev != held.st_dev || named.st_ino != held.st_ino
                                      : errno == ENOENT || errno == ENOTDIR)
        return say_where_it_went(disk, failure);
    folder_keep_locked(folder_of(disk));
    return true;
}

static void note_foreign_name(void *found, const char *name)
{
    if (!manifest_owns_name(name) && !strstr(name, "trace") && strcmp(name, FOLDER_LOCK_NAME) != 0 &&
        strcmp(name, "lost+found") != 0)
        *(bool *)found = true;
}

/* A directory that also serves something else, such as /tmp or a home, is not ours to close. */
static void keep_private(struct disk *disk)
{
    struct stat status;
    if (fstat(descriptor_of(disk), &status) != 0 || !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return;
    bool shared = status.st_mode & S_ISVTX;
    (void)list_names(disk, note_foreign_name, &shared);
    if (shared || fchmod(descriptor_of(disk), S_IRWXU) != 0)
        log_warning("DataDir %s is open to other users, though baton's files in it are not; give the node a "
                    "directory of its own",
                    disk->path);
}

/* The spares share the directory's lock. */
static void leave(struct disk *disk)
{
    while (give_up_spare(disk)) {
    }
    folder_close(folder_of(disk));
}

static bool holds_no_data(const char *path, struct failure *failure)
{
    bool found = false;
    struct disk *other = directory_open(path, FOLDER_VISIT, failure);
    if (other && manifest_find_data(other, &found, failure) && found)
        failure_set(failure, "another directory with data has taken the place of %s; move that away", path);
    directory_close(other);
    return !found;
}

static bool take_path(struct disk *disk, struct failure *failure)
{
    struct folder next;
    if (is_at_path(disk, failure))
        return true;
    if (!holds_no_data(disk->path, failure) || !folder_open(&next, disk->path, FOLDER_OWN, failure))
        return false;
    leave(disk);
    *folder_of(disk) = next;
    keep_private(disk);
    take_spares(disk);
    return true;
}

static const struct disk_calls directory_calls = {
    .allocate = allocate_file,
    .open = open_file,
    .close = close_file,
    .read = read_file,
    .write = write_file,
    .sync = sync_file,
    .rename = rename_file,
    .remove = remove_file,
    .sync_names = sync_names,
    .list = list_names,
    .free_bytes = free_bytes,
    .identify = identify_file,
    .is_at_path = is_at_path,
    .take_path = take_path,
};

struct disk *directory_open(const char *path, enum folder_use use, struct failure *failure)
{
    struct folder folder;
    if (strlen(path) >= PATH_MAX) {
        failure_set(failure, "a directory's path is longer than %d bytes", PATH_MAX - 1);
        return NULL;
    }
    if (!folder_open(&folder, path, use, failure))
        return NULL;
    struct directory *directory = memory_need(sizeof *directory);
    bytes_copy((uint8_t *)directory->path, bytes_of_string(path));
    directory->disk = (struct disk){.calls = &directory_calls, .path = directory->path};
    directory->folder = folder;
    if (use == FOLDER_OWN) {
        /* A direct write from scattered pages takes up to twice as long. */
        static_assert(DISK_OUTGOING_BYTES <= HUGE_PAGE_BYTES, "it fits");
        directory->disk.outgoing = memory_need_huge_page();
        keep_private(&directory->disk);
        take_spares(&directory->disk);
    }
    return &directory->disk;
}

void directory_close(struct disk *disk)
{
    if (!disk)
        return;
    leave(disk);
    free(disk->outgoing);
    free(CONTAINER_OF(disk, struct directory, disk));
}
