#include "blocks/tc/transactions.h"

#include <uthash.h>

#include "base/memory.h"
#include "blocks/operation.h"

enum state { RUNNING, PREPARING, COMMITTING, ABORTING, ABORTED };

struct transaction_name {
    struct connection *connection;
    uint64_t number;
};

struct transaction {
    UT_hash_handle hh;
    struct transaction_name name;
    LIST_ENTRY(transaction) in_connection;
    TAILQ_ENTRY(transaction) in_idle;
    bool is_named; /* it is in the table and its connection's list, so the client can reach it */
    bool is_idle;
    bool writes;
    bool has_end_request;
    enum state state;
    int status; /* the first error */
    uint32_t operation_count, running_operations, awaited_ldms;
    uint64_t begun_ns, idle_since_ns;
    uint64_t epoch;
    size_t logged_bytes;
    size_t record_bytes;
    struct request end_request;
    uint32_t ldm_count;
    struct block *ldms[];
};

static size_t record_size(const struct tc *tc)
{
    return sizeof(struct transaction) + tc->pipeline->shape->counts[BLOCK_LDM] * sizeof(struct block *);
}

static uint64_t inactive_timeout_ns(const struct tc *tc)
{
    return tc->pipeline->settings->inactive_timeout_ms * NS_PER_MS;
}

static void set_idle(struct tc *tc, struct transaction *transaction, bool is_idle)
{
    if (transaction->is_idle)
        TAILQ_REMOVE(&tc->idle, transaction, in_idle);
    transaction->is_idle = is_idle && inactive_timeout_ns(tc) > 0;
    if (!transaction->is_idle)
        return;
    TAILQ_INSERT_TAIL(&tc->idle, transaction, in_idle);
    transaction->idle_since_ns = tc->block.worker->now_ns;
    block_set_timer(&tc->block, transaction->idle_since_ns + inactive_timeout_ns(tc));
}

static void unname(struct tc *tc, struct transaction *transaction)
{
    if (!transaction->is_named)
        return;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it can't follow uthash's links
    HASH_DEL(tc->transactions, transaction);
    LIST_REMOVE(transaction, in_connection);
    transaction->is_named = false;
}

static void destroy(struct tc *tc, struct transaction *transaction)
{
    unname(tc, transaction);
    quota_give(&tc->pipeline->buffers.input, transaction->record_bytes);
    free(transaction);
}

static int begin(struct tc *tc, struct transaction_name name, struct transaction **begun)
{
    struct pipeline *pipeline = tc->pipeline;
    if (atomic_load(&pipeline->admission.open_transactions) >= OPEN_TRANSACTIONS_MAX ||
        !quota_take(&pipeline->buffers.input, record_size(tc)))
        return BATON_TOO_MANY_TRANSACTIONS;
    atomic_fetch_add(&pipeline->admission.open_transactions, 1);
    struct transaction *transaction = *begun = memory_need(record_size(tc));
    transaction->record_bytes = record_size(tc);
    transaction->name = name;
    transaction->begun_ns = tc->block.worker->now_ns;
    transaction->is_named = true;
    HASH_ADD(hh, tc->transactions, name, sizeof name, transaction);
    LIST_INSERT_HEAD(&name.connection->routing.transactions, transaction, in_connection);
    return BATON_OK;
}

/* Finds or begins the request's transaction, or else refuses the request. */
static struct transaction *transaction_for(struct tc *tc, const struct request *request)
{
    struct transaction_name name; /* it is hashed as bytes */
    memcpy(&name, &(struct transaction_name){request->connection, request->transaction_number}, sizeof name);
    struct transaction *transaction;
    HASH_FIND(hh, tc->transactions, &name, sizeof name, transaction);
    int status = BATON_OK;
    if (request->flags & REQUEST_BEGINS)
        status = transaction ? BATON_BAD_REQUEST : begin(tc, name, &transaction);
    else if (!transaction)
        status = BATON_TRANSACTION_ABORTED;
    if (status == BATON_OK)
        return transaction;
    bool is_moot =
        request->kind == SIGNAL_END_REQUEST && request->opcode == BATON_WIRE_ROLLBACK && !transaction;
    outbox_refuse(&tc->outbox, request, is_moot ? BATON_OK : status);
    return NULL;
}

/* No ldm knows of it any more. */
static void conclude(struct tc *tc, struct transaction *transaction)
{
    if (transaction->has_end_request) {
        const struct request *request = &transaction->end_request;
        int status = request->opcode == BATON_WIRE_ROLLBACK ? BATON_OK : transaction->status;
        outbox_reply(&tc->outbox, request, status, bytes_of(NULL, 0), transaction->epoch);
    }
    transaction->state = ABORTED;
    if (!transaction->is_named)
        destroy(tc, transaction);
}

static void end_last_phase(struct tc *tc, struct transaction *transaction)
{
    atomic_fetch_sub(&tc->pipeline->admission.open_transactions, 1);
    conclude(tc, transaction);
}

static void start_phase(struct tc *tc, struct transaction *transaction, enum state state)
{
    static const uint8_t kinds[] = {
        [PREPARING] = SIGNAL_PREPARE, [COMMITTING] = SIGNAL_COMMIT, [ABORTING] = SIGNAL_ABORT};
    set_idle(tc, transaction, false);
    transaction->state = state;
    transaction->awaited_ldms = transaction->ldm_count;
    struct transaction_signal signal = {
        .kind = kinds[state],
        .transaction = transaction,
        .from = &tc->block,
        .connection = transaction->name.connection,
        /* Read after every ldm has pinned its epoch, so each can still log in this one. */
        .epoch = atomic_load(&tc->pipeline->epoch)};
    for (uint32_t i = 0; i < transaction->ldm_count; i++)
        *(struct transaction_signal *)block_post(&tc->block, transaction->ldms[i]) = signal;
    if (transaction->ldm_count == 0)
        end_last_phase(tc, transaction);
}

