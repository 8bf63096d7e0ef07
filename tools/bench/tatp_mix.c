#include "bench/tatp_mix.h"

#include "bench/tatp_rows.h"

/* The rules don't give GET_NEW_DESTINATION the share that is named for it. They give 14.8% while forwardings
 * end 1 to 8 hours after their start, and 20.4% once all have been replaced by inserted ones, which end at
 * any hour. */
const struct tatp_rule TATP_RULES[TATP_KINDS] = {
    [TATP_GET_SUBSCRIBER_DATA] = {"GET_SUBSCRIBER_DATA", 35, 1, 1, 1},
    [TATP_GET_NEW_DESTINATION] = {"GET_NEW_DESTINATION", 10, 0.239, 0.148, 0.204},
    [TATP_GET_ACCESS_DATA] = {"GET_ACCESS_DATA", 35, 0.625, 0.625, 0.625},
    [TATP_UPDATE_SUBSCRIBER_DATA] = {"UPDATE_SUBSCRIBER_DATA", 2, 0.625, 0.625, 0.625},
    [TATP_UPDATE_LOCATION] = {"UPDATE_LOCATION", 14, 1, 1, 1},
    [TATP_INSERT_CALL_FORWARDING] = {"INSERT_CALL_FORWARDING", 2, 0.3125, 0.3125, 0.3125},
    [TATP_DELETE_CALL_FORWARDING] = {"DELETE_CALL_FORWARDING", 2, 0.3125, 0.3125, 0.3125}};

struct tatp_call tatp_mix_draw_call(struct random *random)
{
    struct tatp_call call = {0};
    for (uint64_t percent = random_below(random, 100); percent >= TATP_RULES[call.kind].mix_percent;
         call.kind++)
        percent -= TATP_RULES[call.kind].mix_percent;
    call.type = (uint8_t)(1 + random_below(random, TATP_TYPES));
    call.start_time = (uint8_t)(random_below(random, TATP_START_TIMES) * TATP_START_TIME_STEP);
    call.end_time = (uint8_t)(1 + random_below(random, TATP_HOURS));
    return call;
}

uint32_t tatp_mix_draw_subscriber(struct random *random, uint32_t subscribers)
{
    uint64_t a = subscribers <= 1000000 ? 65535 : subscribers <= 10000000 ? 1048575 : 2097151;
    uint64_t bits = random_below(random, a + 1);
    return (uint32_t)((bits | (1 + random_below(random, subscribers))) % subscribers);
}
