#include "tables/table_format.h"

#include "base/progress.h"
#include "store/key_hash.h"

#include <stdalign.h>

_Static_assert(BATON_COLUMN_CHANGES_MAX <= UINT16_MAX, "a version fits its row");

/* Deals out a format's memory; with none, it only measures. */
struct carver {
    uint8_t *memory;
    size_t length;
};

static void *carve(struct carver *carver, size_t size)
{
    void *piece = carver->memory ? carver->memory + carver->length : NULL;
    carver->length += roundup(size, alignof(uint64_t));
    return piece;
}

struct parts {
    struct table_format *format;
    char *name;
    struct older_layout *older;
    struct baton_wire_slot *older_slots;
    struct baton_value *defaults;
    uint8_t *default_bytes;
    struct unique_index *uniques;
    size_t length;
};

static struct parts find_parts(void *memory, const struct schema *schema)
{
    struct baton_value defaults[BATON_COLUMNS_MAX];
    schema_get_defaults(schema, defaults);
    size_t count = schema->table.column_count, default_bytes = 0;
    for (size_t i = 0; i < count; i++)
        default_bytes += baton_wire_value_length(defaults[i]);

    struct carver carver = {memory, 0};
    struct parts parts;
    parts.format = carve(&carver, sizeof *parts.format + count * sizeof(struct baton_wire_slot));
    parts.name = carve(&carver, sizeof schema->table.name);
    parts.older = carve(&carver, schema->version * sizeof *parts.older);
    parts.older_slots = carve(&carver, schema->version * count * sizeof *parts.older_slots);
    /* Only rows of older versions need them. */
    parts.defaults = carve(&carver, schema->version ? count * sizeof *parts.defaults : 0);
    parts.default_bytes = carve(&carver, schema->version ? default_bytes : 0);
    parts.uniques = carve(&carver, schema_count_unique_indexes(schema) * sizeof *parts.uniques);
    parts.length = carver.length;
    return parts;
}

size_t table_format_measure(const struct schema *schema)
{
    return find_parts(NULL, schema).length;
}

static uint64_t checksum_of(const struct baton_wire_column *columns, size_t count)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t shape[] = {columns[i].size, columns[i].type, columns[i].flags};
        checksum = XXH3_64bits_withSeed(shape, sizeof shape, checksum);
    }
    return checksum;
}

enum { NO_NUMBER = -1 };

/* One version's columns, with the number that each has today. */
struct past {
    size_t count;
    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    int numbers[BATON_COLUMNS_MAX];
};

static void go_back(struct past *past, const struct column_change *change)
{
    require(schema_undo(change, past->columns, &past->count));
    if (change->flags & COLUMN_WAS_DROPPED) {
        int *place = &past->numbers[change->number];
        memmove(place + 1, place, (past->count - 1 - change->number) * sizeof *place);
        *place = NO_NUMBER;
    }
}

static void init_older(struct older_layout *older, struct baton_wire_slot *slots, size_t count,
                       const struct past *past)
{
    struct baton_wire_slot slots_then[BATON_COLUMNS_MAX];
    baton_wire_layout_init(&older->layout, slots_then, past->columns, past->count);
    for (size_t i = 0; i < count; i++)
        slots[i] = (struct baton_wire_slot){.tuple = SLOT_IS_ABSENT};
    for (size_t i = 0; i < past->count; i++)
        if (past->numbers[i] != NO_NUMBER)
            slots[past->numbers[i]] = slots_then[i];
    older->layout.slots = slots;
    older->layout.column_count = count;
    older->checksum = checksum_of(past->columns, past->count);
}

