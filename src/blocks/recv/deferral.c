#include "blocks/recv/deferral.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "base/require.h"

struct deferred_frame {
    STAILQ_ENTRY(deferred_frame) link;
    UT_hash_handle hh;
    struct baton_wire_request header; /* the rest of the frame follows */
};

static size_t size_for(size_t frame_length)
{
    return sizeof(struct deferred_frame) + frame_length;
}

static bool begins_transaction(const struct baton_wire_request *header)
{
    return header->flags & BATON_WIRE_BEGIN;
}

void deferral_init(struct deferral *deferral, struct quota *quota)
{
    *deferral = (struct deferral){.quota = quota};
    STAILQ_INIT(&deferral->frames);
}

void deferral_destroy(struct deferral *deferral)
{
    while (!STAILQ_EMPTY(&deferral->frames))
        deferral_drop_first(deferral);
}

OFF_PATH bool deferral_applies(const struct deferral *deferral, const struct baton_wire_request *header)
{
    if (begins_transaction(header))
        return true;
    if (header->transaction == 0)
        return !STAILQ_EMPTY(&deferral->frames) && header->opcode != BATON_WIRE_SCAN_NEXT &&
               header->opcode != BATON_WIRE_SCAN_CLOSE;
    struct deferred_frame *beginning;
    HASH_FIND(hh, deferral->beginnings, &header->transaction, sizeof header->transaction, beginning);
    return beginning;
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
    if (begins_transaction(&deferred->header))
        HASH_ADD(hh, deferral->beginnings, header.transaction, sizeof deferred->header.transaction, deferred);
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
    if (begins_transaction(&first->header)) {
        require(deferral->beginnings);
        HASH_DEL(deferral->beginnings, first);
    }
    quota_give(deferral->quota, size_for(first->header.length));
    free(first);
}
