#include "blocks/durable/redo.h"

#include <baton/status.h>

#include "base/memory.h"
#include "blocks/durable/durable.h"
#include "disk/record.h"

#define GRANT_BYTES_MAX (64 * KIB)
#define REPORT_BYTES_MAX MIB

enum { CHANGE_OVERHEAD_BYTES_MAX = RECORD_TABLE_BYTES_MAX + RECORD_OVERHEAD_BYTES_MAX };

void redo_init(struct redo *redo, struct durable *durable, struct block *ldm)
{
    *redo = (struct redo){.ldm = ldm,
                          .durable = durable,
                          .room = &durable->room,
                          .open_epoch = &durable->pipeline->epoch,
                          .transaction_bytes_max = durable->pipeline->settings->redo_log_size / 4};
}

void redo_destroy(struct redo *redo)
{
    uint64_t open = atomic_load(redo->open_epoch);
    for (uint64_t epoch = open - 1; epoch <= open; epoch++)
        if (redo->epochs[epoch & 1].part)
            epochs_add_part(redo->durable, epoch, redo->epochs[epoch & 1].part);
}

static void tell_main(struct redo *redo, struct durable_signal signal)
{
    durable_signal_post(redo->ldm, redo->durable->main, signal);
}

static size_t report_step(const struct redo *redo)
{
    return MIN(counter_get(&redo->room->size) / 32, REPORT_BYTES_MAX);
}

/* Replies may wait for the epoch from here on, so main must close it even if it stays empty. */
static struct redo_epoch *enter(struct redo *redo, uint64_t number)
{
    struct redo_epoch *epoch = &redo->epochs[number & 1];
    require(number > redo->sealed);
    if (likely(epoch->part))
        return epoch;
    epoch->part = memory_need(sizeof *epoch->part);
    buffer_need(&epoch->part->records, redo->length_hint);
    epoch->report_at = report_step(redo);
    tell_main(redo, (struct durable_signal){.kind = SIGNAL_REDO_WAITING, .epoch = number});
    return epoch;
}

/* A grant beyond the need spares the changes after this one an atomic operation. */
static bool claim(struct redo *redo, struct redo_epoch *epoch, size_t bytes, bool only_frees)
{
    size_t overhead = epoch->part->claimed_bytes ? 0 : ROOM_EPOCH_OVERHEAD_BYTES;
    size_t grant = MIN(epoch->part->claimed_bytes, MIN(report_step(redo) / 4, GRANT_BYTES_MAX));
    if (!room_try_claim(redo->room, overhead + bytes + grant, false)) {
        if (!room_claim(redo->room, overhead + bytes, only_frees))
            return false;
        grant = 0;
    }
    epoch->part->claimed_bytes += overhead + bytes + grant;
    epoch->unpromised_bytes += bytes + grant;
    return true;
}

int redo_check(struct redo *redo, size_t bytes, size_t change_count, bool only_frees)
{
    if (unlikely(bytes + change_count * RECORD_HEADER_BYTES > redo->transaction_bytes_max))
        return BATON_REDO_TOO_LARGE;
    if (unlikely(room_is_short(redo->room)) && !only_frees)
        return BATON_REDO_FULL;
    struct redo_epoch *epoch = enter(redo, redo->current);
    size_t bytes_max = bytes + change_count * CHANGE_OVERHEAD_BYTES_MAX;
    if (unlikely(epoch->unpromised_bytes < bytes_max) && !claim(redo, epoch, bytes_max, only_frees))
        return BATON_REDO_FULL;
    epoch->unpromised_bytes -= bytes_max;
    return BATON_OK;
}

static struct redo_epoch *enter_table(struct redo *redo, uint64_t number, uint32_t table, uint32_t generation)
{
    struct redo_epoch *epoch = enter(redo, number);
    record_write_table(&epoch->writer, &epoch->part->records, table, generation);
    return epoch;
}

void redo_log(struct redo *redo, uint64_t number, const struct partition *partition, uint32_t table,
              const struct change *change)
{
    uint32_t generation = table == partition->kv.table ? partition->generations[0] : 0;
    struct redo_epoch *epoch = enter_table(redo, number, table, generation);
    record_write_change(&epoch->writer, &epoch->part->records, change);
    if (unlikely(epoch->part->records.length >= epoch->report_at)) {
        epoch->report_at = epoch->part->records.length + report_step(redo);
        tell_main(redo,
                  (struct durable_signal){.kind = SIGNAL_REDO_WAITING, .epoch = number, .is_large = true});
    }
}

void redo_log_emptying(struct redo *redo, uint64_t number, const struct partition *partition)
{
    enter_table(redo, number, partition->kv.table, partition->generations[0]);
}

/* What was allowed in this epoch may have been logged in the next, whose claim must then cover it. */
static void carry_claim(struct redo_part *sealed, struct redo_part *next)
{
    if (!sealed || !next)
        return;
    size_t next_needs = next->records.length + ROOM_EPOCH_OVERHEAD_BYTES;
    size_t carried =
        MIN(next_needs, sealed->claimed_bytes - MIN(sealed->claimed_bytes, sealed->records.length));
    sealed->claimed_bytes -= carried;
    next->claimed_bytes += carried;
}

static void seal_if_unpinned(struct redo *redo)
{
    uint64_t number = redo->to_seal;
    struct redo_epoch *epoch = &redo->epochs[number & 1];
    if (number == redo->sealed || epoch->pins)
        return;
    carry_claim(epoch->part, redo->epochs[(number + 1) & 1].part);
    if (epoch->part)
        redo->length_hint = MIN(epoch->part->records.length, REPORT_BYTES_MAX) * 5 / 4;
    tell_main(redo, (struct durable_signal){.kind = SIGNAL_SEALED, .epoch = number, .part = epoch->part});
    *epoch = (struct redo_epoch){0};
    redo->sealed = number;
}

void redo_seal(struct redo *redo, uint64_t number)
{
    require(number < redo->current);
    redo->to_seal = number;
    seal_if_unpinned(redo);
}

uint64_t redo_pin(struct redo *redo)
{
    enter(redo, redo->current)->pins++;
    return redo->current;
}

void redo_unpin(struct redo *redo, uint64_t number)
{
    require(redo->epochs[number & 1].pins > 0);
    redo->epochs[number & 1].pins--;
    /* tc may have picked this later epoch, and replies wait for it whether or not anything was logged. */
    enter(redo, redo->current);
    seal_if_unpinned(redo);
}
