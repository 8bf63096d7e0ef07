#include "types/stream_chunk.h"

static size_t text_size(struct bytes text)
{
    return stream_number_size(text.length) + text.length;
}

HOT_LOOP unsigned stream_chunk_skip_before(struct stream_chunk_reader *reader, struct stream_id id)
{
    unsigned count = 0;
    struct stream_chunk_reader ahead = *reader;
    for (struct stream_entry entry; stream_chunk_next(&ahead, &entry) && stream_id_is_before(entry.id, id);
         count++)
        reader->next = ahead.next;
    return count;
}

void stream_chunk_prepare(struct stream_addition *addition, struct stream_id base, struct bytes chunk,
                          const struct stream_entry *entry)
{
    bool has_own_names = !bytes_equal(entry->names, stream_chunk_read(base, chunk).names);
    size_t length = entry->values.length + (has_own_names ? text_size(entry->names) : 0);
    uint64_t ms = entry->id.ms - base.ms;
    uint8_t *next = stream_write_number(addition->head, ms);
    next = stream_write_number(next, entry->id.sequence - (ms ? 0 : base.sequence));
    next = stream_write_number(next, 2 * length + has_own_names);
    addition->size = (size_t)(next - addition->head) + length;
    if (has_own_names)
        next = stream_write_number(next, entry->names.length);
    addition->head_length = (size_t)(next - addition->head);
    addition->id = entry->id;
    addition->names = bytes_of(entry->names.data, has_own_names ? entry->names.length : 0);
    addition->values = entry->values;
}

void stream_chunk_append(uint8_t *chunk, size_t length, const struct stream_addition *addition)
{
    uint8_t *next = bytes_copy(chunk + length, bytes_of(addition->head, addition->head_length));
    bytes_copy(bytes_copy(next, addition->names), addition->values);
    memcpy(chunk, &addition->id, sizeof addition->id);
    chunk[STREAM_CHUNK_COUNT_AT]++;
}

size_t stream_chunk_size_for(const struct stream_entry *entry)
{
    return STREAM_CHUNK_HEADER_BYTES + text_size(entry->names) + 2 * stream_number_size(0) +
           stream_number_size(2 * entry->values.length) + entry->values.length;
}

void stream_chunk_write(uint8_t *chunk, const struct stream_entry *entry)
{
    memcpy(chunk, &entry->id, sizeof entry->id);
    chunk[STREAM_CHUNK_COUNT_AT] = 1;
    uint8_t *next = stream_write_text(chunk + STREAM_CHUNK_HEADER_BYTES, entry->names);
    next = stream_write_number(stream_write_number(next, 0), 0);
    bytes_copy(stream_write_number(next, 2 * entry->values.length), entry->values);
}

static bool holds_texts(struct bytes texts, uint64_t count)
{
    for (struct bytes text; count > 0; count--)
        if (!stream_take_text(&texts, &text))
            return false;
    return texts.length == 0;
}

/* 0 if they are not valid. */
static uint64_t count_names(struct bytes names)
{
    uint64_t count;
    return stream_take_number(&names, &count) && holds_texts(names, count) ? count : 0;
}

bool stream_fields_are_valid(struct bytes fields)
{
    struct bytes names;
    uint64_t count = stream_take_text(&fields, &names) ? count_names(names) : 0;
    return count > 0 && holds_texts(fields, count);
}

static bool take_entry(struct bytes *entries, uint64_t name_count)
{
    uint64_t ms, sequence, marked_length;
    struct bytes body;
    return stream_take_number(entries, &ms) && stream_take_number(entries, &sequence) &&
           stream_take_number(entries, &marked_length) &&
           stream_take_bytes(entries, marked_length / 2, &body) &&
           (marked_length % 2 ? stream_fields_are_valid(body) : holds_texts(body, name_count));
}

static bool ids_ascend(struct stream_id base, struct bytes chunk)
{
    struct stream_chunk_reader reader = stream_chunk_read(base, chunk);
    struct stream_id previous = base;
    bool is_first = true;
    for (struct stream_entry entry; stream_chunk_next(&reader, &entry); is_first = false) {
        if (is_first ? stream_id_is_before(entry.id, base) : !stream_id_is_before(previous, entry.id))
            return false;
        previous = entry.id;
    }
    return !stream_id_is_before(stream_chunk_bound(chunk), previous);
}

bool stream_chunk_is_valid(struct stream_id base, struct bytes chunk)
{
    struct bytes rest = chunk, header, names;
    if (!stream_take_bytes(&rest, STREAM_CHUNK_HEADER_BYTES, &header) || !stream_take_text(&rest, &names))
        return false;
    uint64_t name_count = count_names(names);
    unsigned count = stream_chunk_count(chunk);
    if (name_count == 0 || count == 0 || count > STREAM_CHUNK_ENTRIES_MAX)
        return false;
    for (; count > 0; count--)
        if (!take_entry(&rest, name_count))
            return false;
    return rest.length == 0 && ids_ascend(base, chunk);
}
