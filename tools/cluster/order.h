/* Takes a single order to the node that can carry it out. The main thread only. */
#pragma once

#include "cluster/contacts.h"

/* `operand` is a member's address, a group's number for BATON_WIRE_CLUSTER_FORGET, or NULL. It returns an
 * exit status, and reports a failure. The caller owns `*status`, which starts as NULL. */
int order_carry_out(const struct contacts *contacts, enum baton_wire_cluster_verb verb, const char *operand,
                    json_t **status);
