/* Steps as Redis commands, and RESP2 replies as outcomes. */
#pragma once

#include "client.h"

void resp_write_key(struct tape *tape, unsigned key);
/* Each word of `pattern` is an argument, but for these, which come from the step:
 *   k its keys    p its keys, each with a value    v a value    n its number    f its field */
struct call *resp_call(struct client *client, const char *pattern, struct step *step,
                       reply_handler *on_reply);
/* The caller must have selected the step's database. */
struct call *resp_call_step(struct client *client, struct step *step, reply_handler *on_reply);

/* Sends a SELECT if the client isn't surely in that database, and returns whether it did. */
bool resp_select(struct client *client, unsigned database, reply_handler *on_reply);

/* 0 unless the bytes start with a whole reply. */
size_t resp_reply_length(struct bytes bytes);
/* These take what they read off the front of a whole reply. The first gives -1 for nil, and fails the run if
 * the reply is of another type. */
int64_t resp_take_header(struct bytes *reply, char type);
/* Returns an enum baton_status. */
int resp_take_error(struct bytes *reply);
/* What a reply says of each key goes to the step's `key_outcomes`. */
struct outcome resp_take_outcome(struct bytes *reply, struct step *step);
