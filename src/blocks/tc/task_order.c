#include "blocks/tc/task_order.h"

void task_order_ticket_earlier(struct tc *tc, struct connection_routing *routing)
{
    struct shape *shape = tc->pipeline->shape;
    struct unticketed_requests *earlier = &routing->unticketed;
    if (earlier->ldm) {
        struct block *const *ldms = earlier->is_spread ? shape->blocks[BLOCK_LDM] : &earlier->ldm;
        unsigned count = earlier->is_spread ? shape->counts[BLOCK_LDM] : 1;
        struct ticket_signal empty = {.kind = SIGNAL_EMPTY_TICKET};
        shape_post_fenced(shape, &tc->block, &tc->follower, ldms, count, bytes_of(&empty, sizeof empty));
        tc_follow_tickets(tc);
    }
    *earlier = (struct unticketed_requests){0};
}
