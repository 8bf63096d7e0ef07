/* The socket of UnixSocket, and its file. For the supervisor. */
#pragma once

#include <sys/stat.h>
#include <sys/un.h>

#include "base/failure.h"

/* All zeros is none. */
struct unix_listener {
    struct sockaddr_un address;
    struct stat file;
};

/* Failures start with the setting's name. */
bool unix_listener_check_path(const char *path, struct failure *failure);
/* Returns the socket, which the caller closes, or -1. It replaces a socket's file that nobody listens on. */
int unix_listener_open(struct unix_listener *listener, const char *path, struct failure *failure);
void unix_listener_remove_file(struct unix_listener *listener);
