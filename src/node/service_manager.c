#include "node/service_manager.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/log.h"

/* The protocol of sd_notify(3) is one datagram. Linking libsystemd for it would make a build of baton upgrade
 * systemd, since the library's development package must match it. */
static void notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(path, sizeof address.sun_path);
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                         offsetof(struct sockaddr_un, sun_path) + length) < 0)
        log_warning("could not tell the service manager %s at %s: %s", state, path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

void service_manager_notify_ready(void)
{
    notify("READY=1");
}

void service_manager_notify_stopping(void)
{
    notify("STOPPING=1");
}
