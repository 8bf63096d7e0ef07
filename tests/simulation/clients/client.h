/* One connection: the calls that it has made, and the matching of replies to them. */
#pragma once

#include "model/history.h"
#include "world/sockets.h"

struct client_call;
/* A RESP reply comes whole, with BATON_OK. The handler must end the call's entry. */
typedef void reply_handler(struct client_call *call, int status, struct bytes body);

struct client_call {
    TAILQ_ENTRY(client_call) link;
    struct client *client;
    uint32_t id;
    uint64_t moment, called_ns;
    int64_t called_ms;
    size_t end_byte; /* where its request ends among all that the client has sent */
    bool is_read;
    bool may_wait_for_ever; /* see client_expect_no_reply() */
    bool is_in_transaction; /* a native one */
    reply_handler *on_reply;
    struct entry *entry; /* may be NULL */
    struct step *step;
    void *context;
};

enum { DATABASE_IN_DOUBT = 1000 };

struct client {
    struct peer peer;
    struct socket *socket;
    unsigned number;
    bool speaks_resp;
    bool has_left;     /* it sends nothing more */
    bool has_vanished; /* and expects nothing more */
    /* Whether it hung up while it waited. That is in doubt if the wait may have timed out first. */
    enum { WAIT_NOT_ABANDONED, WAIT_MAYBE_ABANDONED, WAIT_ABANDONED } wait;
    uint32_t last_id, last_transaction;
    unsigned database;    /* the one that its next command will meet, or DATABASE_IN_DOUBT */
    uint32_t last_select; /* the id of that call */
    TAILQ_HEAD(, client_call) calls;
    unsigned call_count;
    /* A subscriber's. The pattern is empty if it has subscribed to the channel itself. */
    void (*on_message)(struct client *client, struct bytes pattern, struct bytes channel, struct bytes text);
};

struct client *client_connect(bool speaks_resp);
/* For the request that the caller has just sent. */
struct client_call *client_add_call(struct client *client, reply_handler *on_reply);
/* clients_are_answered() then doesn't wait for it. */
void client_expect_no_reply(struct client_call *call);
/* What it sends next is held up for a while. */
void client_hesitate(struct client *client);
void client_leave(struct client *client);
void client_vanish(struct client *client);

/* Over all clients. */
bool clients_are_answered(void);
bool clients_are_closed(void);
void clients_leave(void);
/* Runs the world until the condition holds, or else fails the run with the calls that hang. */
void clients_await(bool (*is_done)(void));

/* Whether the status says that the call did nothing, for a reason outside the model. Fails the run if the
 * node has no such reason. */
bool client_is_refusal(const struct client_call *call, int status);
/* Notes the outcome of the call's step, and ends its entry. */
void client_end_step(struct client_call *call, struct outcome outcome);
