/* A client's connection to a node of a group, in either protocol. */
#pragma once

#include <baton/wire.h>

#include "wires.h"

/* All zeros before it is dialled. */
struct talk {
    struct plug *plug;
    bool is_native;
    unsigned awaited; /* replies */
    struct tape replies;
    size_t whole_bytes; /* of those, as far as they have been looked at */
    size_t last_start;  /* of the last reply */
    int64_t lines_left; /* of that reply */
};

/* Of a RESP reply. An array's elements follow it. */
struct reply_line {
    char type;
    int64_t number; /* an integer, or a length, which is negative for null */
    struct bytes text;
};

void talk_dial(struct talk *talk, unsigned machine);
/* It awaits the reply to its greeting. */
void talk_dial_native(struct talk *talk, unsigned machine);
void talk_hang_up(struct talk *talk);

/* One command, whose words are set apart by single spaces. */
__attribute__((format(printf, 2, 3))) void talk_say(struct talk *talk, const char *format, ...);
void talk_say_native(struct talk *talk, struct baton_wire_request header, struct bytes key,
                     struct bytes value);

/* True once all replies have come. */
bool talk_listen(struct talk *talk);
/* Then these give them all, or only the last, and forget all. The bytes stay until it listens again. */
struct bytes talk_take_all(struct talk *talk);
struct bytes talk_take_last(struct talk *talk);

/* These take from whole replies. */
struct reply_line reply_take_line(struct bytes *replies);
/* A string of digits counts too, and null is 0. */
int64_t reply_take_number(struct bytes *replies);
int reply_take_native(struct bytes *replies, struct bytes *body);
/* Of two native replies, which come in any order, the one that is not to the greeting. */
struct bytes reply_pass_greeting(struct bytes replies);
