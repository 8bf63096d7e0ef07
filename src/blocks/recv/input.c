#include "blocks/recv/input.h"

#include <stdlib.h>

#include "base/memory.h"

#define POOLED_BYTES (64 * KIB - sizeof(struct input_buffer))
#define READ_BYTES_MIN (2 * KIB)

enum { SPARE_MAX = 64, GROWTH_FACTOR = 4 };

void input_pool_init(struct input_pool *pool, struct quota *quota)
{
    *pool = (struct input_pool){.quota = quota};
}

static void destroy(struct input_buffer *buffer)
{
    quota_give(buffer->quota, buffer->capacity);
    free(buffer);
}

static struct input_buffer *take_spare(struct input_pool *pool)
{
    struct input_buffer *buffer = SLIST_FIRST(&pool->spare);
    SLIST_REMOVE_HEAD(&pool->spare, in_pool);
    pool->spare_count--;
    buffer->references = 1;
    buffer->length = 0;
    return buffer;
}

void input_pool_destroy(struct input_pool *pool)
{
    while (pool->spare_count)
        destroy(take_spare(pool));
}

/* `freed_bytes` are about to come back, from the buffer that this one replaces. */
static struct input_buffer *create(struct input_pool *pool, size_t capacity, size_t freed_bytes)
{
    if (capacity == POOLED_BYTES && pool->spare_count)
        return take_spare(pool);
    if (capacity <= INPUT_GUARANTEED_BYTES)
        quota_force(pool->quota, capacity);
    else if (!quota_take_within(pool->quota, capacity, input_bytes_max(pool) + freed_bytes))
        return NULL;

    struct input_buffer *buffer = memory_try(sizeof *buffer + capacity);
    if (buffer)
        *buffer = (struct input_buffer){.quota = pool->quota, .references = 1, .capacity = capacity};
    else
        quota_give(pool->quota, capacity);
    return buffer;
}

static bool has_room_for_a_spare(const struct input_pool *pool)
{
    return pool->spare_count < SPARE_MAX && quota_used(pool->quota) < pool->quota->limit / 4;
}

void input_release(struct input_pool *pool, struct input_buffer *buffer, size_t references)
{
    if (!buffer)
        return;
    require(references > 0 && buffer->references >= references);
    if ((buffer->references -= references) > 0)
        return;
    if (pool && buffer->capacity == POOLED_BYTES && has_room_for_a_spare(pool)) {
        SLIST_INSERT_HEAD(&pool->spare, buffer, in_pool);
        pool->spare_count++;
    } else {
        destroy(buffer);
    }
}

static struct input_buffer *filled(struct input_buffer *buffer, struct bytes bytes)
{
    if (buffer)
        buffer->length = (size_t)(bytes_copy(buffer->bytes, bytes) - buffer->bytes);
    return buffer;
}

struct input_buffer *input_copy(struct input_pool *pool, struct bytes bytes)
{
    return filled(create(pool, bytes.length, 0), bytes);
}

static void replace(struct input_pool *pool, struct connection_reading *reading, struct input_buffer *buffer)
{
    input_release(pool, reading->input, 1);
    reading->input = buffer;
    reading->unread_at = 0;
}

static bool move_unread(struct input_pool *pool, struct connection_reading *reading, size_t capacity)
{
    size_t freed_bytes = reading->input && reading->input->references == 1 ? reading->input->capacity : 0;
    struct input_buffer *buffer = filled(create(pool, capacity, freed_bytes), input_unread(reading));
    if (buffer)
        replace(pool, reading, buffer);
    return buffer;
}

/* The size of the buffer for an unfinished request. The length that its header claims is not trusted: the
 * buffer is at most a few times what the client has really sent, now or in an earlier request. The claim only
 * keeps it from being larger than is useful. */
static size_t capacity_for(const struct connection_reading *reading, size_t unread)
{
    size_t earned = MAX(unread * GROWTH_FACTOR, reading->bytes_proven + READ_BYTES_MIN);
    size_t useful = MAX(reading->bytes_needed, unread + unread / 2) + READ_BYTES_MIN;
    if (reading->bytes_needed > unread + unread / 4)
        useful = reading->bytes_needed + READ_BYTES_MIN;
    /* From halfway it takes the whole. A buffer just too small would have nearly all of it copied again. */
    return MAX(earned < useful / 2 ? earned : useful, POOLED_BYTES);
}

bool input_make_room(struct input_pool *pool, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    size_t unread = input_unread(reading).length;
    size_t room = reading->input ? reading->input->capacity - reading->input->length : 0;
    size_t missing = reading->bytes_needed > unread ? reading->bytes_needed - unread : 0;
    size_t capacity = connection_has_allowance(connection) ? capacity_for(reading, unread) : 0;

    bool is_worth_moving = missing > room && capacity >= 2 * (unread + room);
    if (room >= READ_BYTES_MIN && !is_worth_moving)
        return true;
    if (missing > 0 && missing <= room && unread >= READ_BYTES_MIN)
        return true;
    return (capacity && move_unread(pool, reading, capacity)) || room >= READ_BYTES_MIN ||
           ((!capacity || unread + READ_BYTES_MIN <= INPUT_GUARANTEED_BYTES) &&
            move_unread(pool, reading, unread + READ_BYTES_MIN));
}

void input_shrink(struct input_pool *pool, struct connection_reading *reading)
{
    size_t unread = input_unread(reading).length;
    if (unread == 0)
        replace(pool, reading, NULL);
    else if (unread <= POOLED_BYTES / 2 && reading->input->capacity > 2 * unread)
        move_unread(pool, reading, unread);
}
