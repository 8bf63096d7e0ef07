#include "bench/link.h"

#include <ctype.h>

void link_init(struct link *link, const struct link_methods *methods, const struct load_options *options,
               const struct rows *rows)
{
    *link = (struct link){.methods = methods, .options = options, .rows = rows};
    STAILQ_INIT(&link->finished);
}

void link_blame(struct link *link, const struct operation *operation, enum outcome outcome,
                struct bytes reason)
{
    struct transaction *transaction = operation->transaction;
    if (outcome <= transaction->outcome)
        return;
    transaction->outcome = outcome;

    char *text = link->reasons[outcome];
    snprintf(text, PHASE_ERROR_BYTES, "row %u of %s: %.*s", operation->row, link->rows->prefix,
             (int)MIN(reason.length, PHASE_ERROR_BYTES), (const char *)reason.data);
    for (; *text; text++)
        if (!isascii(*text) || iscntrl((unsigned char)*text))
            *text = '?';
}

void link_blame_wrong(struct link *link, const struct operation *operation, const char *reason)
{
    link_blame(link, operation, OUTCOME_WRONG, bytes_of_string(reason));
}
