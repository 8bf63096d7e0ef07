/* Gives a broadcast's messages to this send block's subscribers. Only send. */
#pragma once

#include "blocks/send/send.h"
#include "signals/broadcast.h"

void delivery_run(struct send *send, const struct broadcast_signal *signal);
