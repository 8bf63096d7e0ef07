#include "blocks/recv/slot_gate.h"

#include "blocks/recv/blocked_clients.h"
#include "blocks/recv/intake.h"

void slot_reach_add(struct slot_reach *reach, struct slot_reach more)
{
    reach->has_any_key |= more.has_any_key;
    if (more.kind == REACHES_NO_SLOT)
        return;
    bool differs = reach->kind != REACHES_NO_SLOT && reach->slot != more.slot;
    reach->kind = differs ? REACHES_SEVERAL_SLOTS : MAX(reach->kind, more.kind);
    reach->slot = more.slot;
}

static void add_key(struct slot_reach *reach, struct bytes key)
{
    slot_reach_add(reach, (struct slot_reach){REACHES_ONE_SLOT, .slot = slot_of_key(key)});
}

/* A shard channel goes by its slot, as a key does. */
struct slot_reach slot_reach_of(const struct command *command, struct bytes arguments, uint32_t count)
{
    struct slot_reach reach = {.has_any_key =
                                   command->traits & (COMMAND_ON_ALL_PARTITIONS | COMMAND_IS_SCRIPT)};
    struct bytes key, values;
    if (command_has_keys(command)) {
        for (struct key_walk walk = key_walk_start(command, arguments, count);
             key_walk_next(&walk, &key, &values);)
            add_key(&reach, key);
    } else if (command_topic_kind(command) == TOPIC_SHARD_CHANNEL && (command->traits & COMMAND_PUBLISHES)) {
        add_key(&reach, resp_arguments_take(&arguments));
    } else if (command_topic_kind(command) == TOPIC_SHARD_CHANNEL && (command->traits & COMMAND_SUBSCRIBES)) {
        while (resp_arguments_next(&arguments, &key))
            add_key(&reach, key);
    }
    return reach;
}

/* A request is held, and not redirected, if its slot is frozen for a move, or if the records name this node
 * as its primary, so that it is about to serve. A move's target freezes the slots too, so that it doesn't
 * send back the clients that the source has sent on. */
int slot_gate_check_slot(struct recv *recv, int slot)
{
    struct sharding *sharding = recv->pipeline->sharding;
    if (slot == SLOT_OF_TABLES ? sharding->gate.has_tables
                               : slot_set_has(&sharding->gate.served, (unsigned)slot))
        return BATON_OK;
    if (membership_follows(recv->pipeline->membership))
        return BATON_OTHER_GROUP;
    struct node_address address;
    bool is_coming = sharding_find_primary(sharding, slot, &address)
                         ? node_address_equals(&address, &sharding->address)
                         : sharding->gate.is_frozen;
    return is_coming || (slot != SLOT_OF_TABLES && slot_set_has(&sharding->gate.frozen, (unsigned)slot))
               ? intake_hold(recv)
               : BATON_OTHER_GROUP;
}

int slot_gate_check(struct recv *recv, struct slot_reach reach)
{
    if (unlikely(reach.has_any_key) && recv->pipeline->sharding->gate.is_frozen)
        return intake_hold(recv);
    return reach.kind == REACHES_NO_SLOT ? BATON_OK : slot_gate_check_slot(recv, (int)reach.slot);
}

void slot_gate_redirect_blocked_clients(struct block *block, const struct slot_set *owned)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv_of(block)->all, reading.in_all) {
        const struct task *task = atomic_load(&connection->blocked.task);
        if (task && !slot_set_has_key(owned, task->list.keys->name.key))
            blocked_clients_end(recv_of(block), connection, BLOCKING_HAS_MOVED);
    }
    block_flush(block);
}
