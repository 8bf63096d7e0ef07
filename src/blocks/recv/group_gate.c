#include "blocks/recv/group_gate.h"

#include "blocks/recv/intake.h"
#include "blocks/recv/reading.h"

static int check_on_backup(const struct recv *recv, const struct connection *connection, enum data_need need)
{
    bool may_read = recv->pipeline->settings->backup_reads || connection->reading.takes_backup_reads;
    if (need > NEEDS_ROWS || (need == NEEDS_ROWS && !may_read))
        return BATON_NOT_PRIMARY;
    return atomic_load(&recv->pipeline->membership->has_joined) ? BATON_OK : BATON_LOADING;
}

/* While the primary changes, requests wait for the outcome, which spares most of them an error. */
int group_gate_check(struct recv *recv, struct connection *connection, enum data_need need)
{
    const struct membership *membership = recv->pipeline->membership;
    if (!membership || need == NEEDS_NO_DATA)
        return BATON_OK;
    enum stance stance = atomic_load(&membership->stance);
    if (likely(stance == STANCE_LEADS)) {
        if (need == NEEDS_COPIES && atomic_load_explicit(&membership->lacks_copies, memory_order_relaxed))
            return BATON_TOO_FEW_COPIES;
        if (!atomic_load_explicit(&connection->needs_lease, memory_order_relaxed))
            atomic_store_explicit(&connection->needs_lease, true, memory_order_relaxed);
        return BATON_OK;
    }
    if (stance == STANCE_FOLLOWS && !atomic_load(&membership->is_taking_over))
        return check_on_backup(recv, connection, need);
    return intake_hold(recv);
}

static bool has_open_work(const struct connection *connection)
{
    return atomic_load(&connection->blocked.task) || counter_get(&connection->routing.transaction_count) ||
           connection_count_subscriptions(connection);
}

static void end_some(struct block *block, bool ends_all)
{
    struct recv *recv = recv_of(block);
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv->all, reading.in_all)
        if (atomic_load(&connection->needs_lease) && (ends_all || has_open_work(connection)))
            reading_stop(recv, connection);
    block_flush(block);
}

void group_gate_end_open_work(struct block *recv)
{
    end_some(recv, false);
}

void group_gate_dismiss_clients(struct block *recv)
{
    end_some(recv, true);
}
