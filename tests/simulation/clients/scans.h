/* Scans of a table, batch by batch. Each row that one returns, or should have, is a read in the history. */
#pragma once

#include "client.h"
#include "dataset.h"

void scans_begin_any(struct client *client, struct table *table);
/* For a table that nobody is changing, so that even an index of changing values must list each row once. */
void scans_begin_whole(struct client *client, struct table *table, enum table_index_kind index);
