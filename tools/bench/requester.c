#include "bench/requester.h"

#include "base/memory.h"
#include "bench/rows.h"
#include "bench/tatp_rows.h"

#include <stdlib.h>

/* Accounts come in branches of about this many. Amounts stay inside a branch, so that an audit needs to lock
 * only one, however many accounts there are. */
enum { BRANCH_ACCOUNTS = 10, BRANCH_ACCOUNTS_MAX = 2 * BRANCH_ACCOUNTS - 1, TRANSFER_AMOUNT_MAX = 100 };

/* Where part number `part` begins, when `total` things are cut into `parts` even ones. */
static uint32_t start_of_part(uint64_t total, uint32_t parts, uint32_t part)
{
    return (uint32_t)(total * part / parts);
}

void requester_init(struct requester *requester, uint32_t number, const struct load_options *options,
                    struct link *link)
{
    struct random seeds = {(uint64_t)options->seed << 32 | number};
    *requester = (struct requester){
        .number = number, .options = options, .link = link, .random = {random_next(&seeds)}};
    requester->first_row = start_of_part(options->keys, options->requesters, number);
    requester->row_count =
        start_of_part(options->keys, options->requesters, number + 1) - requester->first_row;
    zipf_init(&requester->zipf, options->keys, options->zipf_exponent);
}

void requester_free(struct requester *requester)
{
    free(requester->storage);
    free(requester->refused);
}

void requester_disown(struct requester *requester, const struct transaction *insert)
{
    if (!requester->refused)
        requester->refused = memory_need(howmany((size_t)requester->row_count, NBBY));
    for (uint32_t i = 0; i < insert->count; i++)
        setbit(requester->refused, insert->operations[i].row - requester->first_row);
}

static void skip_refused(struct requester *requester)
{
    while (requester->refused && requester->phase->order == PHASE_SWEEP_INSERTED &&
           requester->cursor < requester->sweep_length && isset(requester->refused, requester->cursor))
        requester->cursor++;
}

static size_t operations_max(const struct requester *requester)
{
    if (requester->options->workload == LOAD_TRANSFER)
        return BRANCH_ACCOUNTS_MAX;
    if (requester->options->workload == LOAD_TATP)
        return TATP_TYPES;
    return MAX(requester->phase->operations, requester->options->workload == LOAD_COUNTERS ? 2U : 1U);
}

bool requester_begin_phase(struct requester *requester, const struct phase *phase)
{
    requester->phase = phase;
    requester->cursor = 0;
    requester->sweep_length =
        phase->order == PHASE_SWEEP_INSERTED ? requester->inserted : requester->row_count;
    requester->in_flight = 0;
    skip_refused(requester);

    size_t operations = operations_max(requester);
    size_t stride = sizeof(struct transaction) + operations * sizeof(struct operation);
    free(requester->storage);
    requester->storage = memory_try(phase->parallel * stride);
    STAILQ_INIT(&requester->spares);
    for (size_t i = 0; requester->storage && i < phase->parallel; i++) {
        struct transaction *transaction = (void *)((char *)requester->storage + i * stride);
        transaction->requester = requester;
        transaction->link = requester->link;
        for (size_t j = 0; j < operations; j++)
            transaction->operations[j].transaction = transaction;
        STAILQ_INSERT_TAIL(&requester->spares, transaction, queue);
    }
    return requester->storage != NULL;
}

static void take_rows_from(struct transaction *transaction, uint32_t first, uint32_t count)
{
    transaction->count = count;
    for (uint32_t i = 0; i < count; i++)
        transaction->operations[i].row = first + i;
}

static void define_next_in_sweep(struct requester *requester, struct transaction *transaction)
{
    const struct phase *phase = requester->phase;
    uint32_t end = requester->cursor + MIN(phase->operations, requester->sweep_length - requester->cursor);
    take_rows_from(transaction, requester->first_row + requester->cursor, end - requester->cursor);
    requester->cursor = end == requester->sweep_length && phase->seconds > 0 ? 0 : end;
    skip_refused(requester);

    if (phase->kind == TRANSACTION_INSERT) {
        requester->inserted = end;
        requester->updated = 0;
    } else if (phase->kind == TRANSACTION_UPDATE) {
        requester->updated = MAX(requester->updated, end);
    }
    bool writes = phase->kind == TRANSACTION_INSERT || phase->kind == TRANSACTION_UPDATE;
    transaction->kind = writes && requester->options->overwrite ? TRANSACTION_WRITE : phase->kind;
    transaction->version = end <= requester->updated ? ROW_VERSION_UPDATED : ROW_VERSION_INSERTED;
    if (phase->any_version && !writes)
        transaction->version = ROW_VERSION_ANY;
}

static uint32_t draw_row(struct requester *requester)
{
    if (requester->options->distribution == LOAD_ZIPF)
        return zipf_draw(&requester->zipf, &requester->random);
    return (uint32_t)random_below(&requester->random, requester->options->keys);
}

