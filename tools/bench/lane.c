#include "bench/lane.h"

#include "base/memory.h"
#include "bench/rows.h"

#include <stdlib.h>

/* Accounts come in branches of about this many. Amounts stay inside a branch, so that an audit needs to lock
 * only one, however many accounts there are. */
enum { BRANCH_ACCOUNTS = 10, BRANCH_ACCOUNTS_MAX = 2 * BRANCH_ACCOUNTS - 1, TRANSFER_AMOUNT_MAX = 100 };

/* Where part number `part` begins, when `total` things are cut into `parts` even ones. */
static uint32_t start_of_part(uint64_t total, uint32_t parts, uint32_t part)
{
    return (uint32_t)(total * part / parts);
}

void lane_init(struct lane *lane, uint32_t number, const struct load_options *options, struct link *link)
{
    struct random seeds = {(uint64_t)options->seed << 32 | number};
    *lane =
        (struct lane){.number = number, .options = options, .link = link, .random = {random_next(&seeds)}};
    lane->first_row = start_of_part(options->keys, options->lanes, number);
    lane->row_count = start_of_part(options->keys, options->lanes, number + 1) - lane->first_row;
    zipf_init(&lane->zipf, options->keys, options->zipf_exponent);
}

void lane_free(struct lane *lane)
{
    free(lane->storage);
    free(lane->refused);
}

void lane_disown(struct lane *lane, const struct transaction *insert)
{
    if (!lane->refused)
        lane->refused = memory_need(howmany((size_t)lane->row_count, NBBY));
    for (uint32_t i = 0; i < insert->count; i++)
        setbit(lane->refused, insert->operations[i].row - lane->first_row);
}

static void skip_refused(struct lane *lane)
{
    while (lane->refused && lane->phase->order == PHASE_SWEEP_INSERTED && lane->cursor < lane->sweep_length &&
           isset(lane->refused, lane->cursor))
        lane->cursor++;
}

static size_t operations_max(const struct lane *lane)
{
    if (lane->options->workload == LOAD_TRANSFER)
        return BRANCH_ACCOUNTS_MAX;
    return MAX(lane->phase->operations, lane->options->workload == LOAD_COUNTERS ? 2U : 1U);
}

bool lane_begin_phase(struct lane *lane, const struct phase *phase)
{
    lane->phase = phase;
    lane->cursor = 0;
    lane->sweep_length = phase->order == PHASE_SWEEP_INSERTED ? lane->inserted : lane->row_count;
    lane->in_flight = 0;
    skip_refused(lane);

    size_t operations = operations_max(lane);
    size_t stride = sizeof(struct transaction) + operations * sizeof(struct operation);
    free(lane->storage);
    lane->storage = memory_try(phase->parallel * stride);
    STAILQ_INIT(&lane->spares);
    for (size_t i = 0; lane->storage && i < phase->parallel; i++) {
        struct transaction *transaction = (void *)((char *)lane->storage + i * stride);
        transaction->lane = lane;
        transaction->link = lane->link;
        for (size_t j = 0; j < operations; j++)
            transaction->operations[j].transaction = transaction;
        STAILQ_INSERT_TAIL(&lane->spares, transaction, queue);
    }
    return lane->storage != NULL;
}

static void take_rows_from(struct transaction *transaction, uint32_t first, uint32_t count)
{
    transaction->count = count;
    for (uint32_t i = 0; i < count; i++)
        transaction->operations[i].row = first + i;
}

static void define_next_in_sweep(struct lane *lane, struct transaction *transaction)
{
    const struct phase *phase = lane->phase;
    uint32_t end = lane->cursor + MIN(phase->operations, lane->sweep_length - lane->cursor);
    take_rows_from(transaction, lane->first_row + lane->cursor, end - lane->cursor);
    lane->cursor = end == lane->sweep_length && phase->seconds > 0 ? 0 : end;
    skip_refused(lane);

    if (phase->kind == TRANSACTION_INSERT) {
        lane->inserted = end;
        lane->updated = 0;
    } else if (phase->kind == TRANSACTION_UPDATE) {
        lane->updated = MAX(lane->updated, end);
    }
    bool writes = phase->kind == TRANSACTION_INSERT || phase->kind == TRANSACTION_UPDATE;
    transaction->kind = writes && lane->options->overwrite ? TRANSACTION_WRITE : phase->kind;
    transaction->version = end <= lane->updated ? ROW_VERSION_UPDATED : ROW_VERSION_INSERTED;
    if (phase->any_version && !writes)
        transaction->version = ROW_VERSION_ANY;
}