static void roll_back(struct tc *tc, struct transaction *transaction, int status)
{
    if (transaction->state != RUNNING)
        return;
    transaction->status = status;
    start_phase(tc, transaction, ABORTING);
}

static void commit_if_ready(struct tc *tc, struct transaction *transaction)
{
    if (transaction->state != RUNNING || transaction->running_operations > 0)
        return;
    if (transaction->has_end_request)
        start_phase(tc, transaction,
                    transaction->writes && transaction->ldm_count > 1 ? PREPARING : COMMITTING);
    else
        set_idle(tc, transaction, true);
}

static void enlist(struct transaction *transaction, struct block *ldm)
{
    for (uint32_t i = 0; i < transaction->ldm_count; i++)
        if (transaction->ldms[i] == ldm)
            return;
    transaction->ldms[transaction->ldm_count++] = ldm;
}

void transactions_on_operation(struct tc *tc, const struct request *request, struct block *ldm)
{
    struct transaction *transaction = transaction_for(tc, request);
    if (!transaction)
        return;
    if (transaction->state != RUNNING) {
        outbox_refuse(&tc->outbox, request, BATON_TRANSACTION_ABORTED);
        return;
    }
    if (++transaction->operation_count > BATON_PARTS_MAX) {
        outbox_refuse(&tc->outbox, request, BATON_TOO_LARGE);
        roll_back(tc, transaction, BATON_TOO_LARGE);
        return;
    }
    set_idle(tc, transaction, false);
    enlist(transaction, ldm);
    transaction->running_operations++;
    transaction->writes |= operation_has(request, OPERATION_WRITES);
    struct request *forwarded = block_post(&tc->block, ldm);
    *forwarded = *request;
    forwarded->transaction = transaction;
}

void transactions_on_end_request(struct tc *tc, const struct request *request)
{
    struct transaction *transaction = transaction_for(tc, request);
    if (!transaction)
        return;
    unname(tc, transaction);
    transaction->has_end_request = true;
    transaction->end_request = *request;
    outbox_detach(&tc->outbox, &transaction->end_request);
    if (transaction->state == ABORTED)
        conclude(tc, transaction);
    else if (request->opcode == BATON_WIRE_ROLLBACK)
        roll_back(tc, transaction, BATON_TRANSACTION_ABORTED);
    else
        commit_if_ready(tc, transaction);
}

void transactions_on_operation_done(struct tc *tc, const struct transaction_signal *signal)
{
    struct transaction *transaction = signal->transaction;
    transaction->running_operations--;
    if (signal->status != BATON_OK)
        roll_back(tc, transaction, signal->status);
    else
        commit_if_ready(tc, transaction);
}

void transactions_on_phase_done(struct tc *tc, const struct transaction_signal *signal)
{
    struct transaction *transaction = signal->transaction;
    transaction->epoch = MAX(transaction->epoch, signal->epoch);
    transaction->logged_bytes += signal->logged_bytes;
    if (transaction->status == BATON_OK)
        transaction->status = signal->status;
    if (--transaction->awaited_ldms > 0)
        return;
    if (transaction->state != PREPARING) {
        end_last_phase(tc, transaction);
        return;
    }
    if (transaction->status == BATON_OK &&
        transaction->logged_bytes > tc->pipeline->settings->redo_log_size / 4)
        transaction->status = BATON_REDO_TOO_LARGE;
    start_phase(tc, transaction, transaction->status == BATON_OK ? COMMITTING : ABORTING);
}

/* One whose commit was asked for is no longer in the list, and goes on. */
void transactions_on_client_gone(struct tc *tc, struct connection *connection)
{
    for (struct transaction *transaction = LIST_FIRST(&connection->routing.transactions), *next; transaction;
         transaction = next) {
        next = LIST_NEXT(transaction, in_connection);
        unname(tc, transaction);
        if (transaction->state == ABORTED)
            destroy(tc, transaction);
        else
            roll_back(tc, transaction, BATON_TRANSACTION_ABORTED);
    }
}

void transactions_on_timer(struct tc *tc)
{
    for (struct transaction *transaction = TAILQ_FIRST(&tc->idle), *next; transaction; transaction = next) {
        next = TAILQ_NEXT(transaction, in_idle);
        uint64_t due_ns = transaction->idle_since_ns + inactive_timeout_ns(tc);
        if (due_ns > tc->block.worker->now_ns) {
            block_set_timer(&tc->block, due_ns);
            return;
        }
        roll_back(tc, transaction, BATON_TRANSACTION_ABORTED);
    }
}

uint64_t transactions_open_since_ns(const struct connection *connection)
{
    uint64_t since_ns = CLOCK_NEVER;
    const struct transaction *transaction;
    LIST_FOREACH (transaction, &connection->routing.transactions, in_connection)
        if (transaction->state == RUNNING)
            since_ns = MIN(since_ns, transaction->begun_ns);
    return since_ns;
}

void transactions_forget_all(struct tc *tc)
{
    struct transaction *transaction, *next;
    HASH_ITER (hh, tc->transactions, transaction, next) {
        require(transaction->state == ABORTED);
        destroy(tc, transaction);
    }
}
