/* TATP's seven transactions: how often each is drawn, with what, and how often it should succeed. Any thread.
 */
#pragma once

#include "base/random.h"

enum tatp_kind {
    TATP_GET_SUBSCRIBER_DATA,
    TATP_GET_NEW_DESTINATION,
    TATP_GET_ACCESS_DATA,
    TATP_UPDATE_SUBSCRIBER_DATA,
    TATP_UPDATE_LOCATION,
    TATP_INSERT_CALL_FORWARDING,
    TATP_DELETE_CALL_FORWARDING,
    TATP_KINDS
};

struct tatp_rule {
    const char *name;
    unsigned mix_percent;
    double expected_success;          /* the share that the specification names */
    double success_low, success_high; /* what its rules give, on fresh rows and after many changes */
};

extern const struct tatp_rule TATP_RULES[TATP_KINDS];

/* All of a transaction's parameters but its subscriber and the values that it writes. */
struct tatp_call {
    uint8_t kind;
    uint8_t type;
    uint8_t start_time;
    uint8_t end_time;
};

struct tatp_call tatp_mix_draw_call(struct random *random);

/* The specification's NURand, less one: from 0 to `subscribers` - 1. */
uint32_t tatp_mix_draw_subscriber(struct random *random, uint32_t subscribers);
