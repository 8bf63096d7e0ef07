#include "copy/verify.h"

#include "copy/digest.h"
#include "copy/key_batch.h"
#include "copy/strays.h"

#include <stdlib.h>

/* A server before Redis 7 tells only the time that is left, so a deadline shifts by the time that it takes to
 * ask. */
enum { ESTIMATED_DEADLINE_SLACK_MS = 1000 };

struct verifier {
    struct migration *migration;
    struct reader from, to;
    int64_t slack_ms;
};

/* NULL if there is none. */
static const char *difference_of(const struct verifier *verifier, const struct job *from,
                                 const struct job *to)
{
    if (from->state == JOB_ABSENT && to->state == JOB_ABSENT)
        return NULL;
    if (to->state == JOB_ABSENT)
        return "TO lacks it";
    if (from->state == JOB_ABSENT)
        return "only TO has it";
    if (from->state == JOB_FAILED || to->state == JOB_FAILED)
        return from->state == JOB_FAILED ? from->trouble : to->trouble;
    if (from->state != JOB_WHOLE || to->state != JOB_WHOLE)
        return "it changed while it was compared";
    if (from->type != to->type)
        return "the types differ";
    if (from->digest != to->digest)
        return "the values differ";
    if ((from->deadline_ms == JOB_NO_DEADLINE) != (to->deadline_ms == JOB_NO_DEADLINE) ||
        llabs(from->deadline_ms - to->deadline_ms) > verifier->slack_ms)
        return "the deadlines differ";
    return NULL;
}

static void read_both(struct verifier *verifier, struct job *from, struct job *to, size_t count)
{
    reader_run(&verifier->from, from, count);
    reader_run(&verifier->to, to, count);
}

/* Moves the pairs that differ to the front, and returns how many they are. */
static size_t sift(const struct verifier *verifier, struct job *from, struct job *to, size_t count)
{
    size_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        if (!difference_of(verifier, &from[i], &to[i]))
            continue;
        SWAP(from[i], from[differing]);
        SWAP(to[i], to[differing]);
        differing++;
    }
    return differing;
}

/* What differs gets a second look: a key may expire between the two reads, and a scan may repeat an element.
 */
static void compare_batch(struct verifier *verifier, struct key_batch *from, struct key_batch *to)
{
    struct migration *migration = verifier->migration;
    read_both(verifier, from->jobs, to->jobs, from->count);
    size_t count = sift(verifier, from->jobs, to->jobs, from->count);
    for (size_t i = 0; i < count; i++) {
        job_reset(&from->jobs[i]);
        job_reset(&to->jobs[i]);
    }
    read_both(verifier, from->jobs, to->jobs, count);
    count = migration_is_halted(migration) ? 0 : sift(verifier, from->jobs, to->jobs, count);
    for (size_t i = 0; i < count; i++)
        migration_report(migration, &migration->differences, from->database, from->jobs[i].name,
                         difference_of(verifier, &from->jobs[i], &to->jobs[i]));
    migration->compared_keys += from->count;
    migration->keys_done += from->count;
}

static void compare_database(struct verifier *verifier, int64_t database)
{
    struct migration *migration = verifier->migration;
    if (!migration_select(migration, database, &migration->differences))
        return;
    for (struct key_scan scan = {.peer = &migration->from, .database = database}; key_scan_next(&scan);) {
        for (const struct key_entry *next = scan.keys.first, *same = next; next;) {
            struct key_batch from = key_batch_take(&next), to = key_batch_take(&same);
            compare_batch(verifier, &from, &to);
            key_batch_free(&from);
            key_batch_free(&to);
        }
    }
}

static void report_stray(struct migration *migration, int64_t database, struct bytes name)
{
    migration_report(migration, &migration->differences, database, name, "only TO has it");
}

void verify_all(struct migration *migration)
{
    struct peer *from = &migration->from, *to = &migration->to;
    struct sink *digest = digest_create(MIN(from->version, to->version) >= REDIS_VERSION(7, 0));
    struct verifier verifier = {
        migration, migration_reader(migration, from, digest), migration_reader(migration, to, digest),
        from->has_deadline_times && to->has_deadline_times ? 0 : ESTIMATED_DEADLINE_SLACK_MS};
    struct census census = peer_census(from);
    migration_begin(migration, "verify", (uint64_t)census.keys);
    for (size_t i = 0; i < census.count; i++)
        compare_database(&verifier, census.databases[i].number);
    free(census.databases);
    digest_free(digest);
    if (!migration->keeps_other_keys)
        strays_visit(migration, report_stray);
}
