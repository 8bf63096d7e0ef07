#include "blocks/main/watchers.h"

#include "base/memory.h"
#include "blocks/main/definitions.h"
#include "blocks/main/durable.h"
#include "tables/tuple.h"

#define IDLE_NS_MAX (60 * NS_PER_SECOND)
/* A watch that is left alone this long gives way to a new one, if there is no other place. */
#define IDLE_NS_WHEN_CROWDED (2 * NS_PER_SECOND)
/* A watch that keeps up reads no more often, so that io does not make a read for each sync. */
#define READ_EVERY_NS (5 * NS_PER_MS)

#define WAS_DROPPED "the table was dropped"

static void forget_table(struct watch_session *session)
{
    free(session->schema);
    free(session->format);
}

static void end(struct watchers *watchers, struct watch_session *session)
{
    forget_table(session);
    durable_destroy_job(session->job);
    *session = (struct watch_session){0};
    watchers->count--;
}

static void end_with(struct durable *durable, struct watch_session *session, int status, const char *reason)
{
    durable_refuse(durable, &session->request, status, reason);
    end(&durable->watchers, session);
}

static void end_if_idle_for(struct durable *durable, struct watch_session *session, uint64_t idle_ns)
{
    if (session->state == WATCH_IDLE && durable_now_ns(durable) >= session->idle_since_ns + idle_ns)
        end(&durable->watchers, session);
}

/* Unused sessions have the id 0. */
static struct watch_session *find(struct watchers *watchers, uint64_t id)
{
    for (size_t i = 0; i < BATON_WATCHES_MAX; i++)
        if (watchers->sessions[i].id == id)
            return &watchers->sessions[i];
    return NULL;
}

static const struct schema *schema_stored_as(const struct durable *durable, uint64_t id)
{
    const struct dictionary *dictionary = &durable->definitions->dictionary;
    for (size_t i = 0; i < dictionary->count; i++)
        if (schema_stored_id(dictionary->schemas[i]) == id)
            return dictionary->schemas[i];
    return NULL;
}

/* A dropped table's last changes may still be on their way to the disk. */
static void follow_table(struct durable *durable, struct watch_session *session)
{
    const struct schema *schema = schema_stored_as(durable, session->place.table);
    if (!schema && !session->is_dropped) {
        session->is_dropped = true;
        session->is_caught_up = false;
        session->awaited_epoch = durable_hurry(durable);
    }
    if (!schema || (session->schema && session->schema->table.id == schema->table.id))
        return;
    forget_table(session);
    session->schema = schema_copy(schema);
    session->format = table_format_init(memory_need(table_format_measure(schema)), schema);
}

static bool may_read(const struct request *request, const struct schema *schema)
{
    return user_may_use_table(request->connection->user, schema->table.name, RIGHT_TO_READ);
}

/* NULL if the request is refused. */
static const struct schema *table_to_watch(struct durable *durable, const struct request *request,
                                           uint64_t stored_id)
{
    const struct schema *schema = stored_id
                                      ? schema_stored_as(durable, stored_id)
                                      : dictionary_with_id(&durable->definitions->dictionary, request->table);
    if (!schema && stored_id)
        durable_refuse(durable, request, BATON_NO_SUCH_TABLE, WAS_DROPPED);
    else if (!schema && request->table == BATON_TABLE_KV)
        durable_refuse(durable, request, BATON_REFUSED, "kv has no change events; only typed tables have");
    else if (!schema)
        outbox_refuse(durable->outbox, request, BATON_TABLE_CHANGED);
    else if (!may_read(request, schema))
        outbox_refuse(durable->outbox, request, BATON_NO_PERMISSION);
    else if (schema->table.flags & BATON_TABLE_TEMPORARY)
        durable_refuse(durable, request, BATON_REFUSED,
                       "a temporary table has no redo, and so no change events");
    else
        return schema;
    return NULL;
}

/* NULL if the request is refused. With Durability=epoch, writes that were acknowledged may not be in the
 * files yet, so it waits for the open epoch. */
