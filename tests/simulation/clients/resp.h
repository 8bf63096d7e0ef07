/* Steps as Redis commands, and RESP2 replies as outcomes. */
#pragma once

#include "client.h"

void resp_write_key(struct tape *tape, unsigned key);
/* Each word of `pattern` is an argument. One that starts with a small letter comes from the step:
 *   k its keys    a the first    r the rest    q how many those are    p its keys, each with a value
 *   v a value    e all values    h all, each before its number    z all, each after its number
 *   n its number    i that as a stream's id    f its field    c its count
 *   o the database of its first key    d that of its second
 *   t its timeout in seconds    m that in milliseconds */
struct client_call *resp_call(struct client *client, const char *pattern, struct step *step,
                              reply_handler *on_reply);
/* The caller must have selected the step's database. */
struct client_call *resp_call_step(struct client *client, struct step *step, reply_handler *on_reply);

/* The same for a script that runs the steps, and gives their replies as EXEC would. It declares no key. */
struct client_call *resp_call_script(struct client *client, struct step **steps, unsigned count,
                                     reply_handler *on_reply);

/* Sends a SELECT if the client isn't surely in that database, and returns whether it did. */
bool resp_select(struct client *client, unsigned database, reply_handler *on_reply);

/* 0 unless the bytes start with a whole reply. */
size_t resp_reply_length(struct bytes bytes);
/* These take what they read off the front of a whole reply. The first gives -1 for nil, and fails the run if
 * the reply is of another type. */
int64_t resp_take_header(struct bytes *reply, char type);
/* `data` is NULL for nil. */
struct bytes resp_take_bulk(struct bytes *reply);
void resp_skip(struct bytes *reply);
/* Returns an enum baton_status. */
int resp_take_error(struct bytes *reply);
/* For a name within a reply: that key's `number`, or KEYS_MAX. */
unsigned resp_key_number(struct bytes name);
/* Which of the keys has that name, or `count`. */
unsigned resp_find_key(const unsigned *keys, unsigned count, struct bytes name);
/* False if it is a reply, and no message. */
bool resp_hand_over_message(struct client *client, struct bytes push);
/* What a reply says of each key goes to the step's `key_outcomes`. */
struct outcome resp_take_outcome(struct bytes *reply, struct step *step);
