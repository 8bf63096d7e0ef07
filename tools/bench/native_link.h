/* A link that speaks the native protocol, through libbaton. One thread at a time. */
#pragma once

#include "bench/link.h"

#include <baton/table.h>

#define NATIVE_SCAN_INDEX "by_key"

struct native_link {
    struct link link;
    baton_connection *connection;
    baton_table *tables[LOAD_TABLES_MAX]; /* a row is in table row % the options' `tables`; none for `kv` */
    uint8_t *value;                       /* room for one */
    struct transaction_queue scans;       /* that are open */
    int refusal; /* libbaton would not take an operation: the link is of no more use */
};

/* Connects and presents the password, or returns NULL. */
struct link *native_link_open(const struct load_options *options, const struct rows *rows,
                              const baton_options *target, struct failure *failure);

/* ---- For the link's parts ---- */

static inline struct native_link *native_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct native_link, link);
}

/* Takes what a libbaton call that defines an operation returned. */
static inline void native_link_note(struct native_link *native, int defined)
{
    if (defined != BATON_OK)
        native->refusal = defined;
}

/* Makes the transaction's outcome follow from a result that is an error. */
__attribute__((cold)) void native_link_blame(const struct operation *operation, const baton_result *result);

/* A callback whose context is an operation. The transaction is finished when no other reply is awaited. */
void native_link_on_reply(const baton_result *result, void *context);

/* Ends the transaction's handle. */
void native_link_commit(struct native_link *native, struct transaction *transaction);
