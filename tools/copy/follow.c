#include "copy/follow.h"

#include "base/clock.h"
#include "common/print.h"
#include "copy/digest.h"
#include "copy/key_batch.h"
#include "copy/strays.h"
#include "copy/transfer.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#define STREAMS_BYTES_MAX (16 * MIB)
#define INSPECTION_INTERVAL_NS (500 * NS_PER_MS)

enum {
    ROUND_PAUSE_MS = 10, /* lets the changes of a busy key gather */
    QUIET_MS = 250,      /* the source must be still for so long to be caught up with */
    LAST_ROUNDS_MAX = 3,
    INSPECTION_SHARE = 10 /* inspections take at most a tenth of the time */
};

/* What the source showed at an inspection. */
struct source_state {
    struct census census;
    uint64_t events_before;
    int64_t flushes, info_calls; /* both 0 if it does not count commands */
};

struct follower {
    struct migration *migration;
    struct subscription *subscription;
    struct source_state last;
    uint64_t next_inspection_ns;
};

static struct source_state read_source_state(struct follower *follower)
{
    struct peer *source = &follower->migration->from;
    struct source_state state = {.events_before = follower->subscription->events,
                                 .census = peer_census(source)};
    char *info = peer_info(source, "commandstats");
    state.flushes = info_number(info, "cmdstat_flushdb:calls=") +
                    info_number(info, "cmdstat_flushall:calls=") + info_number(info, "cmdstat_swapdb:calls=");
    state.info_calls = info_number(info, "cmdstat_info:calls=");
    free(info);
    return state;
}

/* The fewest keys that must have come or gone between the two. */
static uint64_t distance(const struct census *one, const struct census *other)
{
    int64_t common = 0;
    for (size_t i = 0; i < one->count; i++)
        for (size_t k = 0; k < other->count; k++)
            if (one->databases[i].number == other->databases[k].number)
                common += MIN(one->databases[i].keys, other->databases[k].keys);
    return (uint64_t)(one->keys + other->keys - 2 * common);
}

static void wait_for_events(struct migration *migration)
{
    for (int waited_ms = 0; waited_ms < QUIET_MS && migration_goes_on(migration); waited_ms += ROUND_PAUSE_MS)
        poll(NULL, 0, ROUND_PAUSE_MS);
}

static bool is_explained(const struct follower *follower, const struct source_state *earlier)
{
    return follower->subscription->gap || distance(&earlier->census, &follower->last.census) <=
                                              follower->subscription->events - earlier->events_before;
}

static void look_for_flushes(struct follower *follower)
{
    struct subscription *subscription = follower->subscription;
    struct source_state last = follower->last, now = follower->last = read_source_state(follower);
    subscription_sync(subscription);
    /* baton counts a key at once, but sends its event only when the change is on disk. */
    if (!is_explained(follower, &last)) {
        wait_for_events(follower->migration);
        subscription_sync(subscription);
    }
    if (last.info_calls && now.info_calls <= last.info_calls)
        subscription->gap = "FROM's statistics were reset, which may hide a flush";
    else if (now.flushes != last.flushes || !is_explained(follower, &last))
        subscription->gap = "a database at FROM was flushed, swapped or reloaded";
    free(last.census.databases);
}

static void look_at_groups(struct migration *migration)
{
    struct subscription *subscription = migration->subscription;
    struct reader reader = migration_reader(migration, &migration->from, digest_create(true));
    reader.skips_stream_entries = true;
    key_set_sort_by_database(&migration->streams);
    for (const struct key_entry *next = migration->streams.first; next && !migration_is_halted(migration);) {
        const struct key_entry *entry = next;
        struct key_batch batch = key_batch_take(&next);
        peer_select(&migration->from, batch.database);
        reader_run(&reader, batch.jobs, batch.count);
        for (const struct job *job = batch.jobs; entry != next; entry = key_entry_next(entry), job++)
            if (job->digest != entry->value)
                subscription_note_change(subscription, batch.database, job->name);
        key_batch_free(&batch);
    }
    digest_free(reader.sink);
}

static void inspect(struct follower *follower)
{
    uint64_t start_ns = clock_monotonic_ns();
    look_at_groups(follower->migration);
    look_for_flushes(follower);
    transfer_check_evictions(follower->migration);
    uint64_t end_ns = clock_monotonic_ns();
    follower->next_inspection_ns =
        end_ns + MAX(INSPECTION_INTERVAL_NS, (end_ns - start_ns) * INSPECTION_SHARE);
}

static void delete_stray(struct migration *migration, int64_t database, struct bytes name)
{
    (void)database;
    writer_delete(&migration->writer, name);
}

static void start_over(struct migration *migration)
{
    struct subscription *subscription = migration->subscription;
    progress_clear(&migration->progress);
    cli_notice("%s; copying everything again", subscription->gap);
    subscription->gap = NULL;
    key_set_clear(&subscription->changed);
    key_set_clear(&migration->streams);
    migration->has_untracked_streams = false;
    named_keys_clear(&migration->left_out);
    strays_visit(migration, delete_stray);
    transfer_all(migration);
}

static void copy_what_is_due(struct migration *migration)
{
    if (migration->subscription->gap && !migration_is_halted(migration))
        start_over(migration);
    migration_begin(migration, NULL, 0);
    transfer_changes(migration);
}

/* Keys expire at an idle source too, so only other changes call for another round. */
static bool catch_up(struct follower *follower)
{
    struct migration *migration = follower->migration;
    struct subscription *subscription = follower->subscription;
    inspect(follower);
    if (migration->has_untracked_streams)
        subscription->gap = "there are too many streams with groups to watch each";
    for (int round = 0; round < LAST_ROUNDS_MAX && migration_goes_on(migration); round++) {
        uint64_t writes = subscription->writes;
        copy_what_is_due(migration);
        wait_for_events(migration);
        inspect(follower);
        if (!subscription->gap && subscription->writes == writes) {
            transfer_changes(migration);
            return !migration_is_halted(migration);
        }
        progress_clear(&migration->progress);
        if (round == 0)
            cli_notice("FROM is still being written to");
    }
    return false;
}

struct follow_outcome follow_until_interrupted(struct migration *migration)
{
    struct follower follower = {migration, .subscription = migration->subscription};
    migration->streams.bytes_max = STREAMS_BYTES_MAX;
    follower.last = read_source_state(&follower);
    transfer_all(migration);
    if (migration_goes_on(migration)) {
        migration->interrupts.tolerated = 1;
        progress_clear(&migration->progress);
        cli_notice("copied %" PRIu64
                   " key%s; following changes. Stop the writes to FROM, and then press Ctrl-C",
                   migration->copied_keys, print_plural(migration->copied_keys));
    }
    while (migration_goes_on(migration) && migration->interrupts.count == 0) {
        if (clock_monotonic_ns() >= follower.next_inspection_ns)
            inspect(&follower);
        copy_what_is_due(migration);
        poll(NULL, 0, ROUND_PAUSE_MS);
    }
    struct follow_outcome outcome = {0};
    if (!migration_is_halted(migration)) {
        progress_clear(&migration->progress);
        cli_notice("copying the last changes; Ctrl-C again gives up");
        outcome.has_caught_up = catch_up(&follower);
    }
    outcome.may_have_missed_changes = !follower.last.info_calls || !migration->subscription->setting;
    free(follower.last.census.databases);
    return outcome;
}
