#include "blocks/main/group_relay.h"

#include "base/text.h"
#include "blocks/main/cluster_json.h"
#include "protocol/resp_number.h"
#include "signals/broadcast.h"

/* Enough for the longest list of slots: every second one, each by its number. */
#define OPERAND_BYTES_MAX (64 * KIB)

static void answer_with_status(struct group_relay *relay, const struct request *request, const char *notice)
{
    json_t *status = cluster_json(relay->pipeline, notice);
    char *text = json_dumps(status, JSON_COMPACT);
    outbox_reply(relay->outbox, request, text ? BATON_OK : BATON_BUFFERS_FULL,
                 bytes_of_string(text ? text : ""), 0);
    free(text);
    json_decref(status);
}

/* A group's number, and for a move its slots after a space. */
static bool read_group_and_slots(const char *text, struct group_order *order)
{
    size_t length = strcspn(text, " ");
    int64_t number;
    if (!resp_number_parse(bytes_of(text, length), &number) || number < 0 || number >= GROUP_COUNT_MAX)
        return false;
    order->group = (unsigned)number;
    return order->verb == BATON_WIRE_CLUSTER_MOVE
               ? text[length] && slot_set_parse(&order->slots, text + length + 1)
               : !text[length];
}

static bool read_order(const struct request *request, struct group_order *order)
{
    struct bytes operand = request_value(request);
    if (request->key_length != 1 || *request->key > BATON_WIRE_CLUSTER_FORGET ||
        operand.length > OPERAND_BYTES_MAX)
        return false;
    *order = (struct group_order){.verb = *request->key};
    char *text = text_format("%.*s", (int)operand.length, operand.length ? (const char *)operand.data : "");
    bool is_sound = order->verb == BATON_WIRE_CLUSTER_MOVE || order->verb == BATON_WIRE_CLUSTER_FORGET
                        ? read_group_and_slots(text, order)
                        : !operand.length || node_address_parse(&order->address, text);
    free(text);
    return is_sound;
}

void group_relay_on_request(struct group_relay *relay, const struct request *request)
{
    struct group_order order;
    if (!relay->pipeline->membership) {
        outbox_refuse_for(relay->outbox, request, BATON_REFUSED,
                          "the node has no Arbiter, so it is in no group");
    } else if (!read_order(request, &order)) {
        outbox_refuse_for(
            relay->outbox, request, BATON_BAD_REQUEST,
            "give a verb as one byte, and an address as HOST:PORT, or a group and slots as 1 0-99,150");
    } else if (order.verb >= BATON_WIRE_CLUSTER_MOVE && !relay->pipeline->sharding) {
        outbox_refuse_for(relay->outbox, request, BATON_REFUSED,
                          "the node does not have Sharded=true, so it has no slots");
    } else if (order.verb == BATON_WIRE_CLUSTER_STATUS) {
        answer_with_status(relay, request, "");
    } else if (relay->has_order) {
        outbox_refuse_for(relay->outbox, request, BATON_BUSY,
                          "another change to the group is under way; try again when it has ended");
    } else {
        relay->has_order = true;
        relay->order = order;
        relay->request = *request;
        outbox_detach(relay->outbox, &relay->request);
        group_signal_post(relay->outbox->block, relay->pipeline->lasting.rep,
                          (struct group_signal){.kind = SIGNAL_GROUP_ORDER, .order = &relay->order});
    }
}

static void announce(struct group_relay *relay, struct primary_change *change)
{
    struct pipeline *pipeline = relay->pipeline;
    struct host_and_port from = node_address_split(&change->from), to = node_address_split(&change->to);
    char *payload = text_format("%s %s %u %s %u", pipeline->settings->cluster_name, from.host, from.port,
                                to.host, to.port);
    struct key_name channel =
        topic_name(&pipeline->store.hasher, TOPIC_CHANNEL, bytes_of_string("+switch-master"));
    struct messages messages = {0};
    if (messages_add(&messages, &pipeline->buffers.output, &channel, bytes_of_string(payload), 0))
        broadcast_post(relay->outbox->block, pipeline, messages.first, 0);
    free(payload);
    free(change);
}

void group_relay_on_signal(struct group_relay *relay, const struct group_signal *signal)
{
    if (signal->kind == SIGNAL_LINK_ARRIVED) {
        group_signal_post(relay->outbox->block, relay->pipeline->lasting.rep, *signal);
    } else if (signal->kind == SIGNAL_PRIMARY_CHANGED) {
        announce(relay, signal->change);
    } else {
        relay->has_order = false;
        if (relay->order.status == BATON_OK)
            answer_with_status(relay, &relay->request, relay->order.words.message);
        else
            outbox_refuse_for(relay->outbox, &relay->request, relay->order.status,
                              relay->order.words.message);
    }
}