static uint32_t draw_row(struct lane *lane)
{
    if (lane->options->distribution == LOAD_ZIPF)
        return zipf_draw(&lane->zipf, &lane->random);
    return (uint32_t)random_below(&lane->random, lane->options->keys);
}

static bool draw_is_read(struct lane *lane)
{
    return random_below(&lane->random, 100) < lane->options->read_percent;
}

static int compare_rows(const void *left, const void *right)
{
    uint32_t a = ((const struct operation *)left)->row;
    uint32_t b = ((const struct operation *)right)->row;
    return (a > b) - (a < b);
}

static void define_mixed(struct lane *lane, struct transaction *transaction)
{
    bool reads = draw_is_read(lane);
    transaction->kind = reads ? TRANSACTION_READ : TRANSACTION_WRITE;
    transaction->version = reads ? ROW_VERSION_ANY : (uint16_t)random_below(&lane->random, ROW_VERSIONS);
    transaction->count = lane->phase->operations;
    for (uint32_t i = 0; i < transaction->count; i++)
        transaction->operations[i].row = draw_row(lane);

    /* A native transaction locks in the order sent, and one order for all makes deadlocks rare. */
    bool locks = !reads || lane->options->read_lock != LOAD_READ_COMMITTED;
    if (transaction->count > 1 && locks && lane->options->protocol == LOAD_NATIVE)
        qsort(transaction->operations, transaction->count, sizeof(struct operation), compare_rows);
}

static void define_transfer_or_audit(struct lane *lane, struct transaction *transaction)
{
    uint32_t accounts = lane->options->keys;
    uint32_t branches = MAX(accounts / BRANCH_ACCOUNTS, 1);
    uint32_t branch = (uint32_t)((uint64_t)draw_row(lane) * branches / accounts);
    uint32_t first = start_of_part(accounts, branches, branch);
    uint32_t count = start_of_part(accounts, branches, branch + 1) - first;
    if (draw_is_read(lane)) {
        transaction->kind = TRANSACTION_AUDIT;
        take_rows_from(transaction, first, count);
        return;
    }

    uint32_t from = (uint32_t)random_below(&lane->random, count);
    uint32_t to = (from + 1 + (uint32_t)random_below(&lane->random, count - 1)) % count;
    int32_t amount = 1 + (int32_t)random_below(&lane->random, TRANSFER_AMOUNT_MAX);
    transaction->kind = TRANSACTION_TRANSFER;
    transaction->count = 2;
    transaction->operations[0].row = first + MIN(from, to);
    transaction->operations[1].row = first + MAX(from, to);
    transaction->amount = from < to ? amount : -amount;
}

static void define_increment(struct lane *lane, struct transaction *transaction)
{
    transaction->kind = TRANSACTION_INCREMENT;
    transaction->count = 2;
    transaction->operations[0].row = draw_row(lane);
    transaction->operations[1].row = draw_row(lane);
}

static void define_scan(struct lane *lane, struct transaction *transaction)
{
    uint32_t starts = lane->options->keys - lane->options->scan_rows + 1;
    transaction->kind = TRANSACTION_SCAN;
    transaction->version = ROW_VERSION_ANY;
    take_rows_from(transaction, (uint32_t)((uint64_t)draw_row(lane) * starts / lane->options->keys), 1);
}

struct transaction *lane_define(struct lane *lane)
{
    struct transaction *transaction = STAILQ_FIRST(&lane->spares);
    STAILQ_REMOVE_HEAD(&lane->spares, queue);
    lane->in_flight++;
    transaction->retries = 0;

    if (lane->phase->order != PHASE_RANDOM)
        define_next_in_sweep(lane, transaction);
    else if (lane->options->workload == LOAD_MIXED)
        define_mixed(lane, transaction);
    else if (lane->options->workload == LOAD_TRANSFER)
        define_transfer_or_audit(lane, transaction);
    else if (lane->options->workload == LOAD_COUNTERS)
        define_increment(lane, transaction);
    else
        define_scan(lane, transaction);
    return transaction;
}
