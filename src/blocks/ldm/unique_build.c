#include "blocks/ldm/unique_build.h"

#include "base/progress.h"
#include "blocks/ldm/key_requests.h"
#include "tables/table_fragment.h"

enum { JOBS_MAX = 256, SLICE_JOBS = 32, SLICE_BUCKETS = 8 };
#define DISK_POLL_NS NS_PER_MS

static void push_key(struct unique_build *build, struct bytes key)
{
    uint32_t length = (uint32_t)key.length;
    buffer_append(&build->keys, key);
    buffer_append(&build->keys, bytes_of(&length, sizeof length));
    if (build->keys.failed)
        build->status = BATON_BUFFERS_FULL;
}

/* It is valid until the next push. */
static struct bytes pop_key(struct unique_build *build)
{
    uint32_t length;
    memcpy(&length, build->keys.data + build->keys.length - sizeof length, sizeof length);
    build->keys.length -= length + sizeof length;
    return bytes_of(build->keys.data + build->keys.length, length);
}

static void push_if_pending(void *context, struct key_entry *entry)
{
    struct partition *partition = context;
    const struct lock *lock = CONTAINER_OF(entry, struct lock, entry);
    if (lock->has_pending && store_partition(partition->store, entry->name.hash) == partition &&
        entry->name.table == table_fragment_find(partition, partition->unique_build.table)->table)
        push_key(&partition->unique_build, entry->name.key);
    progress_show();
}

void unique_build_begin(struct ldm *ldm, struct partition *partition, uint32_t table, uint32_t index)
{
    require(!partition->unique_build.index);
    if (fragment_is_blank(table_fragment_find(partition, table)))
        return;
    partition->unique_build = (struct unique_build){.table = table, .index = index};
    key_table_visit(&ldm->locks.table, push_if_pending, partition);
}

static bool push_row(void *build, struct row *row)
{
    push_key(build, row_key(row));
    return false;
}

static void start_job(struct ldm *ldm, struct unique_build *build, const struct fragment *fragment)
{
    const struct shape *shape = ldm->pipeline->shape;
    struct bytes key = pop_key(build);
    struct request row = {.dialect = DIALECT_NATIVE,
                          .opcode = OP_LOCK_ONLY,
                          .hash = table_fragment_name(fragment, &ldm->pipeline->store.hasher, key).hash,
                          .key_length = (uint32_t)key.length,
                          .table = build->table};
    struct index_job *job = index_job_create(
        JOB_BUILDS, &row, shape->blocks[BLOCK_TC][ldm->block.index % shape->counts[BLOCK_TC]], key.length);
    if (!job) {
        build->status = BATON_BUFFERS_FULL;
        return;
    }
    job->client.key = memcpy(job + 1, key.data, key.length);
    job->name = job;
    job->builder = &ldm->block;
    job->built_index = build->index;
    build->running_count++;
    key_requests_start_step(ldm, (struct request[]){index_job_row_step(job)});
}

static bool has_more(const struct unique_build *build)
{
    return build->status == BATON_OK && (build->keys.length > 0 || build->position < HASH_INDEX_END);
}

/* Its writes pass no recv block, which would hold them back. */
static bool waits_for_disk(struct ldm *ldm)
{
    if (!pipeline_is_durable(ldm->pipeline) || !durability_holds_writers(&ldm->pipeline->durability))
        return false;
    block_set_timer(&ldm->block, ldm->block.worker->now_ns + DISK_POLL_NS);
    return true;
}

int unique_build_run_slice(struct ldm *ldm, struct partition *partition)
{
    struct unique_build *build = &partition->unique_build;
    if (!has_more(build) && build->running_count == 0) {
        int status = build->status;
        buffer_free(&build->keys);
        *build = (struct unique_build){0};
        return status;
    }
    if (!has_more(build) || build->running_count >= JOBS_MAX || waits_for_disk(ldm))
        return UNIQUE_BUILD_WAITS;
    struct fragment *fragment = table_fragment_find(partition, build->table);
    if (build->keys.length == 0)
        build->position =
            hash_index_walk(&fragment->rows, build->position, HASH_INDEX_END, SLICE_BUCKETS, push_row, build);
    for (int i = 0; i < SLICE_JOBS && build->status == BATON_OK && build->keys.length > 0; i++)
        start_job(ldm, build, fragment);
    return UNIQUE_BUILD_GOES_ON;
}

void unique_build_on_row_indexed(struct ldm *ldm, struct index_job *job)
{
    struct unique_build *build = &store_partition(&ldm->pipeline->store, job->client.hash)->unique_build;
    build->running_count--;
    if (job->status == BATON_LOCK_TIMEOUT || job->status == BATON_TOO_MANY_OPERATIONS)
        push_key(build, request_key(&job->client));
    else if (build->status == BATON_OK)
        build->status = job->status;
    index_job_destroy(job);
    ldm->block.has_background = true;
}
