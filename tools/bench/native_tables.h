/* The tables of a load, named after its run: bench000_0, bench000_1... These calls block. The link's thread
 * only.
 *
 * As in flexAsynch, the first column is a key of eight bytes, and each other holds -s 32-bit words. None may
 * be NULL, so a row's packed value is just the bytes that rows.h makes. TATP has the four tables of
 * tatp_rows.h instead: bench000_subscriber... */
#pragma once

#include "bench/link.h"

bool native_tables_create(struct link *link, uint32_t number, struct failure *failure);
bool native_tables_drop(struct link *link, uint32_t number, struct failure *failure);

/* Makes all of them ready for the link's transactions. */
bool native_tables_open(struct link *link, struct failure *failure);
