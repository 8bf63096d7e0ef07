/* Transfers and audits over the native protocol. The link's thread only.
 *
 * Both lock their accounts in key order, with a round trip for each: locks that are asked for together may be
 * granted in any order, and would deadlock. */
#pragma once

#include "bench/native_link.h"

void native_transfer_start(struct native_link *native, struct transaction *transaction);
