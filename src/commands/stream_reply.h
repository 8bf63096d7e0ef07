/* The replies that Redis's commands on streams share. */
#pragma once

#include "commands/access.h"
#include "protocol/resp_reply.h"
#include "types/stream.h"

/* For "%.*s", where Redis quotes a name whole. */
#define STREAM_QUOTE(name) (int)(name).length, (const char *)(name).data

int stream_reply_id(struct buffer *reply, struct stream_id id);
void stream_reply_entry(struct buffer *reply, const struct stream_entry *entry);
/* An array of at most `count` entries. */
int stream_reply_range(const struct keyspace *keyspace, struct buffer *reply, struct stream *stream,
                       struct stream_range range, bool is_reversed, uint64_t count);

/* For an array whose length is known only at its end: puts the header before what follows `start`. */
void stream_reply_close_array(struct buffer *reply, size_t start, size_t count);

int stream_reply_no_group(struct buffer *reply, struct bytes key, struct bytes group);
int stream_reply_no_key_or_group(struct buffer *reply, struct bytes key, struct bytes group,
                                 const char *ending);
