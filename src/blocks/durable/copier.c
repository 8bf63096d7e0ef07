#include "blocks/durable/copier.h"

#include "blocks/durable/durable.h"
#include "disk/record.h"

/* A job stays a little under the frame that takes it to disk. */
#define JOB_BYTES (216 * KIB)
#define SLICE_BYTES (32 * KIB)

enum { SLICE_STEPS = 16, MILLION = 1000000 };

struct copy {
    struct copy_cursor *cursor;
    struct buffer *records;
    struct record_writer writer;
    struct bytes map_key;
};

void copier_init(struct copier *copier, struct durable *durable, struct block *ldm)
{
    *copier = (struct copier){.ldm = ldm, .durable = durable};
    STAILQ_INIT(&copier->jobs);
}

void copier_destroy(struct copier *copier)
{
    STAILQ_CONCAT(&copier->durable->checkpointer.handed_back, &copier->jobs);
}

void copier_take_job(struct copier *copier, struct io_job *job)
{
    if (STAILQ_EMPTY(&copier->jobs))
        copier->partition = 0;
    buffer_need(&job->bytes, JOB_BYTES + SLICE_BYTES);
    STAILQ_INSERT_TAIL(&copier->jobs, job, in_queue);
    copier->ldm->has_background = true;
}

void copy_cursor_rewind(struct copy_cursor *cursor)
{
    buffer_free(&cursor->maps);
    *cursor = (struct copy_cursor){0};
}

static bool copy_row(void *context, struct row *row)
{
    struct copy *copy = context;
    struct change put = change_of_row(row);
    record_write_change(&copy->writer, copy->records, &put);
    if (unlikely(row->is_large))
        record_append(&copy->cursor->maps, &(struct record){.type = RECORD_KEY, .key = put.key});
    return false;
}

static void copy_part(void *context, struct change *part)
{
    struct copy *copy = context;
    part->key = copy->map_key;
    record_write_change(&copy->writer, copy->records, part);
}

/* The map is looked up anew each time. If it has gone or been replaced since, redo holds that. */
static void copy_fields(struct copy *copy, struct fragment *fragment)
{
    struct copy_cursor *cursor = copy->cursor;
    struct bytes maps =
        bytes_of(cursor->maps.data + cursor->maps_done, cursor->maps.length - cursor->maps_done);
    struct record map;
    bool is_whole = record_take(&maps, &map);
    require(is_whole);

    struct hash_place place;
    struct row *row =
        hash_index_find(&fragment->rows, key_hash_tagged(fragment->rows.hasher, map.key), map.key, &place);
    copy->map_key = map.key;
    if (row && row->is_large) {
        cursor->field_position = ROW_TYPES[row->kind]->copy_slice(row_body(row), cursor->field_position,
                                                                  SLICE_BYTES / SLICE_STEPS, copy_part, copy);
        if (cursor->field_position != ROW_SLICES_END)
            return;
    }
    cursor->field_position = 0;
    cursor->maps_done = maps.length ? cursor->maps.length - maps.length : 0;
    if (!maps.length)
        buffer_clear(&cursor->maps);
}

static struct fragment *kept_fragment(const struct partition *partition, unsigned slot)
{
    struct fragment *fragment = atomic_load_explicit(&partition->fragments[slot], memory_order_relaxed);
    return fragment && !fragment->is_temporary ? fragment : NULL;
}

/* The fragment to go on with, or NULL at the end. A table made since the checkpoint began is all in redo. */
static struct fragment *seek_fragment(const struct partition *partition, struct copy_cursor *cursor)
{
    for (; cursor->slot < partition->slot_limit; cursor->slot++, cursor->position = 0) {
        struct fragment *fragment = kept_fragment(partition, cursor->slot);
        if (fragment && cursor->position == 0)
            cursor->table = fragment->table;
        if (fragment && fragment->table == cursor->table &&
            (cursor->position < HASH_INDEX_END || cursor->maps.length))
            return fragment;
    }
    cursor->slot = FRAGMENT_SLOTS;
    return NULL;
}

static void note_progress(const struct partition *partition, struct copy_cursor *cursor)
{
    double done = 0, total = 0;
    for (unsigned slot = 0; slot < partition->slot_limit; slot++) {
        const struct fragment *fragment = kept_fragment(partition, slot);
        double rows = fragment ? (double)counter_get(&fragment->rows.count) : 0;
        total += rows;
        if (slot <= cursor->slot)
            done += slot < cursor->slot ? rows : rows * (double)cursor->position / (double)HASH_INDEX_END;
    }
    counter_set(&cursor->per_million, total > 0 ? (uint64_t)(done / total * MILLION) : MILLION);
}

/* False once the partition is copied. */
static bool copy_slice(struct partition *partition, struct copy_cursor *cursor, struct buffer *records)
{
    struct fragment *fragment = seek_fragment(partition, cursor);
    struct copy copy = {.cursor = cursor, .records = records};
    size_t length_limit = records->length + SLICE_BYTES;
    if (fragment)
        record_write_table(&copy.writer, records, fragment->table,
                           fragment == &partition->kv ? partition->generations[0] : 0);
    for (int step = 0; fragment && step < SLICE_STEPS && records->length < length_limit; step++) {
        if (cursor->maps.length)
            copy_fields(&copy, fragment);
        else
            cursor->position = hash_index_walk_share(&fragment->rows, cursor->position,
                                                     counter_get(&partition->arena.used_bytes),
                                                     SLICE_BYTES / SLICE_STEPS, copy_row, &copy);
    }
    note_progress(partition, cursor);
    return fragment != NULL;
}

/* False once all of this ldm's partitions are copied. */
static bool copy_into(struct copier *copier, struct io_job *job)
{
    const struct pipeline *pipeline = copier->durable->pipeline;
    for (; copier->partition < pipeline->store.partition_count; copier->partition++) {
        if (pipeline->shape->owners[copier->partition] != copier->ldm)
            continue;
        struct copy_cursor *cursor = &copier->durable->checkpointer.cursors[copier->partition];
        if (cursor->slot < FRAGMENT_SLOTS &&
            copy_slice(pipeline->store.partitions[copier->partition], cursor, &job->bytes))
            return true;
    }
    return false;
}

bool copier_copy_some(struct copier *copier)
{
    struct io_job *job = STAILQ_FIRST(&copier->jobs);
    if (!job)
        return false;
    bool is_finished = !copy_into(copier, job);
    if (is_finished || job->bytes.length >= JOB_BYTES) {
        STAILQ_REMOVE_HEAD(&copier->jobs, in_queue);
        durable_signal_post(copier->ldm, copier->durable->main,
                            (struct durable_signal){.kind = SIGNAL_ROWS_COPIED,
                                                    .job = job,
                                                    .ldm = copier->ldm->index,
                                                    .is_finished = is_finished});
    }
    return true;
}