static void init_history(const struct parts *parts, const struct schema *schema)
{
    size_t count = schema->table.column_count;
    struct past past = {.count = count};
    memcpy(past.columns, schema->columns, count * sizeof *past.columns);
    for (size_t i = 0; i < count; i++)
        past.numbers[i] = (int)i;
    for (size_t version = schema->version; version-- > 0; progress_show()) {
        go_back(&past, &schema->history[version]);
        init_older(&parts->older[version], parts->older_slots + version * count, count, &past);
    }

    schema_get_defaults(schema, parts->defaults);
    uint8_t *next = parts->default_bytes;
    for (struct baton_value *value = parts->defaults; value < parts->defaults + count; value++) {
        if (value->kind == BATON_KIND_BYTES) {
            value->bytes = memcpy(next, value->bytes, value->length);
            next += value->length;
        }
    }
}

struct table_format *table_format_init(void *memory, const struct schema *schema)
{
    require(memory);
    struct parts parts = find_parts(memory, schema);
    struct table_format *format = parts.format;
    *format = (struct table_format){.id = schema->table.id,
                                    .version = (uint16_t)schema->version,
                                    .ttl = schema->extras,
                                    .checksum = checksum_of(schema->columns, schema->table.column_count),
                                    .name = memcpy(parts.name, schema->table.name, sizeof schema->table.name),
                                    .older = parts.older,
                                    .defaults = parts.defaults,
                                    .uniques = parts.uniques};
    baton_wire_layout_init(&format->layout, (void *)(format + 1), schema->columns,
                           schema->table.column_count);
    if (schema->version > 0)
        init_history(&parts, schema);
    for (size_t i = 0; i < schema->table.index_count; i++) {
        if (!index_is_unique(&schema->indexes[i]))
            continue;
        struct unique_index *unique = &parts.uniques[format->unique_count++];
        unique->definition = schema->indexes[i];
        baton_wire_index_layout_init(&unique->layout, unique->slots, schema->columns, &unique->definition);
    }
    return format;
}

struct table_format *table_format_copy(void *memory, const struct table_format *format)
{
    struct table_format *copy = memcpy(memory, format, table_format_copy_size(format));
    copy->layout.slots = (void *)(copy + 1);
    return copy;
}

static uint64_t checksum_at(const struct table_format *format, unsigned version)
{
    return version == format->version ? format->checksum : format->older[version].checksum;
}

bool table_format_agrees(const struct table_format *one, const struct table_format *other)
{
    for (unsigned version = 0; version <= MIN(one->version, other->version); version++)
        if (checksum_at(one, version) != checksum_at(other, version))
            return false;
    return one->ttl.has_ttl == other->ttl.has_ttl;
}

const struct unique_index *table_format_unique_index(const struct table_format *format, uint32_t id)
{
    for (size_t i = 0; i < format->unique_count; i++)
        if (format->uniques[i].definition.id == id)
            return &format->uniques[i];
    return NULL;
}

/* A dropped column has no slot, so the ends of those around it are not known to rise. */
static bool holds_all_columns(const struct baton_wire_layout *layout, struct bytes value)
{
    const struct baton_wire_shape *shape = &layout->tuples[BATON_WIRE_VALUE_TUPLE];
    for (const struct baton_wire_slot *slot = layout->slots; slot < layout->slots + layout->column_count;
         slot++)
        if (slot->tuple == BATON_WIRE_VALUE_TUPLE && slot->varies &&
            baton_wire_end_at(shape, value.data, slot->offset) > value.length)
            return false;
    return true;
}

enum value_verdict table_format_judge(const struct table_format *format, unsigned kind, struct bytes value)
{
    size_t version_bytes = kind == ROW_LATER_TUPLE ? sizeof format->version : 0;
    if ((kind != ROW_TUPLE && kind != ROW_LATER_TUPLE) || value.length < version_bytes)
        return VALUE_IS_MALFORMED;
    unsigned version = table_format_version_of(kind, value);
    if (version > format->version)
        return VALUE_IS_OF_A_LATER_VERSION;
    const struct baton_wire_layout *layout = table_format_layout(format, version);
    value.length -= version_bytes;
    return baton_wire_tuple_is_exact(layout, BATON_WIRE_VALUE_TUPLE, value.data, value.length) &&
                   (version == format->version || holds_all_columns(layout, value))
               ? VALUE_IS_SOUND
               : VALUE_IS_MALFORMED;
}
