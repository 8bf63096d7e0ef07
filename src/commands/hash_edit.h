/* Changes to a hash. Only the fields that change are logged, unless the whole hash is a pack that takes less
 * room in the log than they would.
 *
 * The key must hold a hash or nothing. Lists are arguments, as in protocol/resp_arguments.h. Each function
 * returns an enum baton_status, and changes nothing if it fails. */
#pragma once

#include "commands/access.h"
#include "protocol/resp_arguments.h"
#include "types/hash.h"

/* For a hash that is there. */
int hash_edit_set(struct access *access, struct field field);
/* Each name is followed by its value. */
int hash_edit_set_all(struct access *access, struct bytes pairs);
/* The key goes with its last field. */
int hash_edit_delete(struct access *access, struct bytes names);

static inline struct field hash_edit_take_field(struct bytes *pairs)
{
    struct bytes name = resp_arguments_take(pairs);
    return (struct field){name, resp_arguments_take(pairs)};
}
