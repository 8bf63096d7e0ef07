/* TATP's transactions, and the insert and purge of a subscriber with all its rows. The link's thread only.
 *
 * The load's row N is the subscriber with s_id N + 1. */
#pragma once

#include "bench/native_link.h"

void native_tatp_start(struct native_link *native, struct transaction *transaction);
