#include "bench/link.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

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

void link_add_balance(struct link *link, const struct operation *operation, struct bytes text, int64_t *sum)
{
    char digits[16] = {0}; /* so short that no sum of them overflows */
    char *end = digits;
    if (text.length < sizeof digits) {
        bytes_copy((uint8_t *)digits, text);
        *sum += strtoll(digits, &end, 10);
    }
    if (text.length == 0 || (size_t)(end - digits) != text.length)
        link_blame_wrong(link, operation, "the value is not a number");
}

void link_check_total(struct link *link, const struct transaction *audit, int64_t total)
{
    int64_t expected = (int64_t)audit->count * ACCOUNT_OPENING_BALANCE;
    if (total == expected || audit->outcome != OUTCOME_DONE)
        return;
    char reason[PHASE_ERROR_BYTES];
    snprintf(reason, sizeof reason, "the %u accounts from here on hold %" PRId64 ", not %" PRId64,
             audit->count, total, expected);
    link_blame_wrong(link, &audit->operations[0], reason);
}