static struct watch_session *begin(struct durable *durable, const struct request *request, baton_place place)
{
    struct watchers *watchers = &durable->watchers;
    const struct schema *schema = table_to_watch(durable, request, place.table);
    if (!schema)
        return NULL;
    for (size_t i = 0; i < BATON_WATCHES_MAX && watchers->count == BATON_WATCHES_MAX; i++)
        end_if_idle_for(durable, &watchers->sessions[i], IDLE_NS_WHEN_CROWDED);
    struct watch_session *session = find(watchers, 0);
    if (!session) {
        durable_refuse(durable, request, BATON_BUSY,
                       "too many watches are running; try again when one has ended");
        return NULL;
    }
    place.table = schema_stored_id(schema);
    *session = (struct watch_session){.id = ++watchers->last_id,
                                      .job = durable_create_job(durable, IO_CHANGES_READ),
                                      .place = place,
                                      .awaited_epoch = durable_hurry(durable)};
    session->job->feed = change_feed_open(place);
    session->needed_from = change_feed_position(session->job->feed);
    watchers->count++;
    follow_table(durable, session);
    return session;
}

void watchers_on_request(struct durable *durable, const struct request *request)
{
    struct baton_wire_watch body;
    if (request->value_length == sizeof body)
        memcpy(&body, request_value(request).data, sizeof body);
    if (request->value_length != sizeof body || body.flags & ~BATON_WIRE_WATCH_ENDS) {
        durable_refuse(durable, request, BATON_BAD_REQUEST,
                       "the value of a WATCH request must be a baton_wire_watch with known flags");
        return;
    }
    struct watch_session *session = find(&durable->watchers, body.watch);
    if (session &&
        (session->state != WATCH_IDLE || memcmp(&session->place, &body.place, sizeof body.place) != 0 ||
         !may_read(request, session->schema)))
        session = NULL;
    if (body.flags & BATON_WIRE_WATCH_ENDS) {
        if (session)
            end(&durable->watchers, session);
        outbox_reply(durable->outbox, request, BATON_OK, bytes_of(NULL, 0), 0);
        return;
    }
    session = session ? session : begin(durable, request, body.place);
    if (!session)
        return;
    session->state = WATCH_WAITING;
    session->known_id = body.known_id;
    session->has_read = false;
    session->answer_at_ns = durable_now_ns(durable) + MIN(body.wait_ms, BATON_WATCH_WAIT_MS_MAX) * NS_PER_MS;
    session->request = *request;
    outbox_detach(durable->outbox, &session->request);
}

/* False if a row does not fit the columns. */
static bool append_changes(const struct table_format *format, struct bytes found, struct buffer *out)
{
    while (found.length) {
        const size_t header_bytes = sizeof(struct baton_wire_change);
        buffer_append(out, bytes_of(found.data, header_bytes));
        found = bytes_of(found.data + header_bytes, found.length - header_bytes);
        struct record record;
        if (!record_take(&found, &record) ||
            !baton_wire_key_is_exact(&format->layout, record.key.data, record.key.length))
            return false;
        if (record.type == RECORD_DELETE) {
            struct baton_wire_batch_row row = {.key_length = (uint32_t)record.key.length};
            buffer_append(out, bytes_of(&row, sizeof row));
            buffer_append(out, record.key);
        } else if (table_format_judge(format, record.kind, record.value) == VALUE_IS_SOUND) {
            tuple_append_row(tuple_of_stored(format, record.kind, record.key, record.value),
                             record.key.length, out);
        } else {
            return false;
        }
    }
    return true;
}

static void answer(struct durable *durable, struct watch_session *session)
{
    if (!may_read(&session->request, session->schema)) {
        end_with(durable, session, BATON_NO_PERMISSION, baton_status_text(BATON_NO_PERMISSION));
        return;
    }
    struct baton_wire_changes header = {session->place, session->id, 0, session->is_caught_up};
    struct buffer *body = outbox_begin(durable->outbox, &session->request);
    size_t header_at = body->length;
    buffer_append(body, bytes_of(&header, sizeof header));
    if (session->known_id != session->schema->table.id)
        schema_write(session->schema, SCHEMA_FOR_CLIENTS, body);
    if (!body->failed) {
        header.schema_length = (uint32_t)(body->length - header_at - sizeof header);
        memcpy(body->data + header_at, &header, sizeof header);
    }
    if (!append_changes(session->format, buffer_bytes(&session->job->bytes), body)) {
        outbox_cancel(durable->outbox);
        end_with(durable, session, BATON_CHANGES_LOST, "a row in redo does not fit the table's columns");
        return;
    }
    outbox_end(durable->outbox, &session->request, BATON_OK,
               MAX(session->job->epoch, header.schema_length ? durable->definitions->epoch : 0));
    buffer_clear(&session->job->bytes);
    if (session->job->bytes.capacity > MIB)
        buffer_free(&session->job->bytes);
    session->state = WATCH_IDLE;
    session->idle_since_ns = durable_now_ns(durable);
}