static bool draw_is_read(struct requester *requester)
{
    return random_below(&requester->random, 100) < requester->options->read_percent;
}

static int compare_rows(const void *left, const void *right)
{
    uint32_t a = ((const struct operation *)left)->row;
    uint32_t b = ((const struct operation *)right)->row;
    return (a > b) - (a < b);
}

static void define_mixed(struct requester *requester, struct transaction *transaction)
{
    bool reads = draw_is_read(requester);
    transaction->kind = reads ? TRANSACTION_READ : TRANSACTION_WRITE;
    transaction->version = reads ? ROW_VERSION_ANY : (uint16_t)random_below(&requester->random, ROW_VERSIONS);
    transaction->count = requester->phase->operations;
    for (uint32_t i = 0; i < transaction->count; i++)
        transaction->operations[i].row = draw_row(requester);

    /* A native transaction locks in the order sent, and one order for all makes deadlocks rare. */
    bool locks = !reads || requester->options->read_lock != LOAD_READ_COMMITTED;
    if (transaction->count > 1 && locks && requester->options->protocol == LOAD_NATIVE)
        qsort(transaction->operations, transaction->count, sizeof(struct operation), compare_rows);
}

static void define_transfer_or_audit(struct requester *requester, struct transaction *transaction)
{
    uint32_t accounts = requester->options->keys;
    uint32_t branches = MAX(accounts / BRANCH_ACCOUNTS, 1);
    uint32_t branch = (uint32_t)((uint64_t)draw_row(requester) * branches / accounts);
    uint32_t first = start_of_part(accounts, branches, branch);
    uint32_t count = start_of_part(accounts, branches, branch + 1) - first;
    if (draw_is_read(requester)) {
        transaction->kind = TRANSACTION_AUDIT;
        take_rows_from(transaction, first, count);
        return;
    }

    uint32_t from = (uint32_t)random_below(&requester->random, count);
    uint32_t to = (from + 1 + (uint32_t)random_below(&requester->random, count - 1)) % count;
    int32_t amount = 1 + (int32_t)random_below(&requester->random, TRANSFER_AMOUNT_MAX);
    transaction->kind = TRANSACTION_TRANSFER;
    transaction->count = 2;
    transaction->operations[0].row = first + MIN(from, to);
    transaction->operations[1].row = first + MAX(from, to);
    transaction->amount = from < to ? amount : -amount;
}

static void define_increment(struct requester *requester, struct transaction *transaction)
{
    transaction->kind = TRANSACTION_INCREMENT;
    transaction->count = 2;
    transaction->operations[0].row = draw_row(requester);
    transaction->operations[1].row = draw_row(requester);
}

static void define_scan(struct requester *requester, struct transaction *transaction)
{
    uint32_t starts = requester->options->keys - requester->options->scan_rows + 1;
    transaction->kind = TRANSACTION_SCAN;
    transaction->version = ROW_VERSION_ANY;
    take_rows_from(transaction, (uint32_t)((uint64_t)draw_row(requester) * starts / requester->options->keys),
                   1);
}

static void define_lookup(struct requester *requester, struct transaction *transaction)
{
    transaction->kind = requester->options->by_key ? TRANSACTION_READ : TRANSACTION_LOOKUP;
    transaction->version = ROW_VERSION_INSERTED;
    take_rows_from(transaction, draw_row(requester), 1);
}

static void define_tatp(struct requester *requester, struct transaction *transaction)
{
    const struct load_options *options = requester->options;
    uint32_t row = options->distribution == LOAD_NURAND
                       ? tatp_mix_draw_subscriber(&requester->random, options->keys)
                       : draw_row(requester);
    transaction->kind = TRANSACTION_TATP;
    transaction->tatp = tatp_mix_draw_call(&requester->random);
    transaction->version = (uint16_t)random_next(&requester->random);
    transaction->count = TATP_TYPES;
    for (uint32_t i = 0; i < transaction->count; i++)
        transaction->operations[i].row = row;
}

struct transaction *requester_define(struct requester *requester)
{
    struct transaction *transaction = STAILQ_FIRST(&requester->spares);
    STAILQ_REMOVE_HEAD(&requester->spares, queue);
    requester->in_flight++;
    transaction->retries = 0;

    if (requester->phase->order != PHASE_RANDOM)
        define_next_in_sweep(requester, transaction);
    else if (requester->options->workload == LOAD_MIXED)
        define_mixed(requester, transaction);
    else if (requester->options->workload == LOAD_TRANSFER)
        define_transfer_or_audit(requester, transaction);
    else if (requester->options->workload == LOAD_COUNTERS)
        define_increment(requester, transaction);
    else if (requester->options->workload == LOAD_LOOKUP)
        define_lookup(requester, transaction);
    else if (requester->options->workload == LOAD_TATP)
        define_tatp(requester, transaction);
    else
        define_scan(requester, transaction);
    return transaction;
}
