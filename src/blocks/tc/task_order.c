#include "blocks/tc/task_order.h"

/* Query threads follow no tickets, so the fence sends their reads to the ldm meanwhile. */
void task_order_ticket_earlier(struct tc *tc, struct connection_routing *routing)
{
    struct shape *shape = tc->pipeline->shape;
    struct ticket_request tickets[LAYOUT_THREADS_OF_A_TYPE_MAX];
    size_t count = 0;
    for (unsigned i = 0; routing->unticketed.ldm && i < shape->counts[BLOCK_LDM]; i++) {
        struct block *ldm = shape->blocks[BLOCK_LDM][i];
        if (!routing->unticketed.is_spread && ldm != routing->unticketed.ldm)
            continue;
        write_fence_raise(shape_fence(shape, ldm));
        struct ticket_signal *signal = block_post(&tc->block, ldm);
        *signal = (struct ticket_signal){.kind = SIGNAL_EMPTY_TICKET};
        tickets[count++] = (struct ticket_request){i, signal};
    }
    if (count > 0) {
        tickets_take(&shape->tickets, &tc->follower, tickets, count);
        tc_follow_tickets(tc);
    }
    routing->unticketed = (struct unticketed_requests){0};
}
