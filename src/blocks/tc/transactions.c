#include "blocks/tc/transactions.h"

#include "base/memory.h"
#include "base/progress.h"

/* ENDED is for one that has committed too, but only the record of a failed one stays. */
enum state { RUNNING, LACKING_REDO, PREPARING, COMMITTING, COMMITTING_PREPARED, ABORTING, ENDED };

struct transaction_name {
    struct connection *connection;
    uint64_t number;
};

struct held_operation {
    STAILQ_ENTRY(held_operation) link;
    struct request request;
    bool runs_alone;
};

struct transaction {
    struct key_entry entry;
    struct transaction_name name;
    LIST_ENTRY(transaction) in_connection;
    TAILQ_ENTRY(transaction) in_idle;
    STAILQ_ENTRY(transaction) in_lacking_redo;
    TAILQ_ENTRY(transaction) in_ready;
    STAILQ_HEAD(, held_operation) held;
    bool is_ready;         /* the first of those may start */
    bool is_run_alone;     /* by its running operation */
    struct index_job *job; /* NULL for a client's own */
    bool is_named;         /* it is in the table and its connection's list, so the client can reach it */
    bool is_idle;
    bool writes, grows;
    bool uses_kv;
    bool has_end_request;
    enum state state;
    int status; /* the first error */
    uint32_t operation_count, change_count, running_operations, awaited_ldms;
    bool is_counted;     /* among its connection's, for CLIENT LIST */
    uint32_t lock_count; /* likewise */
    uint64_t begun_ns, idle_since_ns;
    uint64_t epoch;
    int64_t redo_bytes; /* that its commit will log, but for each change's overhead */
    size_t redo_claim;
    size_t record_bytes;
    struct request end_request;
    uint32_t ldm_count;
    struct block *ldms[];
};

static size_t record_size(const struct tc *tc)
{
    return sizeof(struct transaction) + tc->pipeline->shape->counts[BLOCK_LDM] * sizeof(struct block *);
}

static void set_idle(struct tc *tc, struct transaction *transaction, bool is_idle)
{
    if (transaction->is_idle)
        TAILQ_REMOVE(&tc->idle, transaction, in_idle);
    transaction->is_idle = is_idle;
    if (!transaction->is_idle)
        return;
    TAILQ_INSERT_TAIL(&tc->idle, transaction, in_idle);
    transaction->idle_since_ns = tc->block.worker->now_ns;
    block_set_timer(&tc->block, tc_idle_limit_ns(tc, transaction->idle_since_ns));
}

static void uncount(struct transaction *transaction)
{
    if (!transaction->is_counted)
        return;
    struct connection_routing *routing = &transaction->name.connection->routing;
    counter_subtract(&routing->transaction_count, 1);
    counter_subtract(&routing->lock_count, transaction->lock_count);
    transaction->is_counted = false;
}

static void unname(struct tc *tc, struct transaction *transaction)
{
    if (!transaction->is_named)
        return;
    key_table_remove(&tc->transactions, &transaction->entry);
    LIST_REMOVE(transaction, in_connection);
    transaction->is_named = false;
}

/* A scan may outlast its transaction's rollback. */
static void destroy_if_done(struct tc *tc, struct transaction *transaction)
{
    if (transaction->state != ENDED || transaction->is_named || transaction->running_operations > 0)
        return;
    quota_give(&tc->pipeline->buffers.input, transaction->record_bytes);
    free(transaction);
}

/* Clients choose the numbers, so they are hashed with the secret. */
static struct key_name table_name(const struct tc *tc, const struct transaction_name *name)
{
    struct bytes key = bytes_of(name, sizeof *name);
    return (struct key_name){.hash = key_hash(&tc->pipeline->store.hasher, key), .key = key};
}

static struct transaction *create(const struct tc *tc)
{
    struct transaction *transaction = memory_need(record_size(tc));
    STAILQ_INIT(&transaction->held);
    return transaction;
}

static int begin(struct tc *tc, struct transaction_name name, struct transaction **begun)
{
    struct pipeline *pipeline = tc->pipeline;
    if (atomic_load(&pipeline->admission.open_transactions) >= OPEN_TRANSACTIONS_MAX ||
        !quota_take(&pipeline->buffers.input, record_size(tc)))
        return BATON_TOO_MANY_TRANSACTIONS;
    atomic_fetch_add(&pipeline->admission.open_transactions, 1);
    struct transaction *transaction = *begun = create(tc);
    transaction->record_bytes = record_size(tc);
    transaction->name = name;
    transaction->begun_ns = tc->block.worker->now_ns;
    transaction->is_named = transaction->is_counted = true;
    counter_add(&name.connection->routing.transaction_count, 1);
    transaction->entry.name = table_name(tc, &transaction->name);
    key_table_add(&tc->transactions, &transaction->entry);
    LIST_INSERT_HEAD(&name.connection->routing.transactions, transaction, in_connection);
    return BATON_OK;
}

