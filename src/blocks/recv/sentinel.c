#include "blocks/recv/sentinel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define NO_GROUP "ERR this node has no Arbiter, so it is in no node group and can't answer as a Sentinel"
#define NO_SUCH_NAME "ERR No such master with that name"

/* Sentinels have ids of 40 hexadecimal digits. */
#define RUN_ID "%040" PRIx64

enum { COMMON_FIELDS = 5 };

struct report {
    struct session_call *call;
    struct group_view view;
    const struct member_view *primary; /* NULL if there is none, or another name was asked for */
    bool is_primary_up;
};

/* False on a node that is in no group. */
static bool look(struct report *report, struct session_call *call)
{
    const struct pipeline *pipeline = call->recv->pipeline;
    if (!pipeline->membership)
        return false;
    report->call = call;
    membership_look(pipeline->membership, &report->view);
    struct bytes arguments = resp_request_after(&call->request, 1), name;
    bool is_ours = !resp_arguments_next(&arguments, &name) ||
                   bytes_equal(name, bytes_of_string(pipeline->settings->cluster_name));
    report->primary = is_ours ? group_view_primary(&report->view) : NULL;
    report->is_primary_up =
        report->primary && (report->primary->is_self ? membership_serves_as_primary(pipeline->membership)
                                                     : report->view.hears_primary);
    return true;
}

/* The error to reply with, or NULL if it knows a primary of that name. */
static const char *look_for_primary(struct report *report, struct session_call *call)
{
    if (!look(report, call))
        return NO_GROUP;
    return report->primary ? NULL : NO_SUCH_NAME;
}

__attribute__((format(printf, 3, 4))) static void put(struct buffer *reply, const char *name,
                                                      const char *format, ...)
{
    char text[NODE_ADDRESS_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    reply_string(reply, name);
    reply_string(reply, text);
}

static uint64_t id_of(const struct report *report, const struct node_address *address)
{
    return XXH3_64bits_withSeed(address->text, strlen(address->text), report->view.cluster);
}

static void begin_instance(const struct report *report, const struct member_view *member, const char *name,
                           const char *kind, bool is_up, size_t more_fields, struct buffer *reply)
{
    struct host_and_port parts = node_address_split(&member->address);
    reply_map(reply, session_version(report->call), COMMON_FIELDS + more_fields);
    put(reply, "name", "%s", name);
    put(reply, "ip", "%s", parts.host);
    put(reply, "port", "%u", parts.port);
    put(reply, "runid", RUN_ID, id_of(report, &member->address));
    put(reply, "flags", is_up ? "%s" : "s_down,%s,disconnected", kind);
}

static int write_primary(const struct report *report, struct buffer *reply)
{
    const struct settings *settings = report->call->recv->pipeline->settings;
    begin_instance(report, report->primary, settings->cluster_name, "master", report->is_primary_up, 6,
                   reply);
    put(reply, "role-reported", "master");
    put(reply, "config-epoch", "%" PRIu64, report->view.term);
    put(reply, "num-slaves", "%u", report->view.member_count - 1);
    put(reply, "num-other-sentinels", "%u", report->view.member_count - 1);
    put(reply, "quorum", "1");
    put(reply, "down-after-milliseconds", "%u", settings->failover_timeout_ms);
    return BATON_OK;
}

int sentinel_masters(struct session_call *call, struct buffer *reply)
{
    struct report report;
    if (!look(&report, call))
        return reply_error(reply, NO_GROUP);
    reply_array(reply, report.primary != NULL);
    return report.primary ? write_primary(&report, reply) : BATON_OK;
}

int sentinel_master(struct session_call *call, struct buffer *reply)
{
    struct report report;
    const char *error = look_for_primary(&report, call);
    return error ? reply_error(reply, "%s", error) : write_primary(&report, reply);
}

/* Like a Sentinel, it names the old primary until a new one serves: a client of ioredis that is still waiting
 * for an address when the news of a failover comes gives up for good. But a node that is cut off from etcd
 * sends its clients on to the next, and none names itself without its leases. */
static const struct node_address *best_address(const struct report *report)
{
    const struct member_view *primary = report->primary;
    if (report->is_primary_up)
        return &primary->address;
    if (!primary || !report->view.is_arbiter_well)
        return NULL;
    if (!primary->is_self)
        return &primary->address;
    const struct node_address *last = &report->view.last_serving;
    return *last->text && !node_address_equals(last, &primary->address) ? last : NULL;
}

int sentinel_master_address(struct session_call *call, struct buffer *reply)
{
    struct report report;
    if (!look(&report, call))
        return reply_error(reply, NO_GROUP);
    const struct node_address *address = best_address(&report);
    if (!address)
        return reply_null_array(reply, session_version(call));
    struct host_and_port parts = node_address_split(address);
    uint8_t port[RESP_NUMBER_BYTES_MAX];
    reply_array(reply, 2);
    reply_string(reply, parts.host);
    return reply_bulk(reply, resp_number_text(port, parts.port));
}

int sentinel_replicas(struct session_call *call, struct buffer *reply)
{
    struct report report;
    const char *error = look_for_primary(&report, call);
    if (error)
        return reply_error(reply, "%s", error);
    const struct group_view *view = &report.view;
    struct host_and_port primary = node_address_split(&report.primary->address);
    reply_array(reply, view->member_count - 1);
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++) {
        if (member->is_primary)
            continue;
        begin_instance(&report, member, member->address.text, "slave",
                       member->is_in_sync && member->is_linked, 4, reply);
        put(reply, "role-reported", "slave");
        put(reply, "master-link-status", member->is_linked ? "ok" : "err");
        put(reply, "master-host", "%s", primary.host);
        put(reply, "master-port", "%u", primary.port);
    }
    return BATON_OK;
}

int sentinel_sentinels(struct session_call *call, struct buffer *reply)
{
    struct report report;
    const char *error = look_for_primary(&report, call);
    if (error)
        return reply_error(reply, "%s", error);
    const struct group_view *view = &report.view;
    size_t count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += !view->members[i].is_self;
    reply_array(reply, count);
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++)
        if (!member->is_self)
            begin_instance(&report, member, member->address.text, "sentinel", member->is_linked, 0, reply);
    return BATON_OK;
}

int sentinel_myid(struct session_call *call, struct buffer *reply)
{
    struct report report;
    if (!look(&report, call))
        return reply_error(reply, NO_GROUP);
    char id[48];
    snprintf(id, sizeof id, RUN_ID, id_of(&report, &call->recv->pipeline->membership->address));
    return reply_string(reply, id);
}

bool sentinel_has_channel(struct bytes name)
{
    static const char *const beginnings[] = {"+switch-master", "+reset-master", "+failover-", "+replica",
                                             "+slave",         "+sentinel",     "+sdown",     "-sdown",
                                             "+odown",         "-odown"};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (bytes_equal(bytes_of(name.data, MIN(name.length, strlen(beginnings[i]))),
                        bytes_of_string(beginnings[i])))
            return true;
    return false;
}
