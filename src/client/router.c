#include "client/router.h"

#include <stdlib.h>

#define NO_BLOCK UINT32_MAX

/* A node that is full turns a client away before it knows its protocol, and so does it in RESP. */
#define NODE_IS_FULL "-ERR max num"

enum {
    FIRST_ID = BATON_WIRE_FAREWELL_ID + 1,
    BLOCKS_MAX = UINT32_MAX / BATON_BLOCK_IDS,
};

struct baton_id_block {
    struct baton_mailbox *mailbox; /* NULL while the block is free */
    uint32_t first_slot;
    uint32_t next; /* in the mailbox's list, or the free one */
};

/* Replies at the front of the input that all go to one mailbox, and so move in one piece. */
struct run {
    struct baton_mailbox *mailbox;
    size_t length;
    size_t replies;
};

void baton_router_init(struct baton_router *router)
{
    *router = (struct baton_router){.free_blocks = NO_BLOCK};
    LIST_INIT(&router->mailboxes);
    TAILQ_INIT(&router->ready);
}

struct baton_mailbox *baton_router_open(struct baton_router *router, baton_connection *owner)
{
    struct baton_mailbox *mailbox = malloc(sizeof *mailbox);
    if (!mailbox)
        return NULL;
    *mailbox = (struct baton_mailbox){.owner = owner, .blocks = NO_BLOCK};
    LIST_INSERT_HEAD(&router->mailboxes, mailbox, link);
    return mailbox;
}

/* The ids of a closed connection are used again only when no reply to them can still come. */
static void release_if_done(struct baton_router *router, struct baton_mailbox *mailbox)
{
    if (mailbox->owner || mailbox->unanswered > 0)
        return;
    while (mailbox->blocks != NO_BLOCK) {
        uint32_t index = mailbox->blocks;
        mailbox->blocks = router->blocks[index].next;
        router->blocks[index] = (struct baton_id_block){.next = router->free_blocks};
        router->free_blocks = index;
    }
    LIST_REMOVE(mailbox, link);
    free(mailbox);
}

void baton_router_close(struct baton_router *router, struct baton_mailbox *mailbox)
{
    baton_router_set_ready(router, mailbox, false);
    baton_queue_free(&mailbox->replies);
    mailbox->owner = NULL;
    release_if_done(router, mailbox);
}

void baton_router_cut_off(struct baton_router *router)
{
    struct baton_mailbox *next = LIST_FIRST(&router->mailboxes);
    while (next) {
        struct baton_mailbox *mailbox = next;
        next = LIST_NEXT(mailbox, link);
        mailbox->is_cut_off = true;
        mailbox->unanswered = 0;
        baton_router_set_ready(router, mailbox, mailbox->owner != NULL);
        release_if_done(router, mailbox);
    }
}

void baton_router_free(struct baton_router *router)
{
    struct baton_mailbox *next = LIST_FIRST(&router->mailboxes);
    while (next) {
        struct baton_mailbox *mailbox = next;
        next = LIST_NEXT(mailbox, link);
        free(mailbox);
    }
    free(router->blocks);
}

static bool add_free_block(struct baton_router *router)
{
    if (router->block_count == BLOCKS_MAX)
        return false;
    if (router->block_count == router->block_capacity) {
        uint32_t capacity = MAX(router->block_capacity * 2, 16);
        struct baton_id_block *blocks = reallocarray(router->blocks, capacity, sizeof *blocks);
        if (!blocks)
            return false;
        router->blocks = blocks;
        router->block_capacity = capacity;
    }
    router->blocks[router->block_count] = (struct baton_id_block){.next = NO_BLOCK};
    router->free_blocks = router->block_count++;
    return true;
}

bool baton_router_deal_ids(struct baton_router *router, struct baton_mailbox *mailbox, uint32_t first_slot,
                           uint32_t *first_id)
{
    if (router->free_blocks == NO_BLOCK && !add_free_block(router))
        return false;
    uint32_t index = router->free_blocks;
    router->free_blocks = router->blocks[index].next;
    router->blocks[index] = (struct baton_id_block){mailbox, first_slot, mailbox->blocks};
    mailbox->blocks = index;
    *first_id = FIRST_ID + index * BATON_BLOCK_IDS;
    return true;
}

void baton_router_set_ready(struct baton_router *router, struct baton_mailbox *mailbox, bool ready)
{
    if (ready && !mailbox->is_ready)
        TAILQ_INSERT_TAIL(&router->ready, mailbox, ready_link);
    else if (!ready && mailbox->is_ready)
        TAILQ_REMOVE(&router->ready, mailbox, ready_link);
    mailbox->is_ready = ready;
}

/* Extends the run as far as it goes. Returns NULL, or what is wrong with the reply that follows it. */
static const char *find_run(const struct baton_router *router, struct baton_queue *input, struct run *run)
{
    struct baton_wire_reply header;
    for (size_t left = baton_queue_length(input); left >= sizeof header; left -= header.length) {
        uint8_t *frame = baton_queue_front(input) + run->length;
        memcpy(&header, frame, sizeof header);
        if (header.length < sizeof header || header.length > BATON_REPLY_BYTES_MAX)
            return "the reply is not in baton's protocol";
        if (header.length > left || header.id == BATON_WIRE_FAREWELL_ID)
            break;

        uint32_t index = (header.id - FIRST_ID) / BATON_BLOCK_IDS;
        struct baton_mailbox *mailbox = index < router->block_count ? router->blocks[index].mailbox : NULL;
        if (run->mailbox && mailbox != run->mailbox)
            break;
        if (!mailbox || mailbox->unanswered == run->replies)
            return "the node answered a request that was not sent";

        uint32_t slot = router->blocks[index].first_slot + (header.id - FIRST_ID) % BATON_BLOCK_IDS;
        memcpy(frame + offsetof(struct baton_wire_reply, id), &slot, sizeof slot);
        *run = (struct run){mailbox, run->length + header.length, run->replies + 1};
    }
    return NULL;
}

static bool post_run(struct baton_router *router, struct baton_queue *input, struct run run)
{
    run.mailbox->unanswered -= run.replies;
    if (run.mailbox->owner) {
        baton_router_set_ready(router, run.mailbox, true);
        return baton_queue_move(&run.mailbox->replies, input, run.length);
    }
    baton_queue_drop(input, run.length);
    release_if_done(router, run.mailbox);
    return true;
}

/* True if it took one from the front of the input. Replies to requests may still follow it. */
static bool take_farewell(struct baton_router *router, struct baton_queue *input)
{
    struct baton_wire_reply header;
    if (baton_queue_length(input) < sizeof header)
        return false;
    memcpy(&header, baton_queue_front(input), sizeof header);
    if (memcmp(&header, NODE_IS_FULL, sizeof header) == 0)
        router->farewell = BATON_TOO_MANY_CLIENTS;
    if (header.id != BATON_WIRE_FAREWELL_ID || header.length < sizeof header ||
        header.length > baton_queue_length(input))
        return false;
    router->farewell = header.status;
    baton_queue_drop(input, header.length);
    return true;
}

const char *baton_router_route(struct baton_router *router, struct baton_queue *input)
{
    for (;;) {
        if (take_farewell(router, input))
            continue;
        struct run run = {0};
        const char *fault = find_run(router, input, &run);
        if (run.mailbox && !post_run(router, input, run))
            return "the client has no memory for the replies";
        if (!run.mailbox)
            return fault;
    }
}
