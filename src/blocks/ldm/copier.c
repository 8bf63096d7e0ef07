#include "blocks/ldm/copier.h"

#include "signals/copy_cursor.h"
#include "signals/durable_signal.h"
#include "store/database_map.h"
#include "types/types.h"

/* A job stays a little under the frame that takes it to disk. */
#define JOB_BYTES (216 * KIB)
#define SLICE_BYTES (32 * KIB)

enum { SLICE_STEPS = 16, MOVE_SLICES_MAX = 16, MOVE_ROWS_MAX = 4096, MILLION = 1000000 };

struct copy {
    struct copy_cursor *cursor;
    struct buffer *records;
    struct record_writer writer;
    struct bytes large_key;
    const struct slot_set *slots; /* NULL for all rows */
    size_t seen_count;
};

void copier_init(struct copier *copier, struct block *ldm, struct block *main,
                 struct partition *const *partitions, unsigned partition_count)
{
    *copier = (struct copier){
        .ldm = ldm, .main = main, .partitions = partitions, .partition_count = partition_count};
    STAILQ_INIT(&copier->jobs);
}

void copier_take_job(struct copier *copier, struct io_job *job)
{
    if (STAILQ_EMPTY(&copier->jobs))
        copier->copied_count = 0;
    buffer_need(&job->bytes, JOB_BYTES + SLICE_BYTES);
    STAILQ_INSERT_TAIL(&copier->jobs, job, in_queue);
    copier->ldm->has_background = true;
}

static inline void write_put(struct copy *copy, const struct row *row)
{
    struct change put = change_of_row(row);
    record_write_change(&copy->writer, copy->records, &put);
}

/* A walk can't stop between two rows, so those that would fill a slice are left for steps of their own. */
static bool copy_row(void *context, struct row *row)
{
    struct copy *copy = context;
    copy->seen_count++;
    if (unlikely(copy->slots) && !slot_set_has_key(copy->slots, row_key(row)))
        return false;
    if (unlikely(row->is_large || row->value_length > SLICE_BYTES))
        record_append(&copy->cursor->large_keys, &(struct record){.type = RECORD_KEY, .key = row_key(row)});
    else
        write_put(copy, row);
    return false;
}

static void copy_part(void *context, struct change *part)
{
    struct copy *copy = context;
    part->key = copy->large_key;
    record_write_change(&copy->writer, copy->records, part);
}

/* The row is looked up anew each time. If it has gone or been replaced since, redo holds that. */
static void copy_from_large_row(struct copy *copy, struct fragment *fragment)
{
    struct copy_cursor *cursor = copy->cursor;
    struct bytes keys = bytes_of(cursor->large_keys.data + cursor->large_keys_done,
                                 cursor->large_keys.length - cursor->large_keys_done);
    struct record named;
    bool is_whole = record_take(&keys, &named);
    require(is_whole);

    struct hash_place place;
    struct row *row = hash_index_find(&fragment->rows, key_hash_tagged(fragment->rows.hasher, named.key),
                                      named.key, &place);
    copy->large_key = named.key;
    if (row && cursor->part_position == 0)
        write_put(copy, row);
    if (row && row->is_large) {
        cursor->part_position = ROW_TYPES[row->kind]->copy_slice(row_body(row), cursor->part_position,
                                                                 SLICE_BYTES / SLICE_STEPS, copy_part, copy);
        if (cursor->part_position != ROW_SLICES_END)
            return;
    }
    cursor->part_position = 0;
    cursor->large_keys_done = keys.length ? cursor->large_keys.length - keys.length : 0;
    if (!keys.length)
        buffer_clear(&cursor->large_keys);
}

/* Databases are copied in the order of their ids in the files, which no SWAPDB changes. */
static struct fragment *kept_fragment(const struct partition *partition, unsigned slot)
{
    if (slot < DATABASE_COUNT)
        slot = table_slot(database_map_find(partition, database_table(slot)));
    struct fragment *fragment = atomic_load_explicit(&partition->fragments[slot], memory_order_relaxed);
    return fragment && !fragment->is_temporary ? fragment : NULL;
}

