#include "copy/transfer.h"

#include "base/clock.h"
#include "copy/key_batch.h"

#include <stdlib.h>

enum { RETRIES_MAX = 3 };

void transfer_check_evictions(struct migration *migration)
{
    char *info = peer_info(&migration->to, "stats");
    if (info_number(info, "evicted_keys:") > info_number(migration->to.info, "evicted_keys:"))
        halt_set(&migration->halt, EXIT_FAILED,
                 "%s is evicting keys to make room; raise its DataMemory or maxmemory",
                 migration->to.url.label);
    free(info);
    migration->evictions_checked_ns = clock_monotonic_ns();
}

static void copy_alone(struct reader *reader, struct job *job)
{
    for (int i = 0; i < RETRIES_MAX; i++) {
        job_reset(job);
        if (reader_run(reader, job, 1) && job->state != JOB_CHANGED)
            return;
    }
    if (job->state == JOB_CHANGED)
        job_fail(job, "it was deleted or changed its type each time that it was read");
    else if (job->state == JOB_WHOLE)
        job_note_flaw(job,
                      "it changed each time that it was read, so its copy may mix old and new; use --follow");
}

static void track_groups(struct migration *migration, int64_t database, const struct job *job)
{
    struct key_set *streams = &migration->streams;
    if (job->state != JOB_WHOLE || !job->has_groups) {
        key_set_remove(streams, key_set_find(streams, database, job->name));
        return;
    }
    struct key_entry *entry = key_set_add(streams, database, job->name);
    if (entry)
        entry->value = job->digest;
    else
        migration->has_untracked_streams = true;
}

/* Neither half of a key nor an older copy of it may stay behind. */
static void conclude(struct migration *migration, int64_t database, const struct job *job)
{
    if (job->state != JOB_WHOLE &&
        (job->is_written || (migration->subscription && job->state != JOB_READING)))
        writer_delete(&migration->writer, job->name);
    if (migration_is_halted(migration))
        return;
    if (job->trouble && job->state != JOB_ABSENT)
        migration_report(migration, &migration->left_out, database, job->name, job->trouble);
    else
        named_keys_withdraw(&migration->left_out, database, job->name);
    if (migration->subscription)
        track_groups(migration, database, job);
}

/* Returns how many keys it copied. */
static uint64_t copy_batch(struct migration *migration, struct key_batch *batch)
{
    struct reader reader = migration_reader(migration, &migration->from, &migration->writer.sink);
    /* While it follows, a key that changes comes again. */
    reader.watches = !migration->subscription;
    migration->has_written = true;
    bool is_unchanged = reader_run(&reader, batch->jobs, batch->count);
    uint64_t copied = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        bool is_in_doubt =
            job->state == JOB_CHANGED || (job->state == JOB_WHOLE && job->is_watched && !is_unchanged);
        if (is_in_doubt && !migration_is_halted(migration))
            copy_alone(&reader, job);
        conclude(migration, batch->database, job);
        copied += job->state == JOB_WHOLE;
    }
    writer_settle(&migration->writer);
    if (clock_monotonic_ns() - migration->evictions_checked_ns > NS_PER_SECOND)
        transfer_check_evictions(migration);
    return copied;
}

static uint64_t copy_keys(struct migration *migration, const struct key_set *keys)
{
    uint64_t copied = 0;
    for (const struct key_entry *next = keys->first; next && migration_goes_on(migration);) {
        struct key_batch batch = key_batch_take(&next);
        if (migration_select(migration, batch.database, &migration->left_out))
            copied += copy_batch(migration, &batch);
        key_batch_free(&batch);
    }
    return copied;
}

void transfer_changes(struct migration *migration)
{
    struct key_set *changed = &migration->subscription->changed, keys = *changed;
    *changed = (struct key_set){.bytes_max = keys.bytes_max};
    key_set_sort_by_database(&keys);
    copy_keys(migration, &keys);
    migration->copied_changes += key_set_count(&keys);
    key_set_clear(&keys);
}

static void copy_database(struct migration *migration, int64_t database)
{
    if (!migration_select(migration, database, &migration->left_out))
        return;
    for (struct key_scan scan = {.peer = &migration->from, .database = database}; key_scan_next(&scan);) {
        migration->copied_keys += copy_keys(migration, &scan.keys);
        migration->keys_done += key_set_count(&scan.keys);
        if (migration_goes_on(migration) && migration->subscription &&
            subscription_is_filling(migration->subscription))
            transfer_changes(migration);
    }
}

void transfer_all(struct migration *migration)
{
    struct census census = peer_census(&migration->from);
    migration_begin(migration, "copy", (uint64_t)census.keys);
    migration->copied_keys = 0;
    for (size_t i = 0; i < census.count; i++)
        copy_database(migration, census.databases[i].number);
    free(census.databases);
    transfer_check_evictions(migration);
}
