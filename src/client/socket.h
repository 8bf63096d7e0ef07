/* The socket under one or more logical connections. Any thread: each call takes its lock once, for a whole
 * batch.
 *
 * It has no thread of its own. Of the threads that wait for replies, one polls the descriptor and reads for
 * all, and the rest sleep on a condition. That thread also writes the backlog, so the two directions can't
 * deadlock.
 *
 * A socket that is lost can be renewed with another transport. Each connection stays cut off until it has
 * failed what it had pending, and rejoins. So nothing that was meant for one transport goes out on the next.
 */
#pragma once

#include "client/router.h"
#include "client/transport.h"

enum { BATON_LOSS_BYTES = 160 };

struct baton_socket;

/* Takes over the transport, unless memory is refused: NULL. */
struct baton_socket *baton_socket_create(struct baton_transport transport, baton_connection *first,
                                         struct baton_mailbox **mailbox);

/* NULL if memory or a descriptor is refused. */
struct baton_mailbox *baton_socket_attach(struct baton_socket *socket, baton_connection *owner);
/* The last one to go frees the socket. */
void baton_socket_detach(struct baton_socket *socket, struct baton_mailbox *mailbox);

bool baton_socket_deal_ids(struct baton_socket *socket, struct baton_mailbox *mailbox, uint32_t first_slot,
                           uint32_t *first_id);
uint32_t baton_socket_number_transaction(struct baton_socket *socket);

/* Empties `requests`, which holds `count` frames, and never blocks. False if the socket is lost. */
bool baton_socket_send(struct baton_socket *socket, struct baton_mailbox *mailbox,
                       struct baton_queue *requests, size_t count);

/* Waits until the mailbox has replies, or the deadline or the socket ends. It looks at the socket at least
 * once if the mailbox is empty. */
void baton_socket_wait(struct baton_socket *socket, const struct baton_mailbox *mailbox,
                       uint64_t deadline_ns);

/* Moves the mailbox's replies to the empty `replies`. False if the socket is lost, so that these are the
 * last. */
bool baton_socket_collect(struct baton_socket *socket, struct baton_mailbox *mailbox,
                          struct baton_queue *replies);

/* Writes and reads what it can without blocking. */
void baton_socket_exchange(struct baton_socket *socket);
/* A connection with something to collect, or NULL. */
baton_connection *baton_socket_next_ready(struct baton_socket *socket);

/* Gives the socket up, for all of its connections. The first reason stays. */
void baton_socket_abandon(struct baton_socket *socket, const char *reason);
bool baton_socket_is_lost(struct baton_socket *socket);
/* Why it was last lost. */
void baton_socket_loss(struct baton_socket *socket, char reason[BATON_LOSS_BYTES]);
/* Whether the mailbox is cut off. It looks whether the node has closed the socket, and never blocks. */
bool baton_socket_has_cut_off(struct baton_socket *socket, const struct baton_mailbox *mailbox);
/* If it is still lost, it swaps transports with `fresh`, which is idle and known only to the caller. */
void baton_socket_renew(struct baton_socket *socket, struct baton_socket *fresh);
/* For a mailbox with nothing pending. False while the socket is lost. `*renewals` is their number so far. */
bool baton_socket_rejoin(struct baton_socket *socket, struct baton_mailbox *mailbox, uint64_t *renewals);
/* The status that the node gave for closing it, or BATON_OK. */
int baton_socket_farewell(struct baton_socket *socket);
/* Why its TLS has failed, or NULL. */
const char *baton_socket_tls_fault(struct baton_socket *socket);

int baton_socket_descriptor(const struct baton_socket *socket);
short baton_socket_events(struct baton_socket *socket);
