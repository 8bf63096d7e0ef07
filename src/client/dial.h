/* The sockets that baton_transport_open_plain() opens. Any thread. */
#pragma once

#include <baton/baton.h>

#include <stdbool.h>

enum { BATON_STOP_CHECK_MS = 100 }; /* how often a wait asks the options' `should_stop` */

/* baton_transport_await(), which also ends, with ECANCELED, when the options say so. With a descriptor of -1,
 * it only pauses. */
int baton_dial_await(int descriptor, short events, uint64_t deadline_ns, const baton_options *options);

/* Whether the node's machine has long been silent. Keep-alives find that only while nothing is on its way. */
bool baton_dial_has_vanished(int descriptor);
