#include "disk/applier.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "store/database_map.h"
#include "store/row_cursor.h"
#include "tables/dictionary.h"
#include "tables/schema_edit.h"
#include "tables/table_fragment.h"
#include "types/types.h"

enum { SLICE_CHANGES = 64, SLICE_RECORDS = 1024, PREFETCH_BYTES = 2048, ROW_BYTES_MIN = 16 };

struct slice {
    size_t count;
    struct pending_change {
        struct change change;
        uint64_t hash;
        struct partition *partition;
        struct fragment *fragment;
    } changes[SLICE_CHANGES];
};

static struct partition *first_partition(const struct applier *applier)
{
    return applier->store->partitions[applier->first];
}

/* Redo may start before the checkpoint's dictionary was logged. A table does not go back to older columns
 * then, since it may hold later rows. */
static bool follow_schema(struct partition *first, struct schema *schema, bool is_last)
{
    const struct fragment *blank = partition_blank(first, schema_stored_id(schema));
    bool is_later = !blank;
    if (blank) {
        const struct table_format *known = table_fragment_format(blank);
        struct table_format *format = table_format_init(memory_need(table_format_measure(schema)), schema);
        bool suits = known->id != 0 && table_format_agrees(known, format) &&
                     !(is_last && format->version < known->version);
        is_later = format->version > known->version;
        free(format);
        if (!suits)
            return false;
    }
    if (!is_last)
        schema_edit_keep_indexes(schema, BATON_INDEX_UNIQUE, BATON_INDEX_UNIQUE);
    if (is_last || is_later)
        table_fragment_define(first, schema);
    table_fragment_define_entries(first, schema);
    return true;
}

static void follow_dictionary(struct applier *applier, struct bytes saved, bool is_last)
{
    struct partition *first = first_partition(applier);
    struct dictionary dictionary;
    dictionary_init(&dictionary, 0);
    applier->is_malformed = !dictionary_load(&dictionary, saved, &(struct failure){0});
    if (is_last && !applier->keeps_unbuilt_indexes)
        dictionary_drop_unbuilt_indexes(&dictionary);
    for (unsigned slot = 0; slot < TABLE_SLOTS; slot++)
        if (first->blanks[slot] && !dictionary_stores(&dictionary, first->blanks[slot]->table))
            table_fragment_drop(first, first->blanks[slot]->table);
    for (size_t i = 0; i < dictionary.count && !applier->is_malformed; i++) {
        applier->is_malformed = !follow_schema(first, dictionary.schemas[i], is_last);
        progress_show();
    }
    dictionary_destroy(&dictionary);
}

/* False once all are built. */
static bool build_indexes(struct applier *applier)
{
    if (!applier->has_indexes) {
        follow_dictionary(applier, buffer_bytes(&applier->survey->catalog.dictionary), true);
        applier->has_indexes = true;
        applier->indexing = applier->first;
    }
    for (; applier->indexing < applier->store->partition_count; applier->indexing += applier->stride) {
        struct partition *partition = applier->store->partitions[applier->indexing];
        if (!SLIST_EMPTY(&partition->unbuilt)) {
            table_fragment_load(partition);
            return true;
        }
    }
    return false;
}

/* Redo's rows don't count here: most of them may be overwrites. */
static void size_index(const struct applier *applier, struct fragment *fragment)
{
    const struct store *store = applier->store;
    fragment->is_sized = true;
    if (!applier->survey)
        return;
    struct catalog_table expected =
        catalog_table(&applier->survey->checkpoint_catalog, applier->reader.table);
    if (counter_get(&fragment->rows.count) == 0 && expected.generation == applier->reader.generation)
        hash_index_reserve(&fragment->rows,
                           MIN(expected.rows, store->memory.limit / ROW_BYTES_MIN) / store->partition_count);
}

static void enter_table(struct applier *applier)
{
    const struct partition *any = first_partition(applier);
    uint32_t table = applier->table = database_map_find(any, applier->reader.table);
    uint32_t generation = (uint32_t)applier->reader.generation;
    if (!table_is_database(table)) {
        applier->skips_table = !partition_blank(any, table);
        return;
    }
    bool is_emptied = generation > partition_logged_name(any, table).generation;
    applier->skips_table = generation < partition_logged_name(any, table).generation;
    const struct fragment *fragment = partition_fragment(any, table);
    if (applier->skips_table || (!is_emptied && fragment && fragment->is_sized))
        return;
    for (unsigned i = applier->first; i < applier->store->partition_count; i += applier->stride) {
        struct partition *partition = applier->store->partitions[i];
        if (is_emptied)
            partition_empty_database(partition, table_slot(table), generation);
        size_index(applier, partition_use_fragment(partition, table));
    }
}

/* The ldms' records of one epoch come in any order, so a map may come after a later one. */
static void follow_database_map(struct applier *applier, const struct record *record)
{
    if (record->number <= first_partition(applier)->map_version)
        return;
    for (unsigned i = applier->first; i < applier->store->partition_count; i += applier->stride)
        database_map_follow(applier->store->partitions[i], record->value, record->number);
    applier->table = database_map_find(first_partition(applier), applier->reader.table);
}

