#include "blocks/rep/mesh.h"

#include "base/log.h"
#include "blocks/rep/rep.h"
#include "blocks/rep/showing.h"
#include "disk/record.h"

#define REDIAL_NS (500 * NS_PER_MS)
/* Beyond this in one link, publishers wait. */
#define UNSENT_BYTES_MAX MIB

static struct cluster_records *records_of(const struct rep *rep)
{
    return rep->shards->shard.records;
}

static bool is_of_mesh(const struct link *link)
{
    return link->purpose == LINK_FOR_MESSAGES && !link_is_ending(link);
}

/* The oldest, so that messages keep their order if both nodes have dialled. NULL if there is none. */
static struct link *find_link(const struct rep *rep, const struct node_address *address, bool must_be_open)
{
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        if (is_of_mesh(link) &&
            (must_be_open ? link->carries_messages : link->is_dialled || link->stage == LINK_IS_OPEN) &&
            node_address_equals(&link->address, address))
            return link;
    return NULL;
}

const struct link *mesh_find_node_without_record(const struct rep *rep)
{
    const struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        if (link->carries_messages && !cluster_records_group(records_of(rep), link->peer_hello.group))
            return link;
    return NULL;
}

void mesh_mark_linked(struct rep *rep)
{
    struct cluster_records *records = records_of(rep);
    for (size_t i = 0; records && i < records->group_count; i++) {
        struct known_group *group = &records->groups[i];
        for (unsigned j = 0; j < group->record.member_count; j++) {
            const struct node_address *address = &group->record.members[j].address;
            group->is_linked[j] =
                node_address_equals(address, &rep->membership->address) || find_link(rep, address, true);
        }
    }
}

static void choose_links(struct rep *rep)
{
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        if (is_of_mesh(link) && link->stage == LINK_IS_OPEN && !find_link(rep, &link->address, true))
            link->carries_messages = true;
    pthread_mutex_lock(&rep->pipeline->sharding->lock);
    mesh_mark_linked(rep);
    pthread_mutex_unlock(&rep->pipeline->sharding->lock);
    rep->shards->mesh.must_choose = false;
}

static void dial_all(struct rep *rep)
{
    const struct cluster_records *records = records_of(rep);
    rep->shards->mesh.dial_at_ns = rep->now_ns + REDIAL_NS;
    rep->shards->mesh.dialled_revision = records->latest_revision;
    for (const struct known_group *group = records->groups; group < records->groups + records->group_count;
         group++) {
        for (unsigned i = 0; i < group->record.member_count; i++) {
            const struct node_address *address = &group->record.members[i].address;
            if (!group->is_linked[i] && !find_link(rep, address, false))
                rep_dial(rep, address, LINK_FOR_MESSAGES, &(struct failure){0});
        }
    }
}

static void take_messages(struct rep *rep, struct bytes records)
{
    struct pipeline *pipeline = rep->pipeline;
    struct messages messages = {0};
    for (struct record record; record_take(&records, &record);) {
        enum topic_kind kind = record.kind == TOPIC_SHARD_CHANNEL ? TOPIC_SHARD_CHANNEL : TOPIC_CHANNEL;
        struct key_name channel = topic_name(&pipeline->store.hasher, kind, record.key);
        if (!messages_add(&messages, &pipeline->buffers.output, &channel, record.value, 0) &&
            showing_may_warn(rep))
            log_warning("a message from another node was dropped, since ClientBufferMemory is full");
    }
    struct broadcast_signal signal = {.kind = SIGNAL_PASSED_ON, .messages = messages.first};
    if (messages.first)
        memcpy(block_post(&rep->block, pipeline->lasting.main), &signal, sizeof signal);
}

void mesh_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    struct link_news news;
    if (message->type == LINK_MESSAGES && link_gather(link, message, &(struct link_piece){0})) {
        take_messages(rep, buffer_bytes(&link->gathered));
        buffer_free(&link->gathered);
    } else if (message->type == LINK_NEWS && link_take_fields(link, message, &news, sizeof news)) {
        if (news.revision > link->heard_revision && records_of(rep) &&
            news.revision > records_of(rep)->latest_revision)
            group_refresh(&rep->group);
        link->heard_revision = news.revision;
    }
}

void mesh_on_closed(struct rep *rep, const struct link *link)
{
    rep->shards->mesh.must_choose |= link->carries_messages;
    if (link->purpose == LINK_FOR_MESSAGES && link->is_closing && showing_may_warn(rep))
        log_warning("a link with another node was refused: %s", link->cause.message);
}

/* Its own messages don't count, or two nodes could wait for each other. */
bool mesh_may_read(const struct rep *rep, const struct link *link)
{
    return link->purpose != LINK_FOR_MESSAGES || link->stage != LINK_IS_OPEN ||
           atomic_load(&rep->pipeline->admission.undelivered_messages) <=
               BROADCAST_UNDELIVERED_MAX + rep->shards->mesh.waiting_message_count;
}