/* It ends by itself, so it is not among the open ones that a reshape waits for. */
struct transaction *transactions_adopt(struct tc *tc, struct index_job *job, struct block *ldm)
{
    struct transaction *transaction = create(tc);
    transaction->job = job;
    transaction->running_operations = 1;
    transactions_enlist(transaction, ldm, true);
    return transaction;
}

/* Finds or begins the request's transaction, or else refuses the request. */
static struct transaction *transaction_for(struct tc *tc, const struct request *request)
{
    struct transaction_name name = {request->connection, request->transaction_number};
    struct key_name wanted = table_name(tc, &name);
    struct key_entry *entry = key_table_find(&tc->transactions, &wanted);
    struct transaction *transaction = entry ? CONTAINER_OF(entry, struct transaction, entry) : NULL;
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
    if (transaction->job) {
        index_job_end(transaction->job, &tc->outbox, transaction->status, transaction->epoch);
    } else if (transaction->has_end_request) {
        const struct request *request = &transaction->end_request;
        int status = request->opcode == BATON_WIRE_ROLLBACK ? BATON_OK : transaction->status;
        outbox_reply(&tc->outbox, request, status, bytes_of(NULL, 0), transaction->epoch);
    }
    transaction->state = ENDED;
    destroy_if_done(tc, transaction);
}

static void end_last_phase(struct tc *tc, struct transaction *transaction)
{
    redo_space_release(&tc->pipeline->durability.space, transaction->redo_claim);
    if (transaction->uses_kv)
        atomic_fetch_sub(&tc->pipeline->admission.obstacles, 1);
    if (!transaction->job) {
        atomic_fetch_sub(&tc->pipeline->admission.open_transactions, 1);
        counter_add(transaction->status == BATON_OK ? &tc->outbox.tally->commits : &tc->outbox.tally->aborts,
                    1);
    }
    uncount(transaction);
    conclude(tc, transaction);
}

/* With one ticket, all ldms commit in the same epoch, and nobody sees one's rows without the others'. */
static void commit_prepared(struct tc *tc, const struct transaction *transaction,
                            struct transaction_signal signal)
{
    signal.order = atomic_fetch_add(&tc->pipeline->durability.epochs.last_order, 1) + 1;
    shape_post_fenced(tc->pipeline->shape, &tc->block, &tc->follower, transaction->ldms,
                      transaction->ldm_count, bytes_of(&signal, sizeof signal));
}

static void start_phase(struct tc *tc, struct transaction *transaction, enum state state)
{
    static const uint8_t kinds[] = {[PREPARING] = SIGNAL_PREPARE,
                                    [COMMITTING] = SIGNAL_COMMIT,
                                    [COMMITTING_PREPARED] = SIGNAL_COMMIT_PREPARED,
                                    [ABORTING] = SIGNAL_ABORT};
    set_idle(tc, transaction, false);
    transaction->state = state;
    transaction->awaited_ldms = transaction->ldm_count;
    struct transaction_signal signal = {.kind = kinds[state],
                                        .transaction = transaction,
                                        .name = transaction->job ? (void *)transaction->job : transaction,
                                        .from = &tc->block};
    if (state == COMMITTING_PREPARED) {
        commit_prepared(tc, transaction, signal);
        return;
    }
    for (uint32_t i = 0; i < transaction->ldm_count; i++)
        *(struct transaction_signal *)block_post(&tc->block, transaction->ldms[i]) = signal;
    if (transaction->ldm_count == 0)
        end_last_phase(tc, transaction);
}

static void set_ready(struct tc *tc, struct transaction *transaction, bool is_ready)
{
    if (is_ready && !transaction->is_ready)
        TAILQ_INSERT_TAIL(&tc->ready, transaction, in_ready);
    else if (!is_ready && transaction->is_ready)
        TAILQ_REMOVE(&tc->ready, transaction, in_ready);
    transaction->is_ready = is_ready;
}

static struct operation_start take_held(struct tc *tc, struct transaction *transaction)
{
    struct held_operation *held = STAILQ_FIRST(&transaction->held);
    struct operation_start start = {transaction, held->request, held->runs_alone};
    STAILQ_REMOVE_HEAD(&transaction->held, link);
    quota_give(&tc->pipeline->buffers.input, sizeof *held);
    free(held);
    return start;
}

