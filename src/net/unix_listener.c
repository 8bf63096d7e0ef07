#include "net/unix_listener.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* For the node's user and group. */
enum { FILE_MODE = 0660 };

bool unix_listener_check_path(const char *path, struct failure *failure)
{
    size_t length_max = sizeof((struct sockaddr_un){0}).sun_path - 1;
    return strlen(path) <= length_max ||
           failure_set(failure,
                       "UnixSocket: the path has %zu bytes, and a socket's may have %zu at most; "
                       "choose a shorter one",
                       strlen(path), length_max);
}

static int create_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool refuse(const char *path, int error, struct failure *failure)
{
    return failure_set(failure, "UnixSocket: can't listen on %s: %s", path, strerror(error));
}

/* Returns 0 or an errno. */
static int knock(const struct sockaddr_un *address)
{
    int probe = create_socket();
    if (probe < 0)
        return errno;
    int error = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    close(probe);
    return error;
}

static bool clear_path(const struct sockaddr_un *address, struct failure *failure)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return true;
    if (!S_ISSOCK(file.st_mode))
        return failure_set(failure, "UnixSocket: %s exists, and is no socket; choose another path", path);
    int error = knock(address);
    if (error == 0 || error == EAGAIN)
        return failure_set(failure, "UnixSocket: another program listens on %s; choose another path", path);
    if (error != ECONNREFUSED)
        return refuse(path, error, failure);
    return unlink(path) == 0 || refuse(path, errno, failure);
}

/* Nobody can connect before listen(), so the mode is in time. */
int unix_listener_open(struct unix_listener *listener, const char *path, struct failure *failure)
{
    *listener = (struct unix_listener){.address.sun_family = AF_UNIX};
    if (!unix_listener_check_path(path, failure))
        return -1;
    memcpy(listener->address.sun_path, path, strlen(path) + 1);
    if (!clear_path(&listener->address, failure))
        return -1;
    int opened = create_socket();
    if (opened >= 0 && bind(opened, (struct sockaddr *)&listener->address, sizeof listener->address) == 0 &&
        lstat(path, &listener->file) == 0 && chmod(path, FILE_MODE) == 0 && listen(opened, SOMAXCONN) == 0)
        return opened;
    refuse(path, errno, failure);
    unix_listener_remove_file(listener);
    if (opened >= 0)
        close(opened);
    return -1;
}

/* Another node may have taken the path, after someone removed this one's file. */
void unix_listener_remove_file(struct unix_listener *listener)
{
    struct stat file;
    if (listener->file.st_ino && lstat(listener->address.sun_path, &file) == 0 &&
        file.st_ino == listener->file.st_ino && file.st_dev == listener->file.st_dev)
        unlink(listener->address.sun_path);
    listener->file.st_ino = 0;
}
