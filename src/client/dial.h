/* Opens a TCP connection before a deadline. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A non-blocking descriptor; or -1, with the reason in `error`. */
int baton_dial(const char *host, int port, uint64_t deadline_ns, char *error, size_t error_size);
/* Whether the node's machine has long been silent. Keep-alives find that only while nothing is on its way. */
bool baton_dial_has_vanished(int descriptor);
