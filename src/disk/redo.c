#include "disk/redo.h"

#include <baton/status.h>
#include <stdlib.h>

#include "base/memory.h"

/* A claim beyond the need spares the changes after this one an atomic operation. */
#define GRANT_BYTES (8 * KIB)
#define LENGTH_HINT_BYTES_MAX MIB

void redo_parts_free(struct redo_parts *parts)
{
    for (struct redo_part *part; (part = STAILQ_FIRST(parts)); free(part)) {
        STAILQ_REMOVE_HEAD(parts, in_epoch);
        buffer_free(&part->records);
    }
}

static void add_spare(struct redo *redo, size_t bytes)
{
    redo->claimed_bytes += bytes;
    redo->spare_bytes += bytes;
}

bool redo_try_claim(struct redo *redo, size_t bytes, enum redo_use use)
{
    if (bytes > redo->spare_bytes && redo_space_try_claim(redo->space, bytes + GRANT_BYTES, REDO_FOR_DATA))
        add_spare(redo, bytes + GRANT_BYTES);
    if (bytes <= redo->spare_bytes) {
        redo->spare_bytes -= bytes;
        return true;
    }
    bool is_claimed = redo_space_try_claim(redo->space, bytes, use);
    redo_take_claim(redo, is_claimed ? bytes : 0);
    return is_claimed;
}

int redo_claim(struct redo *redo, size_t bytes, enum redo_use use)
{
    if (redo_try_claim(redo, bytes, use))
        return BATON_OK;
    int status = redo_space_claim(redo->space, bytes, use);
    if (status == BATON_OK)
        redo_take_claim(redo, bytes);
    return status;
}

bool redo_try_claim_for_script(struct redo *redo, size_t bytes, enum redo_use use)
{
    redo_space_release(redo->space, redo->unused_bytes);
    redo->claimed_bytes -= redo->unused_bytes;
    redo->unused_bytes = 0;
    bool is_claimed = redo_space_try_claim_for_script(redo->space, bytes, use);
    redo_take_claim(redo, is_claimed ? bytes : 0);
    return is_claimed;
}

int redo_claim_for_copies(struct redo *redo, size_t bytes)
{
    int status = redo_try_claim_for_script(redo, bytes, REDO_FOR_DATA)
                     ? BATON_OK
                     : redo_claim(redo, bytes, REDO_FOR_DATA);
    redo->copy_bytes = status == BATON_OK ? bytes : 0;
    return status;
}

int redo_claim_copy(struct redo *redo, size_t bytes, enum redo_use use)
{
    if (bytes > redo->copy_bytes)
        return redo_claim(redo, bytes, use);
    redo->copy_bytes -= bytes;
    return BATON_OK;
}

bool redo_try_reserve(struct redo *redo, size_t bytes)
{
    bool is_reserved = buffer_reserve(&redo->records, bytes);
    redo->records.failed = false;
    return is_reserved;
}

void redo_settle(struct redo *redo)
{
    if (redo->records.length > redo->counted_length)
        redo_space_add_records(redo->space, redo->records.length - redo->counted_length);
    redo_space_release(redo->space, redo->claimed_bytes);
    redo->counted_length = redo->records.length;
    redo->claimed_bytes = redo->spare_bytes = redo->copy_bytes = redo->unused_bytes = 0;
}

struct redo_part *redo_seal(struct redo *redo)
{
    redo_settle(redo);
    struct buffer records = redo->records;
    *redo = (struct redo){.space = redo->space, .epoch = redo->epoch + 1};
    if (records.length == 0) {
        buffer_free(&records);
        return NULL;
    }
    buffer_need(&redo->records, MIN(records.length, LENGTH_HINT_BYTES_MAX) * 5 / 4);
    struct redo_part *part = memory_need(sizeof *part);
    part->records = records;
    return part;
}
