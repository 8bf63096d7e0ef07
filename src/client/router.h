/* Cuts a socket's input into replies, and puts each into the mailbox of the logical connection that asked.
 * It trusts no byte of that input. Under the socket's lock.
 *
 * Request ids are dealt out in blocks, so a connection picks an id with no lock, and an id names its block:
 *
 *   (id - 1) / BATON_BLOCK_IDS -> { mailbox, first_slot }      slot = first_slot + (id - 1) % BATON_BLOCK_IDS
 */
#pragma once

#include "client/queue.h"

#include <baton/baton.h>
#include <sys/queue.h>

enum { BATON_BLOCK_IDS = 64 };

struct baton_mailbox {
    baton_connection *owner;    /* NULL once it has closed; the mailbox then lasts until all is answered */
    struct baton_queue replies; /* whole frames, each with its id replaced by the owner's slot */
    size_t unanswered;
    uint32_t blocks; /* the first of its list */
    bool is_ready;
    bool is_cut_off; /* by a loss of the socket. It sends nothing until its owner rejoins */
    TAILQ_ENTRY(baton_mailbox) ready_link;
    LIST_ENTRY(baton_mailbox) link;
};

struct baton_router {
    struct baton_id_block *blocks;
    uint32_t block_count;
    uint32_t block_capacity;
    uint32_t free_blocks; /* the first of their list */
    int farewell;         /* the node's reason for closing the socket, or BATON_OK */
    LIST_HEAD(, baton_mailbox) mailboxes;
    TAILQ_HEAD(, baton_mailbox) ready; /* those with news for their owner */
};

void baton_router_init(struct baton_router *router);
void baton_router_free(struct baton_router *router);

/* NULL if memory is refused. */
struct baton_mailbox *baton_router_open(struct baton_router *router, baton_connection *owner);
void baton_router_close(struct baton_router *router, struct baton_mailbox *mailbox);

/* Gives the mailbox BATON_BLOCK_IDS ids in a row, for its owner's slots from `first_slot`. */
bool baton_router_deal_ids(struct baton_router *router, struct baton_mailbox *mailbox, uint32_t first_slot,
                           uint32_t *first_id);

/* Takes every whole reply out of `input`. Returns NULL, or why the socket can't go on. */
const char *baton_router_route(struct baton_router *router, struct baton_queue *input);

/* The socket is lost: no more replies come. */
void baton_router_cut_off(struct baton_router *router);

void baton_router_set_ready(struct baton_router *router, struct baton_mailbox *mailbox, bool ready);
