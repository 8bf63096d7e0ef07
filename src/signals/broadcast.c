#include "signals/broadcast.h"

OFF_PATH void broadcast_post(struct block *from, struct shape *shape, struct message *messages,
                             uint64_t epoch)
{
    struct ticket_request tickets[LAYOUT_THREADS_OF_A_TYPE_MAX];
    unsigned count = messages->holders = shape->counts[BLOCK_SEND];
    for (unsigned i = 0; i < count; i++) {
        struct broadcast_signal *signal = block_post(from, shape->blocks[BLOCK_SEND][i]);
        *signal = (struct broadcast_signal){.kind = SIGNAL_BROADCAST, .messages = messages, .epoch = epoch};
        tickets[i] = (struct ticket_request){i, (struct ticket_signal *)signal};
    }
    tickets_take(&shape->send_tickets, NULL, tickets, count);
}
