#include "blocks/main/group_desk.h"

#include "base/json_build.h"
#include "base/text.h"
#include "base/text_json.h"
#include "signals/broadcast.h"

enum { SLOT_COUNT = 16384 };

static json_t *member_json(const struct member_view *member, bool knows_lag)
{
    const char *state = member->is_primary   ? "primary"
                        : member->is_in_sync ? "in sync"
                        : member->is_linked  ? "joining"
                                             : "absent";
    bool has_lag = knows_lag && member->is_linked && !member->is_self;
    return json_pack("{ss ss sb so so}", "address", member->address.text, "state", state, "linked",
                     member->is_linked, "epoch",
                     has_lag ? json_integer((json_int_t)member->acked_epoch) : json_null(), "lag_ms",
                     has_lag ? json_integer((json_int_t)(member->lag_ns / NS_PER_MS)) : json_null());
}

static json_t *group_json(const struct pipeline *pipeline, const struct group_view *view)
{
    const struct member_view *primary = group_view_primary(view);
    json_t *in_sync = json_array(), *joining = json_array(), *members = json_array();
    if (primary)
        in_sync = json_with_item(in_sync, json_string(primary->address.text));
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++) {
        if (member->is_in_sync && !member->is_primary)
            in_sync = json_with_item(in_sync, json_string(member->address.text));
        else if (!member->is_in_sync && member->is_linked)
            joining = json_with_item(joining, json_string(member->address.text));
        members = json_with_item(members, member_json(member, !membership_follows(pipeline->membership)));
    }
    return json_pack("{si sI ss? si so so so}", "group", (int)pipeline->settings->node_group, "term",
                     (json_int_t)view->term, "primary", primary ? primary->address.text : NULL, "slots",
                     SLOT_COUNT, "in_sync", in_sync, "joining", joining, "members", members);
}

static void answer_with_status(struct group_desk *desk, const struct request *request, const char *notice)
{
    struct membership *membership = desk->pipeline->membership;
    struct group_view view;
    membership_look(membership, &view);
    const char *trouble =
        pipeline_is_loading(desk->pipeline) ? "this node is loading its data" : view.trouble;
    json_t *status = json_pack(
        "{s[o] s{ss ss ss sI so} so}", "groups", group_json(desk->pipeline, &view), "node", "cluster_name",
        desk->pipeline->settings->cluster_name, "address", membership->address.text, "role",
        membership_follows(membership) ? "backup" : "primary", "epoch", (json_int_t)view.epoch, "trouble",
        *trouble ? text_json(trouble) : json_null(), "notice", *notice ? text_json(notice) : json_null());
    char *text = json_dumps(status, JSON_COMPACT);
    outbox_reply(desk->outbox, request, text ? BATON_OK : BATON_BUFFERS_FULL,
                 bytes_of_string(text ? text : ""), 0);
    free(text);
    json_decref(status);
}

static bool read_order(const struct request *request, struct group_order *order)
{
    struct bytes address = request_value(request);
    char text[NODE_ADDRESS_BYTES] = "";
    if (request->key_length != 1 || *request->key > BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE ||
        address.length >= sizeof text)
        return false;
    bytes_copy((uint8_t *)text, address);
    *order = (struct group_order){.verb = *request->key};
    return !address.length || node_address_parse(&order->address, text);
}

void group_desk_on_request(struct group_desk *desk, const struct request *request)
{
    struct group_order order;
    if (!desk->pipeline->membership) {
        outbox_refuse_for(desk->outbox, request, BATON_REFUSED,
                          "the node has no Arbiter, so it is in no group");
    } else if (!read_order(request, &order)) {
        outbox_refuse_for(desk->outbox, request, BATON_BAD_REQUEST,
                          "give a verb as one byte, and an address as HOST:PORT");
    } else if (order.verb == BATON_WIRE_CLUSTER_STATUS) {
        answer_with_status(desk, request, "");
    } else if (desk->has_order) {
        outbox_refuse_for(desk->outbox, request, BATON_BUSY, "another change to the group is under way");
    } else {
        desk->has_order = true;
        desk->order = order;
        desk->request = *request;
        outbox_detach(desk->outbox, &desk->request);
        group_signal_post(desk->outbox->block, desk->pipeline->lasting.rep,
                          (struct group_signal){.kind = SIGNAL_GROUP_ORDER, .order = &desk->order});
    }
}

static void announce(struct group_desk *desk, struct primary_change *change)
{
    struct pipeline *pipeline = desk->pipeline;
    struct host_and_port from = node_address_split(&change->from), to = node_address_split(&change->to);
    char *payload = text_format("%s %s %u %s %u", pipeline->settings->cluster_name, from.host, from.port,
                                to.host, to.port);
    struct key_name channel =
        topic_name(&pipeline->store.hasher, TOPIC_CHANNEL, bytes_of_string("+switch-master"));
    struct messages messages = {0};
    if (messages_add(&messages, &pipeline->buffers.output, &channel, bytes_of_string(payload), 0))
        broadcast_post(desk->outbox->block, pipeline, messages.first, 0);
    free(payload);
    free(change);
}

void group_desk_on_signal(struct group_desk *desk, const struct group_signal *signal)
{
    if (signal->kind == SIGNAL_LINK_ARRIVED) {
        group_signal_post(desk->outbox->block, desk->pipeline->lasting.rep, *signal);
    } else if (signal->kind == SIGNAL_PRIMARY_CHANGED) {
        announce(desk, signal->change);
    } else {
        desk->has_order = false;
        if (desk->order.status == BATON_OK)
            answer_with_status(desk, &desk->request, desk->order.words.message);
        else
            outbox_refuse_for(desk->outbox, &desk->request, desk->order.status, desk->order.words.message);
    }
}
