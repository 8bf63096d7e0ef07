#include "types/stream_record.h"

#include "types/types.h"

/* As in Redis, WATCH sees only changes to the entries. */
struct change stream_change(enum stream_change_type type, struct bytes part, struct bytes value)
{
    return (struct change){.type = (enum change_type)type,
                           .kind = ROW_STREAM,
                           .is_unwatched = type >= STREAM_COUNTERS,
                           .part = part,
                           .value = value};
}

static void add_number(struct stream_record *record, uint64_t number)
{
    uint8_t *end = stream_write_number(record->value + record->change.value.length, number);
    record->change.value.length = (size_t)(end - record->value);
}

void stream_record_ids(struct stream_record *record, enum stream_change_type type, struct bytes group)
{
    record->change = stream_change(type, group, bytes_of(record->value, 0));
}

void stream_record_add_id(struct stream_record *record, struct stream_id id)
{
    add_number(record, id.ms);
    add_number(record, id.sequence);
}

void stream_record_counters(struct stream_record *record, struct stream_counters counters)
{
    stream_record_ids(record, STREAM_COUNTERS, bytes_of(NULL, 0));
    record->change.number = counters.entries_added;
    stream_record_add_id(record, counters.last_id);
    stream_record_add_id(record, counters.max_deleted_id);
}

void stream_record_group(struct stream_record *record, struct bytes group, struct stream_position position)
{
    stream_record_ids(record, STREAM_GROUP, group);
    record->change.number = (uint64_t)position.entries_read + 1;
    stream_record_add_id(record, position.last_id);
}

void stream_record_consumer(struct stream_record *record, struct bytes group, struct bytes name,
                            struct stream_times times)
{
    size_t length = (size_t)(stream_write_text(record->value, name) - record->value);
    record->change = stream_change(STREAM_CONSUMER, group, bytes_of(record->value, length));
    add_number(record, (uint64_t)times.seen_ms);
    add_number(record, (uint64_t)times.active_ms + 1);
}

void stream_record_add_delivery(struct stream_record *record, struct stream_delivery delivery)
{
    stream_record_add_id(record, delivery.id);
    add_number(record, (uint64_t)delivery.time_ms);
    add_number(record, delivery.count);
}

bool stream_take_id(struct bytes *rest, struct stream_id *id)
{
    return stream_take_number(rest, &id->ms) && stream_take_number(rest, &id->sequence);
}

/* It is not negative, so that a difference of times can't overflow. */
static bool take_time(struct bytes *rest, int64_t *time_ms)
{
    uint64_t number;
    if (!stream_take_number(rest, &number) || number > INT64_MAX)
        return false;
    *time_ms = (int64_t)number;
    return true;
}

bool stream_take_consumer(struct bytes *rest, struct bytes *name, struct stream_times *times)
{
    if (!stream_take_text(rest, name) || !take_time(rest, &times->seen_ms) ||
        !take_time(rest, &times->active_ms))
        return false;
    times->active_ms--;
    return true;
}

bool stream_take_delivery(struct bytes *rest, struct stream_delivery *delivery)
{
    return stream_take_id(rest, &delivery->id) && take_time(rest, &delivery->time_ms) &&
           stream_take_number(rest, &delivery->count);
}

struct stream_counters stream_counters_in(const struct change *change)
{
    struct stream_counters counters = {.entries_added = change->number};
    struct bytes rest = change->value;
    stream_take_id(&rest, &counters.last_id);
    stream_take_id(&rest, &counters.max_deleted_id);
    return counters;
}

struct stream_position stream_position_in(const struct change *change)
{
    struct stream_position position = {.entries_read = (int64_t)(change->number - 1)};
    struct bytes rest = change->value;
    stream_take_id(&rest, &position.last_id);
    return position;
}

/* 0 also if the bytes are not just ids. */
static size_t count_ids(struct bytes ids)
{
    size_t count = 0;
    for (struct stream_id id; ids.length > 0; count++)
        if (!stream_take_id(&ids, &id))
            return 0;
    return count;
}

static bool consumer_is_valid(struct bytes value)
{
    struct bytes name;
    struct stream_times times;
    if (!stream_take_consumer(&value, &name, &times) || name.length > STREAM_NAME_BYTES_MAX)
        return false;
    for (struct stream_delivery delivery; value.length > 0;)
        if (!stream_take_delivery(&value, &delivery))
            return false;
    return true;
}

/* A stream has no small form, so no PUT with a value is valid. */
bool stream_change_is_valid(const struct change *change)
{
    struct bytes part = change->part, value = change->value;
    bool names_id = part.length == sizeof(struct stream_key);
    if (part.length > STREAM_NAME_BYTES_MAX)
        return false;
    switch ((enum stream_change_type)change->type) {
    case STREAM_ADD:
        return names_id && value.length <= STREAM_FIELDS_BYTES_MAX && stream_fields_are_valid(value);
    case STREAM_REMOVE:
        return part.length == 0 && !change->number && count_ids(value) > 0;
    case STREAM_TRIM:
        return names_id && !change->number && value.length == 0;
    case STREAM_CHUNK:
        return names_id && !change->number && stream_chunk_is_valid(stream_id_of(part), value);
    case STREAM_COUNTERS:
        return part.length == 0 && count_ids(value) == 2;
    case STREAM_GROUP:
        return count_ids(value) == 1;
    case STREAM_DROP_GROUP:
        return !change->number && value.length == 0;
    case STREAM_CONSUMER:
        return !change->number && consumer_is_valid(value);
    case STREAM_DROP_CONSUMER:
        return !change->number;
    case STREAM_ACKNOWLEDGE:
        return !change->number && count_ids(value) > 0;
    }
    return false;
}