static void roll_back(struct tc *tc, struct transaction *transaction, int status)
{
    if (transaction->state != RUNNING)
        return;
    set_ready(tc, transaction, false);
    for (; !STAILQ_EMPTY(&transaction->held); progress_show()) {
        struct operation_start refused = take_held(tc, transaction);
        outbox_refuse(&tc->outbox, &refused.request, BATON_TRANSACTION_ABORTED);
    }
    transaction->status = status;
    start_phase(tc, transaction, ABORTING);
}

static int claim_redo(struct tc *tc, struct transaction *transaction)
{
    if (transaction->redo_bytes == 0)
        return BATON_OK;
    if ((size_t)transaction->redo_bytes > tc->pipeline->durability.space.transaction_bytes_max)
        return BATON_REDO_TOO_LARGE;
    size_t bytes =
        (size_t)transaction->redo_bytes + transaction->change_count * (size_t)REDO_CHANGE_OVERHEAD_BYTES;
    int status = pipeline_claim_redo(tc->pipeline, &tc->block, bytes,
                                     transaction->grows ? REDO_FOR_DATA : REDO_FOR_FREEING);
    transaction->redo_claim = status == BATON_OK ? bytes : 0;
    return status;
}

static void commit(struct tc *tc, struct transaction *transaction)
{
    int status = claim_redo(tc, transaction);
    if (status == REDO_PENDING) {
        set_idle(tc, transaction, false);
        transaction->state = LACKING_REDO;
        STAILQ_INSERT_TAIL(&tc->lacking_redo, transaction, in_lacking_redo);
    } else if (status != BATON_OK) {
        transaction->status = status;
        start_phase(tc, transaction, ABORTING);
    } else {
        start_phase(tc, transaction,
                    transaction->writes && transaction->ldm_count > 1 ? PREPARING : COMMITTING);
    }
}

static void go_on(struct tc *tc, struct transaction *transaction)
{
    if (transaction->state != RUNNING || transaction->running_operations > 0)
        return;
    if (!STAILQ_EMPTY(&transaction->held))
        set_ready(tc, transaction, true);
    else if (transaction->has_end_request || transaction->job)
        commit(tc, transaction);
    else
        set_idle(tc, transaction, true);
}

void transactions_on_redo_space(struct tc *tc)
{
    struct transaction *transaction = STAILQ_FIRST(&tc->lacking_redo);
    STAILQ_INIT(&tc->lacking_redo);
    for (struct transaction *next; transaction; transaction = next) {
        next = STAILQ_NEXT(transaction, in_lacking_redo);
        commit(tc, transaction);
    }
}

void transactions_enlist(struct transaction *transaction, struct block *ldm, bool writes)
{
    transaction->writes |= writes;
    for (uint32_t i = 0; i < transaction->ldm_count; i++)
        if (transaction->ldms[i] == ldm)
            return;
    transaction->ldms[transaction->ldm_count++] = ldm;
}

static bool may_start(const struct transaction *transaction, bool runs_alone)
{
    return transaction->running_operations == 0 || !(runs_alone || transaction->is_run_alone);
}

static void count_start(struct transaction *transaction, bool runs_alone)
{
    transaction->running_operations++;
    transaction->is_run_alone = runs_alone;
}

/* It may stand behind a lock wait, so it gives back its credit as that does. */
static int hold(struct tc *tc, struct transaction *transaction, const struct request *request,
                bool runs_alone)
{
    if (!quota_take(&tc->pipeline->buffers.input, sizeof(struct held_operation)))
        return BATON_TOO_MANY_OPERATIONS;
    struct held_operation *held = memory_need(sizeof *held);
    *held = (struct held_operation){.request = *request, .runs_alone = runs_alone};
    outbox_return_credit(&tc->outbox, &held->request);
    STAILQ_INSERT_TAIL(&transaction->held, held, link);
    return BATON_OK;
}

struct transaction *transactions_admit(struct tc *tc, const struct request *request, bool runs_alone)
{
    struct transaction *transaction = transaction_for(tc, request);
    if (!transaction)
        return NULL;
    if (transaction->state != RUNNING) {
        outbox_refuse(&tc->outbox, request, BATON_TRANSACTION_ABORTED);
        return NULL;
    }
    set_idle(tc, transaction, false);
    /* Also for one that is held: it has passed recv, so its slot must not move. */
    if (request->table == BATON_TABLE_KV && request->kind == SIGNAL_KEY_REQUEST && !transaction->uses_kv) {
        transaction->uses_kv = true;
        tc_add_obstacle(tc);
    }
    bool counts = request->kind != SIGNAL_SCAN_REQUEST;
    int status = (transaction->operation_count += counts) > BATON_PARTS_MAX ? BATON_TOO_LARGE : BATON_OK;
    if (likely(status == BATON_OK && STAILQ_EMPTY(&transaction->held) &&
               may_start(transaction, runs_alone))) {
        count_start(transaction, runs_alone);
        return transaction;
    }
    if (status != BATON_OK || (status = hold(tc, transaction, request, runs_alone)) != BATON_OK) {
        outbox_refuse(&tc->outbox, request, status);
        roll_back(tc, transaction, status);
    }
    return NULL;
}

