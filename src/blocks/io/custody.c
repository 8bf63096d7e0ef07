#include "blocks/io/custody.h"

#include "base/log.h"

static void find_directory(struct custody *custody, struct disk *disk)
{
    custody->is_moved = !disk->calls->is_at_path(disk, &custody->move);
}

/* In this order, a directory that is removed meanwhile doesn't pass for one that was moved. */
void custody_inspect(struct custody *custody, struct storage *storage)
{
    find_directory(custody, storage->disk);
    storage_inspect(storage);
}

static void report(const struct custody *custody, const struct storage *storage, enum custody_state before)
{
    if (custody->state == CUSTODY_LOST)
        log_error(
            "%s. The rows are still in memory; writes are refused until the node has written its files anew",
            storage->loss.message);
    else if (custody->state == CUSTODY_MOVED)
        log_error("%s. A start would not find them, so writes are refused until you put them back",
                  custody->move.message);
    else
        log_notice("DataDir %s %s, and writes go on", storage->disk->path,
                   before == CUSTODY_LOST ? "has been written anew" : "is back");
}

bool custody_publish(struct custody *custody, struct storage *storage, struct redo_space *space)
{
    enum custody_state before = custody->state;
    if (storage->files != STORAGE_WHOLE) {
        custody->state = CUSTODY_LOST;
    } else {
        if (before == CUSTODY_LOST)
            find_directory(custody, storage->disk);
        custody->state = custody->is_moved ? CUSTODY_MOVED : CUSTODY_IN_PLACE;
    }
    if (custody->state == before)
        return false;
    atomic_store(&space->needs_rewrite, custody->state == CUSTODY_LOST);
    atomic_store(&space->has_lost_files, custody->state != CUSTODY_IN_PLACE);
    report(custody, storage, before);
    return true;
}
