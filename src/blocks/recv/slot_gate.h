/* Which requests a sharded node takes, by the slot of their keys. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"
#include "commands/command.h"

/* What a command, or all of an EXEC, may touch. All zeros is nothing. */
struct slot_reach {
    enum { REACHES_NO_SLOT, REACHES_ONE_SLOT, REACHES_SEVERAL_SLOTS } kind;
    unsigned slot;
    bool has_any_key; /* beside those that it names */
};

/* `arguments` are those after the name, and `count` counts the name too. */
struct slot_reach slot_reach_of(const struct command *command, struct bytes arguments, uint32_t count);
void slot_reach_add(struct slot_reach *reach, struct slot_reach more);

/* These return BATON_OK, BATON_OTHER_GROUP or INTAKE_PAUSES. The second takes SLOT_OF_TABLES too. */
int slot_gate_check(struct recv *recv, struct slot_reach reach);
int slot_gate_check_slot(struct recv *recv, int slot);

/* For the supervisor, while the threads stand still. */
void slot_gate_redirect_blocked_clients(struct block *block, const struct slot_set *owned);
