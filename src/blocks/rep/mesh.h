/* A sharded node keeps a link with every other node of its cluster. They carry what clients publish, and say
 * when a record has changed, so that the others need not wait for their next read. Nothing is decided by
 * them. On rep's thread. */
#pragma once

#include "blocks/rep/link.h"
#include "signals/broadcast.h"

struct rep;

struct mesh {
    uint64_t dial_at_ns, dialled_revision;
    bool must_choose;      /* anew, which link with each node carries messages */
    struct buffer waiting; /* broadcast_signals, in their order */
    size_t passed_bytes;   /* of those */
    size_t waiting_message_count;
};

void mesh_pass_on(struct mesh *mesh, const struct broadcast_signal *signal);
/* For its own links, and for the news on any. */
void mesh_on_message(struct rep *rep, struct link *link, struct link_message *message);
void mesh_on_closed(struct rep *rep, const struct link *link);
/* False while this node's subscribers are behind with what the link has brought. */
bool mesh_may_read(const struct rep *rep, const struct link *link);

/* NULL unless it is linked with a node whose group has no record. */
const struct link *mesh_find_node_without_record(const struct rep *rep);
/* In the records, under their lock. */
void mesh_mark_linked(struct rep *rep);
/* Returns when to be called again at the latest. */
uint64_t mesh_advance(struct rep *rep);
void mesh_destroy(struct mesh *mesh, struct pipeline *pipeline);
