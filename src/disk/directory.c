#include "disk/directory.h"

#include "base/log.h"
#include "base/memory.h"
#include "disk/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A file that can't be opened for writing stops the node. So descriptors are kept back for that, out of the
 * reach of clients and backups. */
enum { SPARE_DESCRIPTORS = 4 };

struct directory {
    struct disk disk;
    int descriptor;
    int spares[SPARE_DESCRIPTORS];
    size_t spare_count;
    char path[PATH_MAX];
};

static int descriptor_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct directory, disk)->descriptor;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static void take_spares(struct disk *disk)
{
    struct directory *directory = CONTAINER_OF(disk, struct directory, disk);
    for (int spare; directory->spare_count < SPARE_DESCRIPTORS &&
                    (spare = fcntl(directory->descriptor, F_DUPFD_CLOEXEC, 0)) >= 0;)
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
        file = or_errno(openat(descriptor_of(disk), name, flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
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

static int64_t read_file(struct disk *disk, int file, uint64_t offset, void *data, size_t length)
{
    (void)disk;
    size_t done = 0;
    while (done < length && done % DISK_BLOCK_BYTES == 0) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(file, (char *)data + done, length - done, (off_t)(offset + done)));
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
        if (count < 0)
            return -errno;
        if (count == 0 || count % DISK_BLOCK_BYTES)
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

static int remove_file(struct disk *disk, const char *name)
{
    return or_errno(unlinkat(descriptor_of(disk), name, 0));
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
};

/* A new directory outlives a power cut only if its parent is synced. */
static bool make_durably(const char *path)
{
    if (mkdir(path, S_IRWXU) != 0)
        return errno == EEXIST;
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = parent >= 0 && fsync(parent) == 0;
    if (parent >= 0)
        close(parent);
    return synced;
}

static bool make_with_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = make_durably(path);
        *slash = '/';
        if (!made)
            return false;
    }
    return make_durably(path);
}

static void note_foreign_name(void *found, const char *name)
{
    if (!manifest_owns_name(name) && !strstr(name, "trace") && strcmp(name, "lost+found") != 0)
        *(bool *)found = true;
}

/* A directory that also serves something else, such as /tmp or a home, is not ours to close. */
static void keep_private(struct directory *directory)
{
    struct stat status;
    if (fstat(directory->descriptor, &status) != 0 || !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return;
    bool shared = status.st_mode & S_ISVTX;
    (void)list_names(&directory->disk, note_foreign_name, &shared);
    if (shared || fchmod(directory->descriptor, S_IRWXU) != 0)
        log_warning("DataDir %s is open to other users, though baton's files in it are not; give the node a "
                    "directory of its own",
                    directory->path);
}

static bool enter(struct directory *directory, enum directory_use use, struct failure *failure)
{
    const char *path = directory->path;
    if (use == DIRECTORY_OWN && !make_with_parents(directory->path))
        return failure_set(failure, "can't create DataDir %s: %s", path, strerror(errno));
    directory->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory->descriptor < 0)
        return failure_set(failure, "can't open the directory %s: %s", path, strerror(errno));
    if (use == DIRECTORY_VISIT)
        return true;
    if (flock(directory->descriptor, (use == DIRECTORY_OWN ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return failure_set(failure, "can't lock DataDir %s: %s", path, strerror(errno));
    return failure_set(failure,
                       "DataDir %s is locked: it is in use by another batond; stop that one, or choose "
                       "another directory with --data-dir",
                       path);
}

struct disk *directory_open(const char *path, enum directory_use use, struct failure *failure)
{
    if (strlen(path) >= PATH_MAX) {
        failure_set(failure, "a directory's path is longer than %d bytes", PATH_MAX - 1);
        return NULL;
    }
    struct directory *directory = memory_need(sizeof *directory);
    bytes_copy((uint8_t *)directory->path, bytes_of_string(path));
    directory->disk = (struct disk){.calls = &directory_calls, .path = directory->path};
    directory->descriptor = -1;
    if (!enter(directory, use, failure)) {
        directory_close(&directory->disk);
        return NULL;
    }
    if (use == DIRECTORY_OWN) {
        keep_private(directory);
        take_spares(&directory->disk);
        /* A limit on file sizes then fails a write, as a full disk does, and doesn't end the process. */
        (void)signal(SIGXFSZ, SIG_IGN);
    }
    return &directory->disk;
}

void directory_close(struct disk *disk)
{
    if (!disk)
        return;
    while (give_up_spare(disk)) {
    }
    if (descriptor_of(disk) >= 0)
        close(descriptor_of(disk));
    free(CONTAINER_OF(disk, struct directory, disk));
}
