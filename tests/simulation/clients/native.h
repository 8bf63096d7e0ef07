/* Steps as frames of the native protocol, and its replies as outcomes. */
#pragma once

#include <baton/wire.h>

#include "client.h"

struct row_key {
    uint32_t group, key;
};

void native_greet(struct client *client);
/* Fills in the header's lengths and id. */
struct call *native_call(struct client *client, struct baton_wire_request header, struct bytes key,
                         struct bytes value, reply_handler *on_reply);
/* `header` has only the transaction and the flags. The call's context is the group. */
struct call *native_call_step(struct client *client, struct baton_wire_request header, struct group *group,
                              struct step *step, reply_handler *on_reply);
/* Notes the outcome of such a call's step, and ends its entry. */
void native_end_step(struct call *call, int status, struct bytes body);
struct outcome native_read_row(struct bytes row);

struct step *native_draw_step(const struct group *group);
/* An operation that is a transaction of its own. */
void native_run_step(struct client *client, struct group *group, struct step *step);
/* A program that rejects the rows with an odd counter. */
void native_write_filter(struct tape *tape);
