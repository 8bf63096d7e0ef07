#include "disk/folder.h"

#include "base/bytes.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* What root makes in a service's folder would be closed to the service. */
static void give_to_owner_of(int parent, int made)
{
    struct stat status;
    if (geteuid() == 0 && fstat(parent, &status) == 0 && status.st_uid != 0 &&
        fchown(made, status.st_uid, status.st_gid) != 0 && errno != EPERM && errno != EINVAL)
        log_warning("can't give a new file to user %u, who owns DataDir: %s", status.st_uid, strerror(errno));
}

/* Only a file that this call has made changes its owner, never one that a link leads to. */
int folder_make_file(const struct folder *folder, const char *name)
{
    int file = openat(folder->descriptor, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno == EEXIST ? openat(folder->descriptor, name, O_RDWR | O_CLOEXEC) : -1;
    give_to_owner_of(folder->descriptor, file);
    return file;
}

/* A new directory outlives a power cut only if its parent is synced. */
static bool make_durably(const char *path, bool is_for_parents_owner)
{
    if (mkdir(path, S_IRWXU) != 0)
        return errno == EEXIST;
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return false;
    (void)snprintf(copy, sizeof copy, "%s", path);
    int made =
        is_for_parents_owner ? openat(parent, basename(copy), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (made >= 0) {
        give_to_owner_of(parent, made);
        close(made);
    }
    bool synced = fsync(parent) == 0;
    close(parent);
    return synced;
}

static bool make_with_parents(const char *path, bool is_for_parents_owner)
{
    char part[PATH_MAX];
    for (const char *slash = *path ? strchr(path + 1, '/') : NULL; slash; slash = strchr(slash + 1, '/')) {
        (void)snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        if (!make_durably(part, is_for_parents_owner))
            return false;
    }
    return make_durably(path, is_for_parents_owner);
}

/* folder_open() tries again, and says why it fails. */
void folder_make_for_parents_owner(const char *path)
{
    (void)make_with_parents(path, true);
}

static int lock(const struct folder *folder, int descriptor)
{
    return flock(descriptor, (folder->use == FOLDER_OWN ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 ? 0 : errno;
}

static bool has_lock_file(const struct folder *folder)
{
    struct stat held, named;
    return fstat(folder->lock_file, &held) == 0 &&
           fstatat(folder->descriptor, FOLDER_LOCK_NAME, &named, 0) == 0 && held.st_ino == named.st_ino;
}

static void close_lock_file(struct folder *folder)
{
    if (folder->lock_file >= 0)
        close(folder->lock_file);
    folder->lock_file = -1;
}

/* Returns an errno. An owner removes the file as it leaves, so a lock counts only if the file is still there
 * afterwards. */
static int lock_file(struct folder *folder)
{
    folder->found_lock_file = faccessat(folder->descriptor, FOLDER_LOCK_NAME, F_OK, 0) == 0;
    folder->lock_file = folder->use == FOLDER_OWN
                            ? folder_make_file(folder, FOLDER_LOCK_NAME)
                            : openat(folder->descriptor, FOLDER_LOCK_NAME, O_RDONLY | O_CLOEXEC);
    if (folder->lock_file < 0)
        return errno == ENOENT && folder->use == FOLDER_INSPECT ? 0 : errno;
    int error = lock(folder, folder->lock_file);
    if (!error && !has_lock_file(folder))
        error = EWOULDBLOCK;
    if (error)
        close_lock_file(folder);
    return error;
}

void folder_keep_locked(struct folder *folder)
{
    if (has_lock_file(folder))
        return;
    close_lock_file(folder);
    (void)lock_file(folder);
}

/* Over NFS, only a regular file's lock reaches other machines. Release 1.0.0 knows only the directory's,
 * which some file systems refuse. */
static bool lock_both(struct folder *folder, const char *path, struct failure *failure)
{
    int directory_error = lock(folder, folder->descriptor);
    int error = directory_error == EWOULDBLOCK ? EWOULDBLOCK : lock_file(folder);
    if (error == EWOULDBLOCK)
        return failure_set(failure,
                           "DataDir %s is locked: it is in use by another batond; stop that one, or choose "
                           "another directory with --data-dir",
                           path);
    if (directory_error || (error != ENOSPC && error != EDQUOT))
        return !error || failure_set(failure, "can't lock DataDir %s with its file " FOLDER_LOCK_NAME ": %s",
                                     path, strerror(error));
    log_warning("DataDir %s has no room for " FOLDER_LOCK_NAME ", so until it has, it is locked only against "
                "nodes on this machine",
                path);
    return true;
}

static bool is_writable(const struct folder *folder, const char *path, struct failure *failure)
{
    return faccessat(folder->descriptor, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
           (errno != EACCES && errno != EROFS) ||
           failure_set(failure, "user %u can't write to DataDir %s: %s", geteuid(), path, strerror(errno));
}

bool folder_open(struct folder *folder, const char *path, enum folder_use use, struct failure *failure)
{
    if (use == FOLDER_OWN && !make_with_parents(path, false))
        return failure_set(failure, "can't create DataDir %s: %s", path, strerror(errno));
    *folder = (struct folder){
        .use = use, .descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .lock_file = -1};
    if (folder->descriptor < 0)
        return failure_set(failure, "can't open the directory %s: %s", path, strerror(errno));
    if (use == FOLDER_VISIT ||
        ((use != FOLDER_OWN || is_writable(folder, path, failure)) && lock_both(folder, path, failure)))
        return true;
    close(folder->descriptor);
    return false;
}

void folder_close(struct folder *folder)
{
    if (folder->use == FOLDER_OWN && !folder->found_lock_file && has_lock_file(folder))
        (void)unlinkat(folder->descriptor, FOLDER_LOCK_NAME, 0);
    close_lock_file(folder);
    close(folder->descriptor);
}
