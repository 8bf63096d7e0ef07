/* Reads of a row by the unique index of the `lookup` workload. The link's thread only. */
#pragma once

#include "bench/native_link.h"

/* The index is the table's first. It is on the two columns after the key, which hold the row's stamp. */
enum { NATIVE_LOOKUP_INDEX = 0, NATIVE_LOOKUP_COLUMNS = 2 };

void native_lookup_start(struct native_link *native, struct transaction *transaction, enum baton_lock lock);
