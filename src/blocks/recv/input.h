/* The buffers that bytes are received into. Requests point into them, so a buffer lives until the last of its
 * requests is answered. Only recv counts those references, a run of requests at a time, so nothing here is
 * atomic. */
#pragma once

#include "base/quota.h"
#include "signals/connection.h"

/* Each connection may have this much whatever the others hold, so small requests are never refused. */
#define INPUT_GUARANTEED_BYTES (8 * KIB)

struct input_buffer {
    SLIST_ENTRY(input_buffer) in_pool;
    struct quota *quota;
    size_t references;
    size_t capacity;
    size_t length;
    uint8_t bytes[];
};

struct input_pool {
    SLIST_HEAD(, input_buffer) spare;
    size_t spare_count;
    struct quota *quota;
};

void input_pool_init(struct input_pool *pool, struct quota *quota);
void input_pool_destroy(struct input_pool *pool);

/* The most that all buffers together may take. The rest is for the locks and tasks of small requests. */
static inline size_t input_bytes_max(const struct input_pool *pool)
{
    return pool->quota->limit - pool->quota->limit / 8;
}

/* A buffer with one reference that holds just these bytes. NULL if there is no memory. */
struct input_buffer *input_copy(struct input_pool *pool, struct bytes bytes);
/* Without a pool, the buffer is freed. */
void input_release(struct input_pool *pool, struct input_buffer *buffer, size_t references);

static inline struct bytes input_unread(const struct connection_reading *reading)
{
    const struct input_buffer *input = reading->input;
    return input ? bytes_of(input->bytes + reading->unread_at, input->length - reading->unread_at)
                 : bytes_of(NULL, 0);
}

/* Leaves room after the connection's unread bytes. False if there is no memory for a request of that size. */
bool input_make_room(struct input_pool *pool, struct connection *connection);
/* For a connection that will wait: it keeps no more memory than its unread bytes need. */
void input_shrink(struct input_pool *pool, struct connection_reading *reading);
