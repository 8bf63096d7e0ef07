/* The network between the machines of a group and their clients. Bytes arrive late and in pieces. While the
 * way from one machine to another is cut they wait, as with TCP. Clients are never cut off. */
#pragma once

#include "net/network.h"
#include "world/tape.h"

enum { MACHINES_MAX = 6 };

/* One end of a connection. */
struct plug;

void wires_begin(size_t socket_bytes, uint64_t delay_ns_max);
struct node_address wires_address(unsigned machine);
unsigned wires_machine_at(unsigned port);
/* For a new start of that machine's node. */
struct network *wires_start(unsigned machine);
/* The node is gone. If its machine is too, nobody is told. */
void wires_stop(unsigned machine, bool is_silent);
void wires_cut(unsigned from, unsigned to, uint64_t ns);

/* For clients. */
struct plug *wires_dial(unsigned machine);
void wires_send(struct plug *plug, struct bytes bytes);
/* Moves what has arrived to the tape. */
void wires_receive(struct plug *plug, struct tape *into);
bool wires_has_news(const struct plug *plug);
bool wires_has_ended(const struct plug *plug);
void wires_close(struct plug *plug);
