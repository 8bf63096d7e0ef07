#include "blocks/main/backups.h"

#include "blocks/main/durable.h"

#define IDLE_NS_MAX (60 * NS_PER_SECOND)
/* A backup that is left alone this long gives way to a new one, if there is no other place. */
#define IDLE_NS_WHEN_CROWDED (2 * NS_PER_SECOND)

static void end(struct backup_session *session)
{
    durable_destroy_job(session->job);
    *session = (struct backup_session){0};
}

static void end_if_idle_for(const struct durable *durable, struct backup_session *session, uint64_t idle_ns)
{
    if (session->state == BACKUP_IDLE && durable_now_ns(durable) >= session->idle_since_ns + idle_ns)
        end(session);
}

/* Unused sessions have the id 0. */
static struct backup_session *find(struct backups *backups, uint64_t id)
{
    for (size_t i = 0; i < BACKUPS_MAX; i++)
        if (backups->sessions[i].id == id)
            return &backups->sessions[i];
    return NULL;
}

static void keep_request(struct durable *durable, struct backup_session *session,
                         const struct request *request)
{
    session->request = *request;
    outbox_detach(durable->outbox, &session->request);
}

/* With Durability=epoch, writes that were acknowledged may not be in the files yet. */
static void begin(struct durable *durable, const struct request *request)
{
    struct backups *backups = &durable->backups;
    for (size_t i = 0; i < BACKUPS_MAX && !find(backups, 0); i++)
        end_if_idle_for(durable, &backups->sessions[i], IDLE_NS_WHEN_CROWDED);
    struct backup_session *session = find(backups, 0);
    if (!session) {
        durable_refuse(durable, request, BATON_BUSY,
                       "too many backups are running; try again when one has ended");
        return;
    }
    *session = (struct backup_session){.state = BACKUP_AWAITING_EPOCH,
                                       .id = ++backups->last_id,
                                       .epoch = durable_hurry(durable),
                                       .job = durable_create_job(durable, IO_BACKUP_READ)};
    keep_request(durable, session, request);
}

static void read_piece(struct durable *durable, struct backup_session *session)
{
    session->state = BACKUP_READING;
    buffer_clear(&session->job->bytes);
    durable_submit(durable, session->job);
}

void backups_on_request(struct durable *durable, const struct request *request)
{
    struct baton_wire_backup_place place;
    if (request->key_length == 0) {
        begin(durable, request);
        return;
    }
    if (request->key_length != sizeof place) {
        durable_refuse(durable, request, BATON_BAD_REQUEST,
                       "the key of a BACKUP request must be empty, or a baton_wire_backup_place");
        return;
    }
    memcpy(&place, request->key, sizeof place);
    struct backup_session *session = find(&durable->backups, place.backup);
    if (!session || session->state != BACKUP_IDLE || session->offset != place.offset) {
        durable_refuse(
            durable, request, BATON_REFUSED,
            "the backup was left idle for too long, or this is not its next piece; start a new one");
        return;
    }
    keep_request(durable, session, request);
    read_piece(durable, session);
}

static void send_piece(struct durable *durable, struct backup_session *session)
{
    const struct io_job *job = session->job;
    session->offset += job->bytes.length;
    struct baton_wire_backup_piece piece = {.next = {.backup = session->id, .offset = session->offset},
                                            .per_mille = (uint32_t)(job->progress * PER_MILLE),
                                            .is_last = job->is_last};
    struct buffer *body = outbox_begin(durable->outbox, &session->request);
    buffer_append(body, bytes_of(&piece, sizeof piece));
    buffer_append(body, buffer_bytes(&job->bytes));
    outbox_end(durable->outbox, &session->request, BATON_OK, job->epoch);
}

void backups_on_job_done(struct durable *durable, struct io_job *job)
{
    struct backup_session *session = durable->backups.sessions;
    while (session->job != job)
        session++;
    if (job->has_failed)
        durable_refuse(durable, &session->request, BATON_REFUSED, job->failure.message);
    else
        send_piece(durable, session);
    session->state = BACKUP_IDLE;
    session->idle_since_ns = durable_now_ns(durable);
    if (job->has_failed || job->is_last)
        end(session);
}

uint64_t backups_advance(struct durable *durable)
{
    uint64_t next_ns = CLOCK_NEVER;
    for (size_t i = 0; i < BACKUPS_MAX; i++) {
        struct backup_session *session = &durable->backups.sessions[i];
        end_if_idle_for(durable, session, IDLE_NS_MAX);
        if (session->state == BACKUP_AWAITING_EPOCH &&
            atomic_load(&durable->epochs->on_disk) >= session->epoch)
            read_piece(durable, session);
        if (session->state == BACKUP_IDLE)
            next_ns = MIN(next_ns, session->idle_since_ns + IDLE_NS_MAX);
    }
    return next_ns;
}
