/* What a lookup does at an entry of a unique index. Only the partition's owner. */
#pragma once

#include "commands/access.h"

/* Gives the name of the row whose entry is open; its key lies in the entry. Returns an enum baton_status. */
int native_entries_name_row(const struct access *entry, uint32_t table_id, uint32_t index_id,
                            struct key_name *row);
