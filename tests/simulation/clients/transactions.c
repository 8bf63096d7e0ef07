#include "transactions.h"

#include "dataset.h"
#include "native.h"
#include "world/scenario.h"

enum { OPERATIONS_MAX = 5, ROLLBACK_ODDS = 10, HESITATION_ODDS = 6, SAME_KEY_ODDS = 4, KEY_TRIES = 8 };

struct transaction {
    struct client *client;
    uint32_t number;
    unsigned operations_left, open_calls, last_key;
    bool has_begun, has_ended;
    struct step *steps[OPERATIONS_MAX]; /* those that its locks cover */
    unsigned step_count;
};

static void proceed(struct transaction *transaction);

static void on_operation(struct client_call *call, int status, struct bytes body)
{
    struct transaction *transaction = call->context;
    if (status == BATON_TRANSACTION_ABORTED) {
        call->step->fate = STEP_REFUSED;
        history_end(call->entry, ENTRY_VOID);
    } else {
        native_end_step(call, status, body);
    }
    if (--transaction->open_calls == 0 && !transaction->has_ended && !transaction->client->has_left) {
        if (world_one_in(HESITATION_ODDS))
            client_hesitate(transaction->client);
        proceed(transaction);
    }
}

/* Leaves `key` alone if it finds none. The model lets keys expire only between entries. */
static bool pick_key(unsigned *key)
{
    for (unsigned i = 0; i < KEY_TRIES; i++) {
        unsigned picked = dataset_pick_native_key();
        if (dataset.keys[picked].table ||
            (scenario.has_transactions_on_kv && !dataset.keys[picked].may_expire)) {
            *key = picked;
            return true;
        }
    }
    return false;
}

static bool has_locked(const struct transaction *transaction, unsigned key)
{
    for (unsigned i = 0; i < transaction->step_count; i++)
        if (transaction->steps[i]->keys[0] == key)
            return true;
    return false;
}

/* The first operation on a key meets a committed row, whatever becomes of the transaction. */
static void send_operation(struct transaction *transaction)
{
    static const uint8_t read_flags[] = {0, BATON_WIRE_LOCK_SHARED, BATON_WIRE_LOCK_SHARED,
                                         BATON_WIRE_LOCK_EXCLUSIVE};
    if (!world_one_in(SAME_KEY_ODDS))
        pick_key(&transaction->last_key);
    unsigned key = transaction->last_key;
    struct step *step = world_one_in(3) ? dataset_draw_step(VERB_WRITE, key) : native_draw_step(key);
    uint8_t lock_flag = step->verb == VERB_READ ? WORLD_PICK(read_flags) : 0;
    struct baton_wire_request header = {.transaction = transaction->number,
                                        .flags = lock_flag | (transaction->has_begun ? 0 : BATON_WIRE_BEGIN)};
    struct client_call *call = native_call_step(transaction->client, header, step, on_operation);
    call->context = transaction;
    if (!has_locked(transaction, key)) {
        call->entry = history_add(transaction->client->number, ENTRY_IS_GLIMPSE);
        history_add_step(call->entry, step);
    }
    if (step->verb != VERB_READ || lock_flag || has_locked(transaction, key))
        transaction->steps[transaction->step_count++] = step;
    transaction->has_begun = true;
    transaction->operations_left--;
    transaction->open_calls++;
}

static void on_commit(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    world_count(TALLY_COMMITS, status == BATON_OK);
    history_end(call->entry, status == BATON_OK ? ENTRY_DONE : ENTRY_VOID);
}

static void on_rollback(struct client_call *call, int status, struct bytes body)
{
    (void)body;
    if (status != BATON_OK)
        world_fail("the rollback of client %u got %d", call->client->number, status);
}

/* It holds its locks until it commits, so all of it must fit one instant after the commit was sent. */
static void send_end(struct transaction *transaction)
{
    bool commits = !world_one_in(ROLLBACK_ODDS);
    struct baton_wire_request header = {.opcode = commits ? BATON_WIRE_COMMIT : BATON_WIRE_ROLLBACK,
                                        .transaction = transaction->number};
    struct client_call *call = native_call(transaction->client, header, (struct bytes){0}, (struct bytes){0},
                                           commits ? on_commit : on_rollback);
    transaction->has_ended = true;
    if (!commits || transaction->step_count == 0)
        return;
    call->entry = history_add(transaction->client->number, ENTRY_IS_TRANSACTION);
    for (unsigned i = 0; i < transaction->step_count; i++)
        history_add_step(call->entry, transaction->steps[i]);
    dataset_note_atomic(call->entry);
}

static void proceed(struct transaction *transaction)
{
    do {
        if (transaction->operations_left)
            send_operation(transaction);
        else
            send_end(transaction);
    } while (!transaction->has_ended && !world_one_in(3));
}

void transactions_begin(struct client *client)
{
    unsigned key;
    if (!pick_key(&key))
        return;
    struct transaction *transaction = world_allocate(sizeof *transaction);
    *transaction = (struct transaction){.client = client,
                                        .last_key = key,
                                        .number = ++client->last_transaction,
                                        .operations_left = (unsigned)world_between(1, OPERATIONS_MAX)};
    proceed(transaction);
}
