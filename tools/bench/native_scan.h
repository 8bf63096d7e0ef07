/* A load's scans. One of all the rows goes in no order; any other is a range of the index on the key, and is
 * checked to give exactly those rows, in order. The link's thread only. */
#pragma once

#include "bench/native_link.h"

void native_scan_start(struct native_link *native, struct transaction *transaction);
void native_scan_close_all(struct native_link *native);
