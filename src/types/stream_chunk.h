/* A run of a stream's entries, packed into one part. The part's name is its *base*: an id that none of them
 * is before. In the terms of stream_encoding.h:
 *
 *   chunk    | bound, 16 bytes | count, 1 byte | text of names | entry | entry ...
 *   entry    | ms - base's | sequence, less the base's if in its ms | 2 * length + has own names | body |
 *   body     | values |, or | fields | if its names are not the chunk's
 *   fields   | text of names | values |
 *   names    | how many | a text for each |
 *   values   | a text for each |
 *
 * The *bound* is the last id that was added, so none is after it. No entry depends on another, so any can be
 * cut out. Chunks and fields are logged as they are: this layout is part of the file format. Any thread. */
#pragma once

#include "types/stream_encoding.h"
#include "types/stream_id.h"

enum {
    STREAM_CHUNK_ENTRIES_MAX = 100,
    STREAM_CHUNK_COUNT_AT = sizeof(struct stream_id),
    STREAM_CHUNK_HEADER_BYTES = STREAM_CHUNK_COUNT_AT + 1,
    /* The most that a chunk of one entry takes besides its fields. */
    STREAM_CHUNK_OVERHEAD_BYTES = STREAM_CHUNK_HEADER_BYTES + 3 * STREAM_NUMBER_BYTES_MAX,
};

struct stream_entry {
    struct stream_id id;
    struct bytes names, values;
};

static inline struct stream_entry stream_entry_of(struct stream_id id, struct bytes fields)
{
    const uint8_t *next = fields.data;
    struct bytes names = stream_read_text(&next);
    return (struct stream_entry){id, names, bytes_of(next, (size_t)(fields.data + fields.length - next))};
}

static inline struct stream_id stream_chunk_bound(struct bytes chunk)
{
    struct stream_id bound;
    memcpy(&bound, chunk.data, sizeof bound);
    return bound;
}

static inline unsigned stream_chunk_count(struct bytes chunk)
{
    return chunk.data[STREAM_CHUNK_COUNT_AT];
}

struct stream_chunk_reader {
    struct stream_id base;
    struct bytes names;
    const uint8_t *next, *end;
};

static inline struct stream_chunk_reader stream_chunk_read(struct stream_id base, struct bytes chunk)
{
    const uint8_t *next = chunk.data + STREAM_CHUNK_HEADER_BYTES;
    struct bytes names = stream_read_text(&next);
    return (struct stream_chunk_reader){base, names, next, chunk.data + chunk.length};
}

static inline bool stream_chunk_next(struct stream_chunk_reader *reader, struct stream_entry *entry)
{
    if (reader->next == reader->end)
        return false;
    const uint8_t *next = reader->next;
    uint64_t ms = stream_read_number(&next), sequence = stream_read_number(&next);
    uint64_t marked_length = stream_read_number(&next);
    struct stream_id id = {reader->base.ms + ms, ms ? sequence : reader->base.sequence + sequence};
    struct bytes body = bytes_of(next, marked_length / 2);
    *entry = marked_length % 2 ? stream_entry_of(id, body) : (struct stream_entry){id, reader->names, body};
    reader->next = next + body.length;
    return true;
}

/* Steps over the entries before that id, and returns how many those were. */
unsigned stream_chunk_skip_before(struct stream_chunk_reader *reader, struct stream_id id);

/* An entry as it will follow a chunk's last byte. */
struct stream_addition {
    struct stream_id id;
    size_t size;
    struct bytes names, values; /* `names` is empty if it needs none of its own */
    size_t head_length;
    uint8_t head[4 * STREAM_NUMBER_BYTES_MAX];
};

/* For an entry that is after the chunk's bound. */
void stream_chunk_prepare(struct stream_addition *addition, struct stream_id base, struct bytes chunk,
                          const struct stream_entry *entry);
/* There must be room for `size` bytes after `length`. */
void stream_chunk_append(uint8_t *chunk, size_t length, const struct stream_addition *addition);

/* A chunk whose base is its one entry's id. */
size_t stream_chunk_size_for(const struct stream_entry *entry);
void stream_chunk_write(uint8_t *chunk, const struct stream_entry *entry);

/* For bytes that come from a file. The functions above trust theirs. */
bool stream_fields_are_valid(struct bytes fields);
bool stream_chunk_is_valid(struct stream_id base, struct bytes chunk);