void watchers_on_job_done(struct durable *durable, struct io_job *job)
{
    struct watch_session *session = durable->watchers.sessions;
    while (session->job != job)
        session++;
    if (job->has_failed) {
        end_with(durable, session, job->status, job->failure.message);
        return;
    }
    session->state = WATCH_WAITING;
    session->has_read = true;
    session->place = job->feed->place;
    session->needed_from = change_feed_position(job->feed);
    session->is_caught_up = job->feed->is_caught_up && session->seen_epoch >= session->awaited_epoch;
}

/* The most that an older row grows by when it gets the present columns. */
static size_t growth_bytes_of(const struct table_format *format)
{
    if (format->version == 0)
        return 0;
    size_t bytes = format->layout.tuples[BATON_WIRE_VALUE_TUPLE].fixed_length;
    for (size_t i = 0; i < format->layout.column_count; i++)
        bytes += format->defaults[i].length;
    return bytes;
}

static void read_slice(struct durable *durable, struct watch_session *session, uint64_t on_disk)
{
    session->job->feed->growth_bytes = growth_bytes_of(session->format);
    session->state = WATCH_READING;
    session->seen_epoch = on_disk;
    session->read_at_ns = durable_now_ns(durable);
    durable_submit(durable, session->job);
}

/* Returns when to look again. */
static uint64_t serve(struct durable *durable, struct watch_session *session)
{
    /* In this order, log either sees the wish or has already moved `on_disk`. */
    atomic_store(&durable->epochs->is_next_awaited, true);
    uint64_t on_disk = atomic_load(&durable->epochs->on_disk), now_ns = durable_now_ns(durable);
    /* On a backup node, the files can be ahead of the tables. */
    bool has_changes = session->job->bytes.length;
    if (on_disk < (has_changes ? session->job->epoch : session->awaited_epoch))
        return CLOCK_NEVER;
    bool has_news = !session->is_caught_up || on_disk > session->seen_epoch;
    uint64_t read_at_ns = session->is_caught_up ? session->read_at_ns + READ_EVERY_NS : 0;
    if (!has_changes && session->is_dropped && session->is_caught_up)
        end_with(durable, session, BATON_NO_SUCH_TABLE, WAS_DROPPED);
    else if (has_changes || (now_ns >= session->answer_at_ns && (session->has_read || !has_news)))
        answer(durable, session);
    else if (!has_news)
        return session->answer_at_ns;
    else if (now_ns >= read_at_ns)
        read_slice(durable, session, on_disk);
    else
        return read_at_ns;
    return CLOCK_NEVER;
}

uint64_t watchers_advance(struct durable *durable)
{
    uint64_t next_ns = CLOCK_NEVER, needed_from = UINT64_MAX;
    for (size_t i = 0; durable->watchers.count && i < BATON_WATCHES_MAX; i++) {
        struct watch_session *session = &durable->watchers.sessions[i];
        end_if_idle_for(durable, session, IDLE_NS_MAX);
        uint64_t due_ns = session->state == WATCH_WAITING ? serve(durable, session) : CLOCK_NEVER;
        next_ns = MIN(next_ns, due_ns);
        if (session->state == WATCH_IDLE)
            next_ns = MIN(next_ns, session->idle_since_ns + IDLE_NS_MAX);
        if (session->state != WATCH_UNUSED)
            needed_from = MIN(needed_from, session->needed_from);
    }
    counter_set(&durable->pipeline->durability.watched_from, needed_from);
    return next_ns;
}

void watchers_follow_tables(struct durable *durable)
{
    for (size_t i = 0; durable->watchers.count && i < BATON_WATCHES_MAX; i++)
        if (durable->watchers.sessions[i].state != WATCH_UNUSED)
            follow_table(durable, &durable->watchers.sessions[i]);
}

void watchers_destroy(struct watchers *watchers)
{
    for (size_t i = 0; i < BATON_WATCHES_MAX; i++)
        forget_table(&watchers->sessions[i]);
}
