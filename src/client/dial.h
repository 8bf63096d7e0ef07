/* The sockets that baton_transport_open_plain() opens. Any thread. */
#pragma once

#include <stdbool.h>

/* Whether the node's machine has long been silent. Keep-alives find that only while nothing is on its way. */
bool baton_dial_has_vanished(int descriptor);
