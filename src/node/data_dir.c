#include "node/data_dir.h"

#include "base/log.h"
#include "disk/directory.h"
#include "disk/foreign.h"
#include "disk/manifest.h"
#include "disk/rejoin.h"

static void mention_if_of_redis(void *path, const char *name)
{
    if (foreign_is_redis_name(name))
        log_notice(
            "%s/%s is Redis's or Valkey's, and baton does not load it; `batond --restore FILE` on an RDB or "
            "append-only file says how to bring its keys in",
            (const char *)path, name);
}

/* A directory that can't be read is of no use to a node without files, and stops any other by itself. */
static void mention_what_is_passed_over(const struct settings *settings)
{
    struct failure ignored;
    bool has_data = false;
    struct disk *disk = directory_open(settings->data_dir, FOLDER_VISIT, &ignored);
    if (disk && manifest_find_data(disk, &has_data, &ignored) && !has_data)
        disk_list(disk, mention_if_of_redis, (char *)disk->path, &ignored);
    if (has_data && settings->durability == DURABILITY_NONE)
        log_notice("DataDir %s holds data, but with Durability=none the node starts empty, and leaves those "
                   "files as they are; set Durability=commit to load them",
                   settings->data_dir);
    directory_close(disk);
}

bool data_dir_open(struct disk **disk, const struct settings *settings, struct failure *failure)
{
    mention_what_is_passed_over(settings);
    return settings->durability == DURABILITY_NONE ||
           (*disk = directory_open(settings->data_dir, FOLDER_OWN, failure));
}

bool data_dir_check_kept(const struct settings *settings, const struct redo_space *space,
                         struct failure *failure)
{
    if (atomic_load(&space->needs_rewrite))
        return failure_set(failure, "the node's data is lost: it could not write DataDir %s anew",
                           settings->data_dir);
    return !atomic_load(&space->has_lost_files) ||
           failure_set(
               failure,
               "the node's files are whole, but no longer in DataDir %s; put them back before the next start",
               settings->data_dir);
}

bool data_dir_leave_cluster(struct disk *disk, uint64_t seed, struct failure *failure)
{
    bool was_member = false;
    if (disk && !rejoin_leave(disk, seed, &was_member, failure))
        return false;
    if (was_member)
        log_notice("DataDir %s has left its group, and can't join it again unless it is emptied", disk->path);
    return true;
}
