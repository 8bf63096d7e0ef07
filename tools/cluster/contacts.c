#include "cluster/contacts.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

void contacts_close(struct contacts *contacts)
{
    for (struct contact *contact; (contact = contacts->first);) {
        contacts->first = contact->next;
        baton_close(contact->connection);
        free(contact);
    }
}

/* Any node will do, so a list is no search for the primary here. */
int contacts_connect_to_any(const struct contacts *contacts, const char *hosts, baton_connection **connection)
{
    struct target target = contacts->target;
    struct failure failure;
    int exit_status = EXIT_FAILED;
    for (const char *next = hosts; next && exit_status == EXIT_FAILED;) {
        size_t length = *next == '/' ? strlen(next) : strcspn(next, ",");
        char *host = text_trimmed(next, length);
        next = next[length] ? next + length + 1 : NULL;
        target.host = host;
        exit_status = target_connect_with(&target, &contacts->password, connection, &failure);
        free(host);
    }
    return exit_status == EXIT_OK ? EXIT_OK : cli_fail(exit_status, "%s", failure.message);
}

struct contact *contacts_find(struct contacts *contacts, const char *address)
{
    struct contact *contact = contacts->first;
    while (contact && strcmp(contact->address.text, address) != 0)
        contact = contact->next;
    if (contact)
        return contact;
    contact = memory_need(sizeof *contact);
    *contact = (struct contact){.next = contacts->first, .address = report_printable(address)};
    return contacts->first = contact;
}

static int dial(const struct contacts *contacts, struct contact *contact)
{
    baton_options options = target_options(&contacts->target, &contacts->password);
    options.host = contact->address.text;
    return contact->connection ? BATON_OK : baton_connect_with(&contact->connection, &options);
}

static int conclude(struct contact *contact, int status, json_t **answer, struct failure *failure)
{
    *answer = NULL;
    if (status == BATON_OK) {
        const baton_result *result = baton_last_result(contact->connection);
        *answer = json_loadb(result->data, result->length, 0, NULL);
        if (!*answer)
            failure_set(failure, "%s: the answer is not JSON", contact->address.text);
    } else {
        const char *error = baton_error(contact->connection);
        if (status == BATON_NO_PERMISSION)
            failure_set(failure, "%s: %s; the user needs the rights `failover` and `info`",
                        contact->address.text, error);
        else if (strstr(error, contact->address.text))
            failure_set(failure, "%s", error);
        else
            failure_set(failure, "%s: %s", contact->address.text, error);
    }
    contact->is_silent =
        !contact->connection || status == BATON_TIMED_OUT || baton_state(contact->connection) != BATON_OK;
    if (contact->is_silent) {
        baton_close(contact->connection);
        contact->connection = NULL;
    }
    return status == BATON_OK && !*answer ? BATON_BAD_REPLY : status;
}

int contacts_ask(const struct contacts *contacts, struct contact *contact, enum baton_wire_cluster_verb verb,
                 const char *operand, json_t **answer, struct failure *failure)
{
    int status = dial(contacts, contact);
    if (status == BATON_OK)
        status =
            baton_await(contact->connection, baton_cluster(contact->connection, verb, operand, NULL, NULL));
    return conclude(contact, status, answer, failure);
}

int contacts_ask_stats(const struct contacts *contacts, struct contact *contact, json_t **answer,
                       struct failure *failure)
{
    int status = dial(contacts, contact);
    if (status == BATON_OK)
        status = baton_await(contact->connection, baton_stats(contact->connection, NULL, NULL));
    return conclude(contact, status, answer, failure);
}

bool contacts_is_denial(int status)
{
    return status == BATON_ACCESS_DENIED || status == BATON_NO_PERMISSION || status == BATON_TLS_REQUIRED;
}
