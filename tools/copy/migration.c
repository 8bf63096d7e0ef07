#include "copy/migration.h"

#include "common/print.h"

static void draw_following(struct migration *migration)
{
    char detail[96];
    size_t waiting = key_set_count(&migration->subscription->changed);
    snprintf(detail, sizeof detail, "%s changes copied, %s waiting",
             quantity_count((double)migration->copied_changes).text, quantity_count((double)waiting).text);
    progress_draw(&migration->progress, "follow", 1, detail);
}

static void draw_activity(struct migration *migration)
{
    char detail[96];
    uint64_t bytes = migration->from.client.taken_bytes - migration->bytes_before;
    snprintf(detail, sizeof detail, "%s of %s keys, %s read",
             quantity_count((double)migration->keys_done).text,
             quantity_count((double)migration->keys_due).text, quantity_bytes((double)bytes).text);
    progress_draw(&migration->progress, migration->activity,
                  migration->keys_due ? (double)migration->keys_done / (double)migration->keys_due : 1,
                  detail);
}

bool migration_goes_on(struct migration *migration)
{
    if (interrupts_are_urgent(&migration->interrupts) && !migration_is_halted(migration)) {
        migration->was_interrupted = true;
        halt_set(&migration->halt, EXIT_FAILED, "interrupted");
    }
    if (migration_is_halted(migration))
        return false;
    if (migration->subscription)
        subscription_poll(migration->subscription);
    if (migration->activity)
        draw_activity(migration);
    else if (migration->subscription)
        draw_following(migration);
    return true;
}

void migration_begin(struct migration *migration, const char *activity, uint64_t keys_due)
{
    migration->activity = activity;
    migration->keys_done = 0;
    migration->keys_due = keys_due;
    migration->bytes_before = migration->from.client.taken_bytes;
}

static bool goes_on(void *migration)
{
    return migration_goes_on(migration);
}

struct reader migration_reader(struct migration *migration, struct peer *peer, struct sink *sink)
{
    return (struct reader){peer, sink, .goes_on = goes_on, .context = migration};
}

int64_t migration_database_at(const struct peer *side, int64_t number)
{
    return side->url.database == URL_ALL_DATABASES ? number : side->url.database;
}

bool migration_select(struct migration *migration, int64_t database, struct named_keys *named)
{
    if (!peer_select(&migration->from, database))
        return false;
    if (peer_select(&migration->to, migration_database_at(&migration->to, database)))
        return true;
    progress_clear(&migration->progress);
    named_keys_add_database(named, database,
                            "TO has no such database. Copy it to another by ending both addresses in /N");
    return false;
}

void migration_report(struct migration *migration, struct named_keys *named, int64_t database,
                      struct bytes name, const char *reason)
{
    progress_clear(&migration->progress);
    named_keys_add(named, database, name, reason);
}