OFF_PATH static void follow_slots(const struct applier *applier, struct bytes value)
{
    struct owned_slots owned;
    memcpy(&owned, value.data, sizeof owned);
    for (unsigned i = applier->first; i < applier->store->partition_count; i += applier->stride)
        slot_ledger_follow(applier->store->partitions[i], &owned);
}

OFF_PATH static struct fragment *add_typed_fragment(const struct applier *applier,
                                                    struct partition *partition)
{
    struct fragment *fragment =
        table_fragment_add(partition, partition_blank(partition, applier->table), true);
    size_index(applier, fragment);
    return fragment;
}

static enum value_verdict hash_if_sound(const struct applier *applier, const struct change *change,
                                        uint64_t *hash)
{
    const struct store *store = applier->store;
    if (likely(table_is_database(applier->table))) {
        *hash = key_hash_tagged(&store->hasher, change->key);
        return VALUE_IS_SOUND;
    }
    const struct fragment *blank = partition_blank(first_partition(applier), applier->table);
    enum value_verdict verdict = table_fragment_judge(blank, change);
    if (verdict == VALUE_IS_SOUND)
        *hash = table_fragment_name(blank, &store->hasher, change->key).hash;
    return verdict;
}

/* The change is in the slice's next place already. False if it is malformed. A checkpoint may hold a row with
 * columns that no dictionary has named yet; it comes again in redo, after that dictionary. */
static bool add_if_own(const struct applier *applier, struct slice *slice)
{
    struct pending_change *pending = &slice->changes[slice->count];
    enum value_verdict verdict = hash_if_sound(applier, &pending->change, &pending->hash);
    if (verdict != VALUE_IS_SOUND)
        return verdict == VALUE_IS_OF_A_LATER_VERSION;
    unsigned number = key_hash_partition(pending->hash, applier->store->partition_count);
    if (applier->stride > 1 && number % applier->stride != applier->first)
        return true;
    pending->partition = applier->store->partitions[number];
    pending->fragment = partition_fragment(pending->partition, applier->table);
    if (unlikely(!pending->fragment))
        pending->fragment = add_typed_fragment(applier, pending->partition);
    if (!pending->fragment->typed && !types_accept(&pending->change))
        return false;
    hash_index_prefetch_bucket(&pending->fragment->rows, pending->hash);
    slice->count++;
    return true;
}

/* Three passes, so that the cache misses of a whole slice overlap. The first was made as the slice filled. */
static void apply(struct slice *slice, struct redo *redo)
{
    for (size_t i = 0; i < slice->count; i++)
        hash_index_prefetch_row(&slice->changes[i].fragment->rows, slice->changes[i].hash);
    for (size_t i = 0; i < slice->count; i++) {
        const struct pending_change *pending = &slice->changes[i];
        struct row_cursor cursor;
        row_cursor_seek(&cursor, pending->partition, pending->fragment, pending->hash, pending->change.key);
        row_cursor_apply(&cursor, &pending->change, true);
        if (unlikely(redo))
            redo_log(redo, pending->partition, database_table(0), &pending->change);
    }
}

/* What is dropped goes before more is added, as it had to on the node that wrote the records. */
static bool free_some(const struct applier *applier)
{
    if (likely(atomic_load_explicit(&applier->store->freeing_count, memory_order_relaxed) == 0))
        return false;
    for (unsigned i = applier->first; i < applier->store->partition_count; i += applier->stride)
        if (partition_free_garbage(applier->store->partitions[i]))
            return true;
    return false;
}

/* A record that may drop a fragment ends the slice, since the changes before it point to theirs. */
HOT_LOOP bool applier_run_slice(struct applier *applier)
{
    if (!applier->redo && free_some(applier))
        return true;
    if (applier->records.length == 0)
        return applier->has_last_records && !applier->is_malformed && build_indexes(applier);
    struct slice slice;
    slice.count = 0;
    struct record record = {0};

    for (int i = 0; i < SLICE_RECORDS && slice.count < SLICE_CHANGES && !applier->is_malformed &&
                    record_take(&applier->records, &record);
         i++) {
        /* A record's place is known only from the one before, so the CPU doesn't look ahead by itself. */
        __builtin_prefetch(applier->records.data + MIN(applier->records.length, PREFETCH_BYTES));
        bool is_change = record_read(&applier->reader, &record, &slice.changes[slice.count].change);
        if (is_change && !applier->skips_table)
            applier->is_malformed = !add_if_own(applier, &slice);
        else if (!is_change && record.type != RECORD_KEY && record.type != RECORD_ORDER)
            break;
    }
    apply(&slice, applier->redo);
    if (unlikely(applier->redo))
        return !applier->is_malformed;
    if (record.type == RECORD_DICTIONARY) {
        follow_dictionary(applier, record.value, !applier->survey);
        applier->skips_table |= !partition_fragment_or_blank(first_partition(applier), applier->table);
    } else if (record.type == RECORD_TABLE) {
        enter_table(applier);
    } else if (record.type == RECORD_DATABASE_MAP) {
        follow_database_map(applier, &record);
    } else if (record.type == RECORD_SLOTS) {
        follow_slots(applier, record.value);
    }
    return !applier->is_malformed;
}