/* The fragment to go on with, or NULL at the end. A table made since the checkpoint began is all in redo. */
static struct fragment *seek_fragment(const struct partition *partition, struct copy_cursor *cursor)
{
    for (; cursor->slot < partition->slot_limit; cursor->slot++, cursor->position = 0) {
        struct fragment *fragment = kept_fragment(partition, cursor->slot);
        uint32_t table = fragment ? partition_logged_name(partition, fragment->table).table : 0;
        if (cursor->position == 0)
            cursor->table = table;
        if (fragment && table == cursor->table &&
            (cursor->position < HASH_INDEX_END || cursor->large_keys.length))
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
    counter_set(&cursor->is_in_large_row, cursor->large_keys.length > 0);
}

static void take_steps(struct copy *copy, const struct partition *partition, struct fragment *fragment)
{
    struct copy_cursor *cursor = copy->cursor;
    size_t length_limit = copy->records->length + SLICE_BYTES;
    for (int step = 0; step < SLICE_STEPS && copy->records->length < length_limit; step++) {
        if (cursor->large_keys.length)
            copy_from_large_row(copy, fragment);
        else
            cursor->position = hash_index_walk_bytes(&fragment->rows, cursor->position, HASH_INDEX_END,
                                                     counter_get(&partition->arena.used_bytes),
                                                     SLICE_BYTES / SLICE_STEPS, copy_row, copy);
    }
}

static void write_database_map(const struct partition *partition, struct buffer *records)
{
    struct database_map map = database_map_of(partition);
    if (partition->map_version)
        record_write_database_map(records, bytes_of(&map, sizeof map), partition->map_version);
}

/* The group's slots come before the keys, so that a start can count each slot's keys as it loads them. For
 * that it must know which table is database 0, so the map comes first. */
static void write_slots(const struct partition *partition, struct buffer *records)
{
    write_database_map(partition, records);
    record_write_slots(records, &partition->ledger->owned);
}

/* False once the partition is copied. */
static bool copy_slice(struct partition *partition, struct copy_cursor *cursor, struct buffer *records)
{
    struct fragment *fragment = seek_fragment(partition, cursor);
    struct copy copy = {.cursor = cursor, .records = records};
    if (partition->ledger && partition->number == 0 && !cursor->has_slots)
        write_slots(partition, records);
    cursor->has_slots = true;
    if (fragment) {
        struct logged_name name = partition_logged_name(partition, fragment->table);
        record_write_table(&copy.writer, records, name.table, name.generation);
        take_steps(&copy, partition, fragment);
    } else {
        write_database_map(partition, records);
    }
    note_progress(partition, cursor);
    return fragment != NULL;
}

/* False once all of this ldm's partitions are copied. */
static bool copy_into(struct copier *copier, struct io_job *job)
{
    for (; copier->copied_count < copier->partition_count; copier->copied_count++) {
        struct partition *partition = copier->partitions[copier->copied_count];
        struct copy_cursor *cursor = &job->cursors[partition->number];
        if (cursor->slot < FRAGMENT_SLOTS && copy_slice(partition, cursor, &job->bytes))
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
        durable_signal_post(copier->ldm, copier->main,
                            (struct durable_signal){.kind = SIGNAL_ROWS_COPIED,
                                                    .job = job,
                                                    .ldm = copier->ldm->index,
                                                    .is_finished = is_finished});
    }
    return true;
}

void copier_copy_slots(struct partition *partition, struct slot_copy *job)
{
    struct copy copy = {.cursor = &job->cursor, .records = &job->records, .slots = &job->slots};
    buffer_need(&job->records, JOB_BYTES + SLICE_BYTES);
    record_write_table(&copy.writer, &job->records, database_table(0), 0);
    for (int i = 0; i < MOVE_SLICES_MAX && job->records.length < JOB_BYTES && copy.seen_count < MOVE_ROWS_MAX;
         i++)
        take_steps(&copy, partition, &partition->kv);
    job->name = partition_logged_name(partition, database_table(0));
    if (job->cursor.position == HASH_INDEX_END && !job->cursor.large_keys.length) {
        copy_cursor_rewind(&job->cursor);
        job->partition++;
    }
}
