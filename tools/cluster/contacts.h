/* Connections to a cluster's nodes, all with the same login. One thread at a time. */
#pragma once

#include "common/report.h"
#include "common/target.h"

struct contact {
    struct contact *next;
    struct report_text address;
    baton_connection *connection; /* NULL until it is needed */
    bool is_silent;               /* the last call got no answer */
};

/* Start with `target` set, and read the password into it. */
struct contacts {
    struct target target;
    struct password password;
    struct contact *first;
};

void contacts_close(struct contacts *contacts);

/* Connects to the first node that answers among `hosts`, which have commas between them. It returns an exit
 * status, and reports a failure. */
int contacts_connect_to_any(const struct contacts *contacts, const char *hosts,
                            baton_connection **connection);

/* It lives until contacts_close(). */
struct contact *contacts_find(struct contacts *contacts, const char *address);

/* These dial if they must, print nothing, and return libbaton's status. After BATON_OK the caller owns
 * `*answer`; else that is NULL, and `failure` names the node and the cause. */
int contacts_ask(const struct contacts *contacts, struct contact *contact, enum baton_wire_cluster_verb verb,
                 const char *operand, json_t **answer, struct failure *failure);
int contacts_ask_stats(const struct contacts *contacts, struct contact *contact, json_t **answer,
                       struct failure *failure);

/* Whether the node has turned the user away, which no later try would change. */
bool contacts_is_denial(int status);
