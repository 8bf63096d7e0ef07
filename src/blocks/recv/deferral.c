#include "blocks/recv/deferral.h"

#include <stdlib.h>

#include "base/memory.h"

struct deferred_frame {
    STAILQ_ENTRY(deferred_frame) link;
    struct key_entry entry;           /* it has a key only if it is among the beginnings */
    struct baton_wire_request header; /* the rest of the frame follows */
};

static size_t size_for(size_t frame_length)
{
    return sizeof(struct deferred_frame) + frame_length;
}

/* A transaction that ends in the frame that begins it is never open, so it need not wait. */
static bool begins_transaction(const struct baton_wire_request *header)
{
    return (header->flags & BATON_WIRE_BEGIN) && header->opcode != BATON_WIRE_COMMIT &&
           header->opcode != BATON_WIRE_ROLLBACK;
}

static struct key_name name_of(const struct deferral *deferral, const struct baton_wire_request *header)
{
    struct bytes number = bytes_of(&header->transaction, sizeof header->transaction);
    return (struct key_name){.hash = key_hash(deferral->hasher, number), .key = number};
}

void deferral_init(struct deferral *deferral, struct quota *quota, const struct key_hasher *hasher)
{
    *deferral = (struct deferral){.quota = quota, .hasher = hasher};
    STAILQ_INIT(&deferral->frames);
}

void deferral_destroy(struct deferral *deferral)
{
    while (!STAILQ_EMPTY(&deferral->frames))
        deferral_drop_first(deferral);
    key_table_destroy(&deferral->beginnings);
}

OFF_PATH bool deferral_applies(const struct deferral *deferral, const struct baton_wire_request *header)
{
    if (begins_transaction(header))
        return true;
    if (header->transaction == 0)
        return !STAILQ_EMPTY(&deferral->frames) && header->opcode != BATON_WIRE_SCAN_NEXT &&
               header->opcode != BATON_WIRE_SCAN_CLOSE;
    struct key_name name = name_of(deferral, header);
    return key_table_find(&deferral->beginnings, &name);
}

OFF_PATH bool deferral_add(struct deferral *deferral, struct bytes frame)
{
    if (!quota_take(deferral->quota, size_for(frame.length)))
        return false;
    struct deferred_frame *deferred = memory_try(size_for(frame.length));
    if (!deferred) {
        quota_give(deferral->quota, size_for(frame.length));
        return false;
    }
    bytes_copy((uint8_t *)deferred + offsetof(struct deferred_frame, header), frame);
    STAILQ_INSERT_TAIL(&deferral->frames, deferred, link);
    struct key_name name = name_of(deferral, &deferred->header);
    deferred->entry = (struct key_entry){0};
    if (begins_transaction(&deferred->header) && !key_table_find(&deferral->beginnings, &name)) {
        deferred->entry.name = name;
        key_table_add(&deferral->beginnings, &deferred->entry);
    }
    return true;
}

struct bytes deferral_first(const struct deferral *deferral)
{
    const struct deferred_frame *first = STAILQ_FIRST(&deferral->frames);
    return first ? bytes_of(&first->header, first->header.length) : bytes_of(NULL, 0);
}

void deferral_drop_first(struct deferral *deferral)
{
    struct deferred_frame *first = STAILQ_FIRST(&deferral->frames);
    STAILQ_REMOVE_HEAD(&deferral->frames, link);
    deferral->is_releasing = !STAILQ_EMPTY(&deferral->frames);
    if (first->entry.name.key.data)
        key_table_remove(&deferral->beginnings, &first->entry);
    quota_give(deferral->quota, size_for(first->header.length));
    free(first);
}
