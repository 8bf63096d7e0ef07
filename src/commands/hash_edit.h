/* Changes to a hash, a set or a sorted set. Only the fields that change are logged, unless the whole of a
 * hash is a pack that takes less room in the log than they would.
 *
 * The key must hold that kind of row, or nothing. Lists are arguments, as in protocol/resp_arguments.h. A
 * function that returns an enum baton_status changes nothing if it fails. */
#pragma once

#include <baton/wire.h>

#include "commands/access.h"
#include "protocol/resp_arguments.h"
#include "types/hash.h"

enum name_places { NAMES_ALONE, NAMES_BEFORE_VALUES, NAMES_AFTER_SCORES };

bool hash_edit_check_names(struct bytes list, enum name_places places, struct buffer *reply);

/* A large row may keep a field as a row, so a name has a key's limit. If one is past it, this writes the
 * error. */
static inline bool hash_edit_names_fit(struct bytes list, enum name_places places, struct buffer *reply)
{
    return likely(list.length <= BATON_KEY_BYTES_MAX) || hash_edit_check_names(list, places, reply);
}

/* About what that many new members take, whose names have those bytes in all. */
static inline size_t hash_edit_memory_for(enum row_kind kind, size_t count, size_t bytes)
{
    return types_body_memory_bytes(kind, (struct body_size){count, bytes});
}

/* These two are for after access_begin_changes(). The first makes a new row, whatever the key holds. */
void hash_edit_start(struct access *access, enum row_kind kind, struct field field);
void hash_edit_put(struct access *access, enum row_kind kind, struct field field);

/* Only for a hash. */
int hash_edit_set(struct access *access, struct field field);
/* The same, with each name followed by its value. */
int hash_edit_set_all(struct access *access, struct bytes pairs);

/* The key goes with its last field. */
int hash_edit_delete(struct access *access, struct bytes names);

static inline struct field hash_edit_take_field(struct bytes *pairs)
{
    struct bytes name = resp_arguments_take(pairs);
    return (struct field){name, resp_arguments_take(pairs)};
}