bool transactions_take_ready(struct tc *tc, struct operation_start *start)
{
    struct transaction *transaction = TAILQ_FIRST(&tc->ready);
    if (likely(!transaction))
        return false;
    *start = take_held(tc, transaction);
    count_start(transaction, start->runs_alone);
    const struct held_operation *next = STAILQ_FIRST(&transaction->held);
    set_ready(tc, transaction, next && may_start(transaction, next->runs_alone));
    return true;
}

void transactions_forward(struct tc *tc, struct transaction *transaction, const struct request *request)
{
    struct block *ldm = pipeline_owner(tc->pipeline, request->hash);
    transactions_enlist(transaction, ldm, request_has(request, COMMAND_WRITES));
    struct request *forwarded = block_post(&tc->block, ldm);
    *forwarded = *request;
    forwarded->transaction = transaction;
}

bool transactions_is_running(const struct transaction *transaction)
{
    return transaction->state == RUNNING;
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
    if (transaction->state == ENDED)
        conclude(tc, transaction);
    else if (request->opcode == BATON_WIRE_ROLLBACK)
        roll_back(tc, transaction, BATON_TRANSACTION_ABORTED);
    else
        go_on(tc, transaction);
}

void transactions_add_up(struct transaction *transaction, const struct transaction_signal *outcome)
{
    transaction->redo_bytes += outcome->added_redo_bytes;
    transaction->change_count += (uint32_t)outcome->added_changes;
    transaction->grows |= outcome->grows;
    transaction->epoch = MAX(transaction->epoch, outcome->epoch);
    if (outcome->has_new_lock && transaction->is_counted) {
        transaction->lock_count++;
        counter_add(&transaction->name.connection->routing.lock_count, 1);
    }
}

void transactions_end_operation(struct tc *tc, struct transaction *transaction, int failure)
{
    transaction->running_operations--;
    if (transaction->state != RUNNING)
        destroy_if_done(tc, transaction);
    else if (failure != BATON_OK)
        roll_back(tc, transaction, failure);
    else
        go_on(tc, transaction);
}

void transactions_on_operation_done(struct tc *tc, const struct transaction_signal *signal)
{
    transactions_add_up(signal->transaction, signal);
    transactions_end_operation(tc, signal->transaction, signal->status);
}

void transactions_on_phase_done(struct tc *tc, const struct transaction_signal *signal)
{
    struct transaction *transaction = signal->transaction;
    transaction->epoch = MAX(transaction->epoch, signal->epoch);
    if (transaction->status == BATON_OK)
        transaction->status = signal->status;
    if (--transaction->awaited_ldms > 0)
        return;
    if (transaction->state == PREPARING)
        start_phase(tc, transaction, transaction->status == BATON_OK ? COMMITTING_PREPARED : ABORTING);
    else
        end_last_phase(tc, transaction);
}

/* One whose commit was asked for is no longer in the list, and goes on. */
void transactions_on_client_gone(struct tc *tc, struct connection *connection)
{
    for (struct transaction *transaction = LIST_FIRST(&connection->routing.transactions), *next; transaction;
         transaction = next) {
        next = LIST_NEXT(transaction, in_connection);
        unname(tc, transaction);
        uncount(transaction);
        if (transaction->state == ENDED)
            destroy_if_done(tc, transaction);
        else
            roll_back(tc, transaction, BATON_TRANSACTION_ABORTED);
    }
}

void transactions_on_timer(struct tc *tc)
{
    for (struct transaction *transaction = TAILQ_FIRST(&tc->idle), *next; transaction; transaction = next) {
        next = TAILQ_NEXT(transaction, in_idle);
        uint64_t due_ns = tc_idle_limit_ns(tc, transaction->idle_since_ns);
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

static void forget(void *tc, struct key_entry *entry)
{
    struct transaction *transaction = CONTAINER_OF(entry, struct transaction, entry);
    require(transaction->state == ENDED);
    unname(tc, transaction);
    destroy_if_done(tc, transaction);
}

void transactions_forget_all(struct tc *tc)
{
    key_table_visit(&tc->transactions, forget, tc);
    key_table_destroy(&tc->transactions);
}
