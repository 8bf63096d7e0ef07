#include "disk/catalog.h"

#include "base/memory.h"
#include "disk/record.h"

#include <stdlib.h>

static size_t place_of(const struct catalog *catalog, uint32_t id)
{
    size_t low = 0;
    for (size_t high = catalog->table_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (catalog->tables[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct catalog_table catalog_table(const struct catalog *catalog, uint32_t id)
{
    size_t place = place_of(catalog, id);
    bool found = place < catalog->table_count && catalog->tables[place].id == id;
    return found ? catalog->tables[place] : (struct catalog_table){.id = id};
}

static struct catalog_table *find_or_add(struct catalog *catalog, uint32_t id)
{
    size_t place = place_of(catalog, id);
    if (place == catalog->table_count || catalog->tables[place].id != id) {
        size_t size = sizeof *catalog->tables;
        catalog->tables = memory_need_resize(catalog->tables, (catalog->table_count + 1) * size);
        memmove(&catalog->tables[place + 1], &catalog->tables[place],
                (catalog->table_count++ - place) * size);
        catalog->tables[place] = (struct catalog_table){.id = id};
    }
    return &catalog->tables[place];
}

static void set_dictionary(struct catalog *catalog, struct bytes dictionary)
{
    buffer_clear(&catalog->dictionary);
    buffer_append_needed(&catalog->dictionary, dictionary);
}

bool catalog_absorb(struct catalog *catalog, struct bytes records)
{
    struct catalog_table *table = NULL;
    struct record_reader reader = {0};
    for (struct record record; records.length;) {
        if (!record_take(&records, &record) || !record_is_sound(&reader, &record))
            return false;
        record_follow(&reader, &record);
        if (record.type == RECORD_DICTIONARY) {
            set_dictionary(catalog, record.value);
        } else if (record.type == RECORD_TABLE) {
            table = find_or_add(catalog, reader.table);
            if (reader.generation > table->generation)
                *table = (struct catalog_table){.id = table->id, .generation = reader.generation};
        } else if (record.type == RECORD_SLOTS) {
            catalog->has_met_slots = true;
        } else if (record.type == RECORD_PUT) {
            require(table);
            table->rows += reader.generation == table->generation;
        }
    }
    return true;
}

void catalog_encode(const struct catalog *catalog, struct buffer *out)
{
    uint64_t count = catalog->table_count;
    buffer_append_needed(out, bytes_of(&count, sizeof count));
    buffer_append_needed(out, bytes_of(catalog->tables, count * sizeof *catalog->tables));
    buffer_append_needed(out, buffer_bytes(&catalog->dictionary));
}

static void set_tables(struct catalog *catalog, const void *tables, size_t count)
{
    catalog->tables = memory_need((count + 1) * sizeof *catalog->tables);
    catalog->table_count = count;
    bytes_copy((uint8_t *)catalog->tables, bytes_of(tables, count * sizeof *catalog->tables));
}

bool catalog_decode(struct catalog *catalog, struct bytes bytes)
{
    uint64_t count;
    if (bytes.length < sizeof count)
        return false;
    memcpy(&count, bytes.data, sizeof count);
    if (count > (bytes.length - sizeof count) / sizeof *catalog->tables)
        return false;
    set_tables(catalog, bytes.data + sizeof count, count);
    size_t taken = sizeof count + count * sizeof *catalog->tables;
    set_dictionary(catalog, bytes_of(bytes.data + taken, bytes.length - taken));
    for (size_t i = 1; i < count; i++)
        if (catalog->tables[i - 1].id >= catalog->tables[i].id)
            return false;
    return true;
}

void catalog_copy(struct catalog *empty, const struct catalog *original)
{
    set_tables(empty, original->tables, original->table_count);
    set_dictionary(empty, buffer_bytes(&original->dictionary));
}

void catalog_free(struct catalog *catalog)
{
    buffer_free(&catalog->dictionary);
    free(catalog->tables);
    *catalog = (struct catalog){0};
}
