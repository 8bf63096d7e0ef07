#include "blocks/recv/replication.h"

#include <inttypes.h>

#include "commands/blocking.h"
#include "protocol/resp_number.h"

static void look(struct pipeline *pipeline, struct group_view *view)
{
    if (pipeline->membership)
        membership_look(pipeline->membership, view);
    else
        *view = (struct group_view){0};
}

const char *replication_role_name(const struct pipeline *pipeline)
{
    return membership_follows(pipeline->membership) ? "replica" : "master";
}

static bool is_linked_backup(const struct member_view *member)
{
    return member->is_linked && !member->is_primary;
}

static unsigned count_linked_backups(const struct group_view *view)
{
    unsigned count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += is_linked_backup(&view->members[i]);
    return count;
}

static struct host_and_port primary_of(const struct group_view *view)
{
    const struct member_view *primary = group_view_primary(view);
    return primary ? node_address_split(&primary->address) : (struct host_and_port){"?", 0};
}

static void reply_number_as_text(struct buffer *reply, uint64_t number)
{
    uint8_t text[RESP_NUMBER_BYTES_MAX];
    reply_bulk(reply, resp_number_text(text, (int64_t)number));
}

int replication_role(struct session_call *call, struct buffer *reply)
{
    struct pipeline *pipeline = call->recv->pipeline;
    struct group_view view;
    look(pipeline, &view);
    if (membership_follows(pipeline->membership)) {
        struct host_and_port primary = primary_of(&view);
        reply_array(reply, 5);
        reply_string(reply, "slave");
        reply_string(reply, primary.host);
        reply_integer(reply, primary.port);
        reply_string(reply, !view.hears_primary                              ? "connect"
                            : atomic_load(&pipeline->membership->has_joined) ? "connected"
                                                                             : "sync");
        return reply_integer(reply, (int64_t)view.epoch);
    }
    reply_array(reply, 3);
    reply_string(reply, "master");
    reply_integer(reply, (int64_t)view.epoch);
    reply_array(reply, count_linked_backups(&view));
    for (const struct member_view *member = view.members; member < view.members + view.member_count;
         member++) {
        if (!is_linked_backup(member))
            continue;
        struct host_and_port parts = node_address_split(&member->address);
        reply_array(reply, 3);
        reply_string(reply, parts.host);
        reply_number_as_text(reply, parts.port);
        reply_number_as_text(reply, member->acked_epoch);
    }
    return BATON_OK;
}

static void write_backup_info(const struct membership *membership, const struct group_view *view,
                              struct buffer *text)
{
    struct host_and_port primary = primary_of(view);
    buffer_printf(
        text,
        "master_host:%s\r\nmaster_port:%u\r\nmaster_link_status:%s\r\nmaster_sync_in_progress:%d\r\n"
        "slave_repl_offset:%" PRIu64 "\r\nslave_read_only:1\r\nconnected_slaves:0\r\n",
        primary.host, primary.port, view->hears_primary ? "up" : "down",
        !atomic_load(&membership->has_joined), view->epoch);
}

static void write_primary_info(const struct group_view *view, struct buffer *text)
{
    buffer_printf(text, "connected_slaves:%u\r\n", count_linked_backups(view));
    unsigned number = 0;
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++) {
        struct host_and_port parts = node_address_split(&member->address);
        if (is_linked_backup(member))
            buffer_printf(text, "slave%u:ip=%s,port=%u,state=%s,offset=%" PRIu64 ",lag=%" PRIu64 "\r\n",
                          number++, parts.host, parts.port, member->is_in_sync ? "online" : "send_bulk",
                          member->acked_epoch, member->lag_ns / NS_PER_SECOND);
    }
}

void replication_write_info(struct pipeline *pipeline, struct buffer *text)
{
    struct group_view view;
    look(pipeline, &view);
    bool follows = membership_follows(pipeline->membership);
    buffer_printf(text, "role:%s\r\n", follows ? "slave" : "master");
    if (follows)
        write_backup_info(pipeline->membership, &view, text);
    else
        write_primary_info(&view, text);
    if (pipeline->membership)
        buffer_printf(text, "master_repl_offset:%" PRIu64 "\r\nterm:%" PRIu64 "\r\nin_sync:%u\r\n",
                      view.epoch, view.term, group_view_count_in_sync(&view));
}

static unsigned count_backups_in_sync(struct pipeline *pipeline)
{
    struct group_view view;
    look(pipeline, &view);
    return MAX(group_view_count_in_sync(&view), 1) - 1;
}

/* NULL, or the error. */
static const char *read_wait(const struct session_call *call, int64_t *wanted, int64_t *timeout_ms)
{
    struct bytes arguments = resp_request_after(&call->request, 0);
    if (membership_follows(call->recv->pipeline->membership))
        return "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a "
               "replica is configured to be writable (which is not the default) writes to replicas are just "
               "local and are not propagated.";
    if (!resp_number_parse(resp_arguments_take(&arguments), wanted))
        return REPLY_NOT_AN_INTEGER;
    return blocking_parse_ms(resp_arguments_take(&arguments), timeout_ms);
}

int replication_count_copies(struct session_call *call, struct buffer *reply)
{
    const char *error = read_wait(call, &(int64_t){0}, &(int64_t){0});
    return error ? reply_error(reply, "%s", error)
                 : reply_integer(reply, count_backups_in_sync(call->recv->pipeline));
}

/* Every node that is in sync has every committed write. So WAIT waits only for the connection's last write to
 * commit, and for more nodes if too few are in sync. It may read send's `writing.epoch`, since nothing is in
 * flight. */
bool replication_wait(struct session_call *call)
{
    struct pipeline *pipeline = call->recv->pipeline;
    uint64_t now_ns = call->recv->block.worker->now_ns, *since_ns = &call->session->waits_since_ns;
    int64_t wanted = 0, timeout_ms = 0;
    if (!intake_await_answers(call->recv, call->connection))
        return false;
    *since_ns = *since_ns ? *since_ns : now_ns;
    if (!read_wait(call, &wanted, &timeout_ms) && !call->connection->reading.has_hung_up) {
        bool has_time = !timeout_ms || (now_ns - *since_ns) / NS_PER_MS < (uint64_t)timeout_ms;
        if (call->connection->writing.epoch > atomic_load(&pipeline->durability.epochs.released) ||
            (has_time && count_backups_in_sync(pipeline) < wanted))
            return intake_pause(call->recv, READING_HELD);
    }
    *since_ns = 0;
    return session_answer(call, replication_count_copies);
}

/* Tools such as valkey-cli send these first, and go on only after OK or just this error. */
static int choose_backup_reads(struct session_call *call, struct buffer *reply, bool takes_them)
{
    call->connection->reading.takes_backup_reads = takes_them;
    return call->recv->pipeline->membership ? reply_ok(reply) : reply_error(reply, REPLY_NOT_A_CLUSTER);
}

int replication_readonly(struct session_call *call, struct buffer *reply)
{
    return choose_backup_reads(call, reply, true);
}

int replication_readwrite(struct session_call *call, struct buffer *reply)
{
    return choose_backup_reads(call, reply, false);
}
