#include "blocks/durable/loader.h"

#include "disk/record.h"
#include "store/row_cursor.h"
#include "tables/table_fragment.h"
#include "types/field_pack.h"

enum { BATCH_CHANGES = 64, PREFETCH_BYTES = 2048, ROW_BYTES_MIN = 16 };

struct pending_change {
    struct change change;
    uint64_t hash;
    struct partition *partition;
    struct fragment *fragment;
};

struct load {
    const struct pipeline *pipeline;
    const struct block *ldm;
    const struct partition *own;  /* any partition of this ldm */
    const struct fragment *table; /* its fragment of the present table; NULL if the rows were later dropped */
    size_t count;
    struct pending_change batch[BATCH_CHANGES];
};

/* Redo's rows don't count here: most of them may be overwrites. */
static void size_indexes(const struct pipeline *pipeline, struct partition *partition,
                         const struct catalog *catalog, const struct catalog *checkpoint_catalog)
{
    uint64_t rows_max = pipeline->store.memory.limit / ROW_BYTES_MIN;
    for (size_t i = 0; i < checkpoint_catalog->table_count; i++) {
        const struct catalog_table *table = &checkpoint_catalog->tables[i];
        struct fragment *fragment = partition_fragment(partition, (uint32_t)table->id);
        if (fragment && table->generation == catalog_table(catalog, fragment->table).generation)
            hash_index_reserve(&fragment->rows, MIN(table->rows, rows_max) / pipeline->store.partition_count);
    }
}

void loader_begin(const struct pipeline *pipeline, const struct block *ldm, const struct catalog *catalog,
                  const struct catalog *checkpoint_catalog)
{
    for (unsigned i = 0; i < pipeline->store.partition_count; i++) {
        struct partition *partition = pipeline->store.partitions[i];
        if (pipeline->shape->owners[i] != ldm)
            continue;
        partition->generations[0] = (uint32_t)catalog_table(catalog, partition->kv.table).generation;
        size_indexes(pipeline, partition, catalog, checkpoint_catalog);
    }
}

/* Three passes, so that the cache misses of a whole batch overlap. The first was made as the batch filled. */
static void apply_batch(struct load *load)
{
    for (size_t i = 0; i < load->count; i++)
        hash_index_prefetch_row(&load->batch[i].fragment->rows, load->batch[i].hash);
    for (size_t i = 0; i < load->count; i++) {
        const struct pending_change *pending = &load->batch[i];
        struct row_cursor cursor;
        row_cursor_seek(&cursor, pending->partition, pending->fragment, pending->hash, pending->change.key);
        row_cursor_apply(&cursor, &pending->change, true);
    }
    load->count = 0;
}

static bool add_change(struct load *load)
{
    const struct pipeline *pipeline = load->pipeline;
    struct pending_change *pending = &load->batch[load->count];
    size_t partition_key_length = 0;
    if (load->table->typed && !table_fragment_accepts(load->table, &pending->change, &partition_key_length))
        return false;
    pending->hash = load->table->typed ? key_hash_partitioned(&pipeline->store.hasher, pending->change.key,
                                                              partition_key_length)
                                       : key_hash_tagged(&pipeline->store.hasher, pending->change.key);
    if (pipeline_owner(pipeline, pending->hash) != load->ldm)
        return true;
    if (!load->table->typed && !types_accept(&pending->change))
        return false;
    pending->partition = pipeline_partition(pipeline, pending->hash);
    pending->fragment = partition_fragment(pending->partition, load->table->table);
    hash_index_prefetch_bucket(&pending->fragment->rows, pending->hash);
    if (++load->count == BATCH_CHANGES)
        apply_batch(load);
    return true;
}

static void enter_table(struct load *load, const struct catalog *catalog, const struct record_reader *reader)
{
    uint32_t table = reader->table;
    bool is_current = reader->generation == catalog_table(catalog, table).generation;
    load->table = is_current ? partition_fragment(load->own, table) : NULL;
}

HOT_LOOP bool loader_load(const struct pipeline *pipeline, const struct block *ldm,
                          const struct catalog *catalog, struct bytes records)
{
    struct load load = {.pipeline = pipeline, .ldm = ldm};
    for (unsigned i = 0; !load.own; i++) {
        require(i < pipeline->store.partition_count);
        load.own = pipeline->shape->owners[i] == ldm ? pipeline->store.partitions[i] : NULL;
    }
    struct record_reader reader = {0};
    for (struct record record; record_take(&records, &record);) {
        /* A record's place is known only from the one before, so the CPU doesn't look ahead by itself. */
        __builtin_prefetch(records.data + MIN(records.length, PREFETCH_BYTES));
        bool is_change = record_read(&reader, &record, &load.batch[load.count].change);
        if (record.type == RECORD_TABLE)
            enter_table(&load, catalog, &reader);
        else if (is_change && load.table && !add_change(&load))
            return false;
    }
    apply_batch(&load);
    return true;
}
