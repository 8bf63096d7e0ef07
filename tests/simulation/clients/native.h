/* Steps as frames of the native protocol, and its replies as outcomes. */
#pragma once

#include <baton/wire.h>

#include "client.h"

struct row_key {
    uint32_t group, key;
};

void native_greet(struct client *client);
/* Fills in the header's lengths and id. */
struct client_call *native_call(struct client *client, struct baton_wire_request header, struct bytes key,
                                struct bytes value, reply_handler *on_reply);
/* `header` has only the transaction and the flags. */
struct client_call *native_call_step(struct client *client, struct baton_wire_request header,
                                     struct step *step, reply_handler *on_reply);
/* Notes the outcome of such a call's step, and ends its entry. */
void native_end_step(struct client_call *call, int status, struct bytes body);
struct outcome native_read_row(struct bytes row);

struct step *native_draw_step(unsigned key);
/* An operation that is a transaction of its own. `traits` is 0 or ENTRY_IS_BULK. */
void native_run_step(struct client *client, struct step *step, unsigned traits);
/* A program that rejects the rows with an odd counter. */
void native_write_filter(struct tape *tape);