void mesh_pass_on(struct mesh *mesh, const struct broadcast_signal *signal)
{
    buffer_append_needed(&mesh->waiting, bytes_of(signal, sizeof *signal));
    mesh->waiting_message_count += signal->message_count;
}

static const struct broadcast_signal *first_waiting(const struct mesh *mesh)
{
    return mesh->passed_bytes < mesh->waiting.length ? (const void *)(mesh->waiting.data + mesh->passed_bytes)
                                                     : NULL;
}

static void drop_first_waiting(struct mesh *mesh, struct pipeline *pipeline)
{
    mesh->waiting_message_count -= first_waiting(mesh)->message_count;
    broadcast_release(pipeline, first_waiting(mesh));
    mesh->passed_bytes += sizeof(struct broadcast_signal);
    if (2 * mesh->passed_bytes < mesh->waiting.length)
        return;
    mesh->waiting.length -= mesh->passed_bytes;
    memmove(mesh->waiting.data, mesh->waiting.data + mesh->passed_bytes, mesh->waiting.length);
    mesh->passed_bytes = 0;
}

static bool has_room(const struct rep *rep)
{
    const struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        if (link->carries_messages && link->urgent.length > UNSENT_BYTES_MAX)
            return false;
    return true;
}

/* A message on a shard channel stays within the group. */
static void write_messages(const struct message *message, struct buffer *for_group, struct buffer *for_others)
{
    for (; message; message = message->next) {
        struct record record = {RECORD_PUT, message->channel.table, .key = message->channel.key,
                                .value = message->payload};
        record_append(for_group, &record);
        if (message->channel.table == TOPIC_CHANNEL)
            record_append(for_others, &record);
    }
}

/* As for a subscriber here, a message waits until the writes before it are committed. */
static uint64_t send_messages(struct rep *rep)
{
    struct mesh *mesh = &rep->shards->mesh;
    if (!first_waiting(mesh) || !has_room(rep))
        return first_waiting(mesh) ? rep->now_ns + REP_POLL_NS : CLOCK_NEVER;
    struct buffer for_group = {0}, for_others = {0};
    uint64_t released = atomic_load(&rep->pipeline->durability.epochs.released);
    for (const struct broadcast_signal *first;
         (first = first_waiting(mesh)) && first->epoch <= released && for_group.length < UNSENT_BYTES_MAX;
         drop_first_waiting(mesh, rep->pipeline))
        write_messages(first->messages, &for_group, &for_others);
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all) {
        const struct buffer *records =
            link->peer_hello.group == link->own_hello.group ? &for_group : &for_others;
        if (link->carries_messages && records->length)
            link_wire_write_pieces(&link->urgent, LINK_MESSAGES,
                                   (struct link_piece){.flags = LINK_PIECE_ENDS_CHUNK},
                                   buffer_bytes(records));
    }
    buffer_free(&for_group);
    buffer_free(&for_others);
    return first_waiting(mesh) ? rep->now_ns + REP_POLL_NS : CLOCK_NEVER;
}

/* It also keeps a link from counting as silent. */
static uint64_t tell_news(struct rep *rep, struct link *link)
{
    struct link_news news = {records_of(rep) ? records_of(rep)->latest_revision : 0};
    rep->shards->mesh.must_choose |= !link->news_due_ns;
    if (rep->now_ns >= link->news_due_ns || news.revision != link->told_revision) {
        LINK_SEND(link, LINK_NEWS, news);
        link->told_revision = news.revision;
        link->news_due_ns = rep->now_ns + LINK_NEWS_INTERVAL_NS;
    }
    return link->is_held_back ? rep->now_ns + REP_POLL_NS : link->news_due_ns;
}

uint64_t mesh_advance(struct rep *rep)
{
    struct mesh *mesh = &rep->shards->mesh;
    uint64_t due_ns = CLOCK_NEVER;
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all) {
        bool is_told = link->purpose != LINK_FOR_FOLLOWING && link->stage == LINK_IS_OPEN;
        uint64_t news_ns = is_told ? tell_news(rep, link) : CLOCK_NEVER;
        due_ns = MIN(due_ns, news_ns);
    }
    if (mesh->must_choose)
        choose_links(rep);
    if (records_of(rep) &&
        (rep->now_ns >= mesh->dial_at_ns || records_of(rep)->latest_revision != mesh->dialled_revision))
        dial_all(rep);
    uint64_t messages_ns = send_messages(rep);
    return MIN(MIN(due_ns, messages_ns), records_of(rep) ? mesh->dial_at_ns : CLOCK_NEVER);
}

void mesh_destroy(struct mesh *mesh, struct pipeline *pipeline)
{
    while (first_waiting(mesh))
        drop_first_waiting(mesh, pipeline);
    buffer_free(&mesh->waiting);
}
