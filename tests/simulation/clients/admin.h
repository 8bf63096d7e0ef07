/* What an operator does while the others work: schema changes, reshapes and checkpoints. */
#pragma once

#include "client.h"
#include "dataset.h"

void admin_create_table(struct client *client);
void admin_drop_table(struct client *client, struct table *table);
void admin_change_schema(struct client *client);
struct client_call *admin_reshape(struct client *client);
void admin_checkpoint(struct client *client);
/* Checks the node's tables and indexes against what was acknowledged, and settles what was in doubt. */
void admin_audit_schema(struct client *client);
