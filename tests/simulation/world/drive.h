/* The simulated disk. It keeps what is synced apart from what is merely written, for bytes and for names, and
 * a power cut keeps any part of the second: whole writes or single sectors, later ones without earlier ones.
 */
#pragma once

#include "disk/disk.h"

struct drive;

/* It is empty. */
struct drive *drive_create(void);
/* For a new start of the node. `before_change` is called before each call that changes something, so that the
 * node can die there. It returns the error to fail with, or 0. */
struct disk *drive_begin(struct drive *drive, int (*before_change)(void));
void drive_cut_power(struct drive *drive);
/* Someone else takes all free space but `left_bytes`; UINT64_MAX gives it all back. */
void drive_leave_free(struct drive *drive, uint64_t left_bytes);
