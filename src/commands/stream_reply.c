#include "commands/stream_reply.h"

#include "base/progress.h"

enum {
    ID_TEXT_BYTES_MAX = 2 * RESP_NUMBER_BYTES_MAX + 1,
    /* A length is stored in one byte at least, and sent in no more than six times as many. */
    GROWTH_MAX = 6,
    PROGRESS_ENTRIES = 64,
};

static uint8_t *encode_id(uint8_t *out, struct stream_id id)
{
    uint8_t text[ID_TEXT_BYTES_MAX], *end = resp_number_write_unsigned(text, id.ms);
    *end = '-';
    end = resp_number_write_unsigned(end + 1, id.sequence);
    return resp_encode_bulk(out, bytes_of(text, (size_t)(end - text)));
}

int stream_reply_id(struct buffer *reply, struct stream_id id)
{
    REPLY_ENCODE(reply, ID_TEXT_BYTES_MAX, encode_id, id);
    return BATON_OK;
}

static uint8_t *encode_entry(uint8_t *out, const struct stream_entry *entry)
{
    const uint8_t *names = entry->names.data, *values = entry->values.data;
    uint64_t count = stream_read_number(&names);
    out = resp_encode_array(encode_id(resp_encode_array(out, 2), entry->id), 2 * count);
    for (; count > 0; count--)
        out = resp_encode_bulk(resp_encode_bulk(out, stream_read_text(&names)), stream_read_text(&values));
    return out;
}

HOT_LOOP void stream_reply_entry(struct buffer *reply, const struct stream_entry *entry)
{
    size_t bytes = entry->names.length + entry->values.length;
    size_t texts = 2 * stream_read_number(&(const uint8_t *){entry->names.data});
    size_t framing = MIN(GROWTH_MAX * bytes, RESP_FRAMING_BYTES_MAX * texts);
    REPLY_ENCODE(reply, RESP_FRAMING_BYTES_MAX + ID_TEXT_BYTES_MAX + bytes + framing, encode_entry, entry);
}

int stream_reply_range(const struct keyspace *keyspace, struct buffer *reply, struct stream *stream,
                       struct stream_range range, bool is_reversed, uint64_t count)
{
    size_t start = reply->length, given = 0;
    struct stream_walk walk;
    stream_walk_start(&walk, &stream->entries, range, is_reversed);
    for (struct stream_entry entry;
         given < count && !keyspace_reply_is_lost(keyspace, reply) && stream_walk_next(&walk, &entry);) {
        stream_reply_entry(reply, &entry);
        if (++given % PROGRESS_ENTRIES == 0)
            progress_show();
    }
    stream_reply_close_array(reply, start, given);
    return BATON_OK;
}

void stream_reply_close_array(struct buffer *reply, size_t start, size_t count)
{
    uint8_t header[RESP_FRAMING_BYTES_MAX];
    size_t length = (size_t)(resp_encode_array(header, count) - header);
    if (!buffer_reserve(reply, length))
        return;
    memmove(reply->data + start + length, reply->data + start, reply->length - start);
    memcpy(reply->data + start, header, length);
    reply->length += length;
}

int stream_reply_no_group(struct buffer *reply, struct bytes key, struct bytes group)
{
    return reply_error(reply, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                       STREAM_QUOTE(group), STREAM_QUOTE(key));
}

int stream_reply_no_key_or_group(struct buffer *reply, struct bytes key, struct bytes group,
                                 const char *ending)
{
    return reply_error(reply, "NOGROUP No such key '%.*s' or consumer group '%.*s'%s", STREAM_QUOTE(key),
                       STREAM_QUOTE(group), ending);
}
