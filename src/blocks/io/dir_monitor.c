#include "blocks/io/dir_monitor.h"

#include "base/log.h"

static void find_directory(struct dir_monitor *monitor, struct disk *disk)
{
    monitor->is_moved = !disk->calls->is_at_path(disk, &monitor->move);
}

/* In this order, a directory that is removed meanwhile doesn't pass for one that was moved. */
void dir_monitor_inspect(struct dir_monitor *monitor, struct storage *storage)
{
    find_directory(monitor, storage->disk);
    storage_inspect(storage);
}

static void report(const struct dir_monitor *monitor, const struct storage *storage, enum dir_state before)
{
    if (monitor->state == DIR_LOST)
        log_error(
            "%s. The rows are still in memory; writes are refused until the node has written its files anew",
            storage->loss.message);
    else if (monitor->state == DIR_MOVED)
        log_error("%s. A start would not find them, so writes are refused until you put them back",
                  monitor->move.message);
    else
        log_notice("DataDir %s %s, and writes go on", storage->disk->path,
                   before == DIR_LOST ? "has been written anew" : "is back");
}

bool dir_monitor_publish(struct dir_monitor *monitor, struct storage *storage, struct redo_space *space)
{
    enum dir_state before = monitor->state;
    if (storage->files != STORAGE_WHOLE) {
        monitor->state = DIR_LOST;
    } else {
        if (before == DIR_LOST)
            find_directory(monitor, storage->disk);
        monitor->state = monitor->is_moved ? DIR_MOVED : DIR_IN_PLACE;
    }
    if (monitor->state == before)
        return false;
    atomic_store(&space->needs_rewrite, monitor->state == DIR_LOST);
    atomic_store(&space->has_lost_files, monitor->state != DIR_IN_PLACE);
    report(monitor, storage, before);
    return true;
}
