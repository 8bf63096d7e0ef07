/* Keys that the user must hear of, each with a reason. Each is told once, when it is found. All are told and
 * counted, but only so many are remembered. */
#pragma once

#include "copy/key_set.h"

#include <jansson.h>
#include <stdio.h>

struct named_keys {
    FILE *stream; /* where they are told, or NULL */
    const char *opening;
    struct key_set keys;
    uint64_t unremembered;
};

struct named_keys named_keys_start(FILE *stream, const char *opening);
void named_keys_add(struct named_keys *named, int64_t database, struct bytes name, const char *reason);
void named_keys_add_database(struct named_keys *named, int64_t database, const char *reason);
void named_keys_withdraw(struct named_keys *named, int64_t database, struct bytes name);
void named_keys_clear(struct named_keys *named);

uint64_t named_keys_count(const struct named_keys *named);
/* The first thousand. */
json_t *named_keys_to_json(const struct named_keys *named);
